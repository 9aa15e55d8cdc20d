//! The fields of Claude Code's records that matter. Any of them may be absent or null.

use std::fmt;

use cotter_conversation::{Charge, Tokens};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::json::{Lazy, WrittenTodo};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lazy<'a>,
    pub subtype: Lazy<'a>,
    pub timestamp: Lazy<'a>,
    pub uuid: Lazy<'a>,
    pub parent_uuid: Lazy<'a>,
    pub session_id: Lazy<'a>,
    pub agent_id: Lazy<'a>,
    pub entrypoint: Lazy<'a>,
    pub cwd: Lazy<'a>,
    pub relocated_cwd: Lazy<'a>,
    pub git_branch: Lazy<'a>,
    pub is_sidechain: Lazy<'a>,
    pub is_meta: Lazy<'a>,
    pub is_compact_summary: Lazy<'a>,
    pub is_api_error_message: Lazy<'a>,
    pub is_aborted_mid_stream: Lazy<'a>,
    pub origin: Lazy<'a>,
    pub turn_origin: Lazy<'a>,
    pub row_source: Lazy<'a>,
    pub prompt_source: Lazy<'a>,
    pub model_source: Lazy<'a>,
    pub forked_from: Lazy<'a>,
    pub is_virtual: Lazy<'a>,
    pub is_visible_in_transcript_only: Lazy<'a>,
    #[serde(borrow)]
    pub message: Option<Message<'a>>,
    #[serde(borrow)]
    pub attachment: Option<Attachment<'a>>,
    pub tool_use_result: Lazy<'a>,
    pub content: Lazy<'a>,
    pub ai_title: Lazy<'a>,
    pub custom_title: Lazy<'a>,
    pub summary: Lazy<'a>,
    pub leaf_uuid: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message<'a> {
    #[serde(borrow)]
    pub id: Lazy<'a>,
    pub model: Lazy<'a>,
    pub stop_reason: Lazy<'a>,
    pub content: Content<'a>,
    pub usage: Option<Usage<'a>>,
}

/// Written as a string, or as a list of blocks.
#[derive(Default)]
pub struct Content<'a> {
    pub string: Option<String>,
    pub blocks: Vec<Block<'a>>,
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Content<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list of blocks")
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(Content::default())
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(Content { string: Some(text.to_owned()), blocks: Vec::new() })
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
                let blocks = std::iter::from_fn(|| list.next_element().transpose())
                    .collect::<Result<_, _>>()?;
                Ok(Content { string: None, blocks })
            }
        }
        deserializer.deserialize_any(Either)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lazy<'a>,
    pub text: Lazy<'a>,
    pub thinking: Lazy<'a>,
    pub id: Lazy<'a>,
    pub name: Lazy<'a>,
    pub input: Lazy<'a>,
    pub tool_use_id: Lazy<'a>,
    pub content: Lazy<'a>,
    pub is_error: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attachment<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lazy<'a>,
    pub prompt: Lazy<'a>,
    pub origin: Lazy<'a>,
    pub command_mode: Lazy<'a>,
}

#[derive(Deserialize)]
pub struct Origin<'a> {
    pub kind: &'a str,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Usage<'a> {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheCreation>,
    #[serde(borrow)]
    speed: Lazy<'a>,
    iterations: Lazy<'a>,
    /// Only an iteration has these.
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    pub model: Lazy<'a>,
}

#[derive(Clone, Copy, Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u64>,
}

impl Usage<'_> {
    pub fn charge(&self) -> Charge {
        let tokens = Tokens {
            input: self.input_tokens.unwrap_or(0),
            output: self.output_tokens.unwrap_or(0),
            cache_read: self.cache_read_input_tokens.unwrap_or(0),
            cache_write: self.cache_creation_input_tokens.unwrap_or(0),
        };
        let for_an_hour = self.cache_creation.and_then(|split| split.ephemeral_1h_input_tokens);
        Charge {
            cache_write_1h: for_an_hour.unwrap_or(0),
            is_fast: self.speed.word() == "fast",
            ..tokens.into()
        }
    }

    /// Requests to another model within this one. Other iterations only restate it.
    pub fn advice(&self) -> impl Iterator<Item = Self> {
        const ADVICE: &str = "advisor_message";
        let iterations = Some(self.iterations).filter(|list| list.raw().contains(ADVICE));
        let iterations = iterations.and_then(Lazy::parse::<Vec<Self>>).unwrap_or_default();
        iterations.into_iter().filter(|iteration| iteration.kind.word() == ADVICE)
    }
}

/// The `toolUseResult` of a call that starts a subagent or adds to the plan.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details<'a> {
    #[serde(borrow)]
    pub agent_id: Lazy<'a>,
    pub status: Lazy<'a>,
    pub task: Option<Task>,
}

#[derive(Deserialize)]
pub struct Task {
    pub id: String,
    pub subject: String,
}

/// The inputs of `Agent`, `Task`, `TodoWrite` and `TaskUpdate`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Input {
    pub description: Option<String>,
    pub prompt: Option<String>,
    pub todos: Vec<WrittenTodo>,
    pub task_id: Option<String>,
    pub subject: Option<String>,
    pub status: Option<String>,
}
