use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use strum::{EnumDiscriminants, EnumString, IntoStaticStr, VariantArray};
use utoipa::ToSchema;

use crate::{Cursor, Tokens};

/// An event's place in its conversation, from 1. An amended event comes again with the same one.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
)]
pub struct Seq(pub u64);

/// Turns count from 1; what comes before the first is in turn 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Turn(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub seq: Seq,
    /// Reads on from just after this event.
    #[schema(value_type = String)]
    pub cursor: Cursor,
    pub turn: Turn,
    /// The record's own time or else the last before it; null if there was none yet.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
    #[serde(flatten)]
    pub body: Body,
    /// Text was cut to the reader's limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, EnumDiscriminants)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum_discriminants(name(Kind), derive(EnumString, IntoStaticStr, VariantArray))]
#[strum_discriminants(strum(serialize_all = "snake_case", ascii_case_insensitive))]
pub enum Body {
    /// Only what a person sent.
    User {
        text: String,
    },
    Assistant {
        text: String,
    },
    Reasoning {
        text: String,
    },
    ToolCall {
        call_id: String,
        name: String,
        #[schema(value_type = Value)]
        input: Json,
        /// Set on a step inside another call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_call_id: Option<String>,
    },
    ToolResult {
        call_id: String,
        text: String,
        is_error: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent_call_id: Option<String>,
    },
    /// One request to the model.
    Usage {
        model: Option<String>,
        /// The model's id for its response, which stays the same where a fork copies it.
        response_id: Option<String>,
        #[serde(flatten)]
        tokens: Tokens,
    },
    TurnStart,
    TurnEnd {
        outcome: Outcome,
    },
    /// The text is the summary that replaces the model's context.
    Compaction {
        text: String,
    },
    Title {
        text: String,
    },
    /// The whole plan, as it now stands.
    Todos {
        todos: Vec<Todo>,
    },
    /// A subagent started or ended. Its own events are read by `call_id`.
    Delegation {
        call_id: String,
        worker: String,
        state: WorkerState,
        text: String,
    },
    /// What the agent's own program put into the conversation.
    Notice {
        text: String,
    },
    Error {
        text: String,
    },
    /// Drop what you have: the conversation starts again.
    Reset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Completed,
    Interrupted,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WorkerState {
    Started,
    Completed,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Todo {
    pub text: String,
    pub status: TodoState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoState {
    InProgress,
    Completed,
    #[default]
    #[serde(other)]
    Pending,
}

impl TodoState {
    pub fn mark(self) -> &'static str {
        match self {
            Self::Pending => "[ ] ",
            Self::InProgress => "[~] ",
            Self::Completed => "[x] ",
        }
    }
}

/// JSON that is passed along without being decoded.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Json(pub Box<RawValue>);

impl Json {
    pub fn of(value: &impl Serialize) -> Self {
        Self(to_raw_value(value).unwrap_or_default())
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A `RawValue` cannot be read from inside a tagged enum.
        to_raw_value(&Value::deserialize(deserializer)?).map(Self).map_err(de::Error::custom)
    }
}

impl Body {
    pub fn kind(&self) -> Kind {
        self.into()
    }

    pub fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::User { text }
            | Self::Assistant { text }
            | Self::Reasoning { text }
            | Self::ToolResult { text, .. }
            | Self::Compaction { text }
            | Self::Title { text }
            | Self::Delegation { text, .. }
            | Self::Notice { text }
            | Self::Error { text } => Some(text),
            _ => None,
        }
    }
}

impl Event {
    /// `start` is the cursor of the new beginning.
    pub fn reset(start: Cursor) -> Self {
        Self {
            seq: Seq(0),
            cursor: start,
            turn: Turn(0),
            time: None,
            body: Body::Reset,
            truncated: false,
        }
    }

    /// Roughly the bytes of its JSON.
    pub fn weight(&mut self) -> usize {
        const ENVELOPE: usize = 160;
        ENVELOPE
            + match &mut self.body {
                Body::ToolCall { input, .. } => input.0.get().len(),
                body => body.text_mut().map_or(0, |text| text.len()),
            }
    }
}

/// So many events at the end of a page wait for the next, which may amend them.
const HELD_BACK: usize = 64;

/// Events on their way to a reader that cannot take an amendment.
#[derive(Default)]
pub struct Settling(Vec<Event>);

impl Settling {
    /// Takes a page. Returns the events that nothing will amend, which at the end is all.
    pub fn add(&mut self, page: Vec<Event>, has_more: bool) -> Vec<Event> {
        page.into_iter().for_each(|event| merge(&mut self.0, event));
        let ready = self.0.len().saturating_sub(if has_more { HELD_BACK } else { 0 });
        self.0.drain(..ready).collect()
    }
}

/// Adds an event to a list. An amendment replaces what it amends, if the list has that.
pub fn merge(events: &mut Vec<Event>, event: Event) {
    // An amendment of something older is itself out of order, so look a little past it.
    const OUT_OF_ORDER: usize = 4;
    let may_amend = events.iter().rev().take(OUT_OF_ORDER).any(|earlier| earlier.seq >= event.seq);
    let earlier = events.iter_mut().rev().take(if may_amend { usize::MAX } else { 0 });
    let mut since_reset = earlier.take_while(|earlier| earlier.body != Body::Reset);
    match since_reset.find(|earlier| earlier.seq == event.seq) {
        // Its cursor stays, or reading on from it would skip the events in between.
        Some(earlier) => *earlier = Event { cursor: earlier.cursor, ..event },
        None => events.push(event),
    }
}
