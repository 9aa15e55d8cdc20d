//! What an agent is doing: one pure function of all that was observed of it, and of the clock.

mod observations;
mod reducer;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
pub use observations::{Dialog, Life, Observations, Said, Sight, Source, Word};
pub use reducer::{Assessment, Timing, assess};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use utoipa::ToSchema;

use crate::{Outcome, Turn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Activity {
    Starting,
    Ready,
    Working,
    /// It needs a person.
    Blocked,
    /// A tool has shown no progress for a while.
    Stalled,
    Failed,
    /// It has no process, and can be woken.
    Asleep,
    Exited,
    /// Its holder does not answer, or speaks another protocol.
    Unreachable,
}

impl Activity {
    pub fn is_awake(self) -> bool {
        !matches!(self, Self::Asleep | Self::Exited)
    }

    pub fn is_busy(self) -> bool {
        matches!(self, Self::Working | Self::Stalled)
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AttentionKind {
    #[default]
    Input,
    Approval,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Attention {
    pub kind: AttentionKind,
    pub reason: String,
    /// Names this one request. An answer with any other id is refused.
    pub request_id: String,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// The command, diff or question, as the dialog shows it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// Several options may be chosen, by their numbers with commas between.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_several: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub activity: Activity,
    pub attention: Option<Attention>,
    /// The latest turn; 0 before the first.
    pub turn: Turn,
    /// How that turn ended. Null while it runs.
    pub outcome: Option<Outcome>,
}

impl Status {
    /// What it waits for a person to do.
    pub fn request(&self) -> Option<&Attention> {
        self.attention.as_ref().filter(|_| self.activity == Activity::Blocked)
    }

    /// The same, or what it has asked without waiting.
    pub fn question(&self) -> Option<&Attention> {
        self.attention.as_ref().filter(|attention| attention.kind != AttentionKind::Warning)
    }

    /// Two statuses that differ in anything else are the same news.
    pub fn gist(&self) -> String {
        let request = self.attention.as_ref().map_or("", |attention| &attention.request_id);
        format!("{:?} {request} {} {:?}", self.activity, self.turn.0, self.outcome)
    }
}
