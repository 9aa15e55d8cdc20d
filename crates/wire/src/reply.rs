//! What a holder sends.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Exit, Info, InputModes, Marks, Millis, Position, Report, Size};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Message {
    Event(Event),
    Reply(Reply),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub id: u64,
    #[serde(flatten)]
    pub answer: Answer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Done {},
    Hello(Box<Hello>),
    Written(Written),
    Tail(Tail),
    Attached(Attached),
    Dump(Dump),
    Reports(Vec<Report>),
    Error(Failure),
}

/// Enough for a daemon that has just started to know the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    /// The one field that every future protocol keeps in this place.
    pub protocol: u32,
    pub version: String,
    /// Absent before the spawn.
    pub info: Option<Info>,
    /// The output that the ring holds.
    pub start: Position,
    pub end: Position,
    pub marks: Marks,
    pub typed_at: Option<Millis>,
    pub viewers: usize,
    /// The sessions that its viewers run in.
    pub shown_in: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Written {
    Now,
    /// A write with this key was done earlier.
    Before,
    /// Its condition did not hold.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tail {
    pub data: Bytes,
    pub end: Position,
    pub size: Size,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    /// Where live output starts.
    pub start: Position,
    /// The position asked for is gone, so a snapshot comes instead.
    pub truncated: bool,
    pub size: Size,
}

/// Followed by chunks that hold `length` bytes of text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dump {
    pub length: usize,
    pub size: Size,
    /// Column and row, from 0.
    pub cursor: (u16, u16),
    pub alternate: bool,
    /// The program has said that it is still drawing this frame.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mid_frame: bool,
    pub modes: InputModes,
    pub marks: Marks,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub fault: Fault,
    pub message: String,
}

impl Failure {
    pub fn new(fault: Fault, message: impl ToString) -> Self {
        Self { fault, message: message.to_string() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    BadRequest,
    UnknownVerb,
    /// The request is sound, but cannot be done now.
    Refused,
    #[serde(other)]
    Failed,
}

/// Sent unasked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Once, when the exit record is on disk.
    Exit(Exit),
    Title {
        title: String,
    },
    /// At most once a second, while output flows.
    Active {
        at: Millis,
    },
    /// If its number skips some, the connection was behind, and `reports` has them.
    Report(Report),
    /// What a `watch` waited for.
    Output,
    /// The size or the number of viewers changed.
    View {
        size: Size,
        viewers: usize,
    },
    /// To a viewer: the chunks from here to the next `position` are not the program's output.
    Repaint,
    /// To a viewer: the next chunk starts at this position.
    Position {
        position: Position,
    },
    /// To a viewer, last of all.
    Detached(Departure),
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    /// Set if the viewer left because the program ended.
    pub exit: Option<Exit>,
    /// Whether the sequences that reset the terminal were delivered.
    pub clean: bool,
}
