//! The fields of Codex's records that matter. Any of them may be absent or null.

use cotter_conversation::{PlanLimit, TodoState, Tokens};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::json::Lazy;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lazy<'a>,
    pub timestamp: Lazy<'a>,
    #[serde(borrow)]
    pub payload: Option<Payload<'a>>,
    /// The first files had no envelope: a header with an id, then bare items and `state` lines.
    pub id: Lazy<'a>,
    pub record_type: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lazy<'a>,
    pub id: Lazy<'a>,
    pub turn_id: Lazy<'a>,
    #[serde(borrow)]
    pub item: Option<Item<'a>>,
    pub role: Lazy<'a>,
    pub content: Lazy<'a>,
    pub summary: Lazy<'a>,
    pub message: Lazy<'a>,
    pub text: Lazy<'a>,
    pub error: Lazy<'a>,
    pub call_id: Lazy<'a>,
    pub name: Lazy<'a>,
    pub arguments: Lazy<'a>,
    pub input: Lazy<'a>,
    pub action: Lazy<'a>,
    pub output: Lazy<'a>,
    pub model: Lazy<'a>,
    pub response_id: Lazy<'a>,
    pub usage: Option<Usage>,
    pub info: Lazy<'a>,
    pub history_base: Lazy<'a>,
    pub thread_name: Lazy<'a>,
    pub rate_limits: Lazy<'a>,
    pub cwd: Lazy<'a>,
    pub git: Lazy<'a>,
    pub source: Lazy<'a>,
    pub parent_thread_id: Lazy<'a>,
    pub forked_from_id: Lazy<'a>,
}

/// What the person sees.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Item<'a> {
    #[serde(borrow, rename = "type")]
    pub variant: Lazy<'a>,
    pub id: Lazy<'a>,
    pub content: Lazy<'a>,
    pub text: Lazy<'a>,
    pub summary_text: Lazy<'a>,
    pub questions: Lazy<'a>,
    pub status: Lazy<'a>,
    pub source: Lazy<'a>,
    pub command: Lazy<'a>,
    pub aggregated_output: Lazy<'a>,
    pub stdout: Lazy<'a>,
    pub stderr: Lazy<'a>,
    pub changes: Lazy<'a>,
    pub server: Lazy<'a>,
    pub tool: Lazy<'a>,
    pub arguments: Lazy<'a>,
    pub result: Lazy<'a>,
    pub kind: Lazy<'a>,
    pub agent_thread_id: Lazy<'a>,
    pub agent_path: Lazy<'a>,
}

#[derive(Deserialize)]
pub struct Change {
    #[serde(rename = "type")]
    pub kind: String,
    pub unified_diff: Option<String>,
    pub content: Option<String>,
    pub move_path: Option<String>,
}

#[derive(Deserialize)]
pub struct Plan {
    pub plan: Vec<Step>,
}

#[derive(Deserialize)]
pub struct Step {
    pub step: String,
    #[serde(default)]
    pub status: TodoState,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Includes what was read from and written to the cache.
    input_tokens: Option<u64>,
    cached_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        let (cache_read, cache_write) =
            (usage.cached_input_tokens.unwrap_or(0), usage.cache_write_input_tokens.unwrap_or(0));
        let input =
            usage.input_tokens.unwrap_or(0).saturating_sub(cache_read).saturating_sub(cache_write);
        Self { input, output: usage.output_tokens.unwrap_or(0), cache_read, cache_write }
    }
}

#[derive(Deserialize)]
pub struct Counters {
    pub total_token_usage: Option<Usage>,
    pub last_token_usage: Option<Usage>,
    pub model_context_window: Option<u64>,
}

#[derive(Deserialize)]
pub struct RateLimits {
    primary: Option<Window>,
    secondary: Option<Window>,
}

#[derive(Deserialize)]
struct Window {
    used_percent: f64,
    window_minutes: Option<u64>,
    resets_at: Option<i64>,
    resets_in_seconds: Option<i64>,
}

impl RateLimits {
    pub fn dated(self, seen_at: Timestamp) -> Vec<PlanLimit> {
        let limit = |Window { used_percent, window_minutes, resets_at, resets_in_seconds }| {
            let resets_at =
                resets_at.or_else(|| seen_at.as_second().checked_add(resets_in_seconds?));
            let resets_at = resets_at.and_then(|second| Timestamp::from_second(second).ok());
            PlanLimit { window_minutes, used_percent, resets_at, seen_at }
        };
        self.primary.into_iter().chain(self.secondary).map(limit).collect()
    }
}

/// A file's first record.
#[derive(Deserialize)]
pub struct Header {
    #[serde(default)]
    pub ordinal: u64,
    pub payload: Meta,
}

#[derive(Deserialize)]
pub struct Meta {
    pub parent_thread_id: Option<String>,
    pub history_base: Option<HistoryBase>,
}

/// How much of another file a fork or a rewind goes on from.
#[derive(Deserialize)]
pub struct HistoryBase {
    pub thread_id: String,
    pub end_ordinal_exclusive: u64,
    pub end_byte_offset: u64,
}
