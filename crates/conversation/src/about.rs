use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a transcript says of its conversation as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// Where its agent can resume it.
    pub cwd: Option<String>,
    pub branch: Option<String>,
    /// Of the last request.
    pub model: Option<String>,
    /// The conversation whose subagent this is.
    pub parent: Option<String>,
    /// One whose requests this replays.
    pub forked_from: Option<String>,
    pub started_at: Option<Timestamp>,
    /// Prompts and answers.
    pub messages: u32,
    pub limits: Vec<PlanLimit>,
}

/// How much of a subscription's allowance was used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlanLimit {
    pub window_minutes: Option<u64>,
    pub used_percent: f64,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resets_at: Option<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    pub seen_at: Timestamp,
}
