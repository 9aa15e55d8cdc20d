use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::AttentionKind;
use crate::{Dated, Progress};

/// No source is enough alone: a transcript misses an early Esc and a kill, hooks miss an
/// interrupt, and reports miss background work and some dialogs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observations {
    pub life: Life,
    /// When the agent started; `None` if the program is no agent. What is older is not about it.
    pub agent_since: Option<Timestamp>,
    /// Its recent versions report their state, so its input box alone is no early proof of it.
    pub expects_reports: bool,
    /// How long it looks ready before it is.
    pub warm_up: SignedDuration,
    /// The last word of each source.
    pub words: Vec<Word>,
    /// When a hook last said that a prompt was taken.
    pub prompted_at: Option<Timestamp>,
    pub screen: Sight,
    /// How often somebody has typed. Any key may have answered a dialog, and opened the next.
    pub keystrokes: u64,
    /// When somebody last typed, or cotter pressed the key that interrupts.
    pub touched_at: Option<Timestamp>,
    pub transcript: Progress,
    /// Of each subagent that has not ended.
    pub workers: Vec<Progress>,
    /// Since when text in the input box has held up a prompt.
    pub obstructed: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Life {
    #[default]
    Running,
    Unreachable,
    Asleep,
    Exited,
}

/// Most trusted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    /// OSC 7501.
    Report,
    Hook,
    Title,
    /// OSC 9;4.
    Progress,
    Screen,
    /// A bell, or a notification.
    Bell,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub source: Source,
    pub said: Said,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Said {
    Idle,
    Working,
    Blocked { kind: AttentionKind, reason: Option<String> },
    Done,
    Error,
}

/// What the live part of the screen shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Sight {
    #[default]
    Unknown,
    /// The input box, and the text in it.
    Input(String),
    Dialog(Dated<Dialog>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dialog {
    pub kind: AttentionKind,
    /// All above its options.
    pub text: String,
    pub options: Vec<String>,
    pub selected: Option<usize>,
    /// Of each option, where several can be chosen.
    pub ticks: Vec<bool>,
    /// Its options lie side by side.
    pub is_horizontal: bool,
}

impl Dialog {
    /// The command that it is about, or else its question, or else its first line.
    pub fn headline(&self) -> &str {
        let mut lines = self.text.lines().map(str::trim);
        let command = lines.clone().find(|line| line.starts_with("$ "));
        command
            .or(lines.clone().rfind(|line| line.ends_with('?')))
            .or(lines.next())
            .unwrap_or("a dialog is open")
    }
}
