//! Prompts, waits and answers.

use cotter_conversation::status::Status;
use cotter_conversation::{Outcome, Turn};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Session, Wait};

/// As the holder's frames have it, with room to spare.
pub const LONGEST_PROMPT: usize = 4 << 20;
pub const PROMPT_TOO_LONG: &str =
    "a prompt may have 4 MiB at most; put the rest in a file, and name that";

/// Before a key, where that stands for the id of its prompt.
pub const KEY_PREFIX: &str = "key:";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPrompt {
    pub text: String,
    /// Steer the running turn, in place of waiting for its end.
    #[serde(default)]
    pub now: bool,
    /// Stay queued at a dialog or a draft, in place of being withdrawn.
    #[serde(default)]
    pub queue: bool,
    /// The text is a slash command.
    #[serde(default)]
    pub command: bool,
    /// Delete whatever a person has left in the input box.
    #[serde(default)]
    pub replace_draft: bool,
    /// Withdraw it if its typing has not begun within this time.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Queued,
    Typing,
    /// The agent has recorded it.
    Delivered,
    /// It was typed, but no record of it was seen. It is never typed again.
    Unconfirmed,
    /// None of it was typed: it met a dialog, a draft, its timeout or an exit.
    Withdrawn,
    Cancelled,
}

impl Delivery {
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Queued | Self::Typing)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub id: String,
    pub state: Delivery,
    pub delivered: bool,
    /// The start of its text.
    pub text: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// Null for a command, and for an agent whose conversation cotter cannot read.
    pub turn: Option<Turn>,
    /// How that turn ended and what it answered. Only given with `until=answered`.
    pub outcome: Option<Outcome>,
    pub answer: Option<String>,
    /// How it stands with what was waited for.
    pub verdict: Verdict,
    /// Why, unless all went well.
    pub reason: Option<String>,
    /// Of the session.
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Not yet: ask again.
    Pending,
    Done,
    NeedsPerson,
    Failed,
    TimedOut,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PromptQuery {
    #[serde(default)]
    #[param(inline)]
    pub wait: Wait,
    #[serde(default)]
    #[param(inline)]
    pub until: Stage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Delivered,
    /// Its turn has ended.
    Answered,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WaitQuery {
    #[serde(default, rename = "for")]
    #[param(inline, rename = "for")]
    pub goal: Goal,
    /// In place of `for`: a regular expression that the screen, or output from now on, matches.
    pub text: Option<String>,
    #[serde(default)]
    #[param(inline)]
    pub wait: Wait,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// It has started, and no turn is running or queued.
    #[default]
    Ready,
    /// It needs a person.
    Attention,
    Exit,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Waited {
    pub verdict: Verdict,
    /// The text that matched.
    pub matched: Option<String>,
    #[serde(flatten)]
    pub session: Session,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Answer {
    pub request_id: String,
    #[serde(flatten)]
    pub choice: Choice,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "choice", rename_all = "snake_case")]
pub enum Choice {
    /// This once.
    Approve,
    /// Ends the turn. With a reason, the agent goes on with that.
    Deny { reason: Option<String> },
    /// By their places in the request's `options`, from 1.
    Options { numbers: Vec<usize> },
    /// An option's label, or an answer of one's own. Where no label is a number, an option's number too.
    Text { text: String },
}
