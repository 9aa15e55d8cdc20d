//! What a holder knows, as both directions of the protocol spell it.

use std::fmt;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// A count of bytes since the start of a session's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub u64);

impl std::ops::Add<usize> for Position {
    type Output = Self;

    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }
}

/// Unix time in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Millis(pub u64);

impl Millis {
    pub fn now() -> Self {
        Self(
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .map_or(0, |elapsed| elapsed.as_millis() as u64),
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
    /// The window in pixels, for programs that draw images; 0 when unknown.
    #[serde(default)]
    pub width: u16,
    #[serde(default)]
    pub height: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("a size is COLUMNSxROWS, from 2x1 to {max}x{max}, such as 120x40", max = Size::MAX)]
pub struct SizeError;

impl Size {
    pub const MAX: u16 = 2000;

    pub const fn new(cols: u16, rows: u16) -> Self {
        Self { cols, rows, width: 0, height: 0 }
    }

    pub fn checked(self) -> Result<Self, SizeError> {
        let fits = (2..=Self::MAX).contains(&self.cols) && (1..=Self::MAX).contains(&self.rows);
        if fits { Ok(self) } else { Err(SizeError) }
    }

    pub fn has_cells_of(self, other: Self) -> bool {
        (self.cols, self.rows) == (other.cols, other.rows)
    }
}

impl FromStr for Size {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Self, SizeError> {
        let (cols, rows) = text.split_once(['x', 'X', '×']).ok_or(SizeError)?;
        let number = |text: &str| text.trim().parse().map_err(|_| SizeError);
        Self::new(number(cols)?, number(rows)?).checked()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.cols, self.rows)
    }
}

/// A session as its holder describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Info {
    pub id: String,
    /// The command as it is shown, which need not be what was run.
    pub argv: Vec<String>,
    pub cwd: String,
    pub group: Option<String>,
    pub ephemeral: bool,
    pub pid: u32,
    pub size: Size,
    pub title: String,
    pub created_at: Millis,
    /// The time of the last output.
    pub active_at: Millis,
    pub exit: Option<Exit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// As a shell reports it: 128 plus the number of a fatal signal.
    pub code: i32,
    pub signal: Option<i32>,
    pub at: Millis,
    #[serde(default, skip_serializing_if = "Cause::is_own")]
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The session is to be woken: it was put to sleep, or the machine has shut down.
    Rest,
    /// Nobody asked for it. If the holder is soon told to end too, it becomes a rest.
    Doubtful,
    /// It was done, or was killed through cotter.
    #[default]
    #[serde(other)]
    Own,
}

impl Cause {
    fn is_own(&self) -> bool {
        *self == Self::Own
    }
}

/// How often a person has typed and the program has reported: "when the caller looked".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    pub typed: u64,
    pub reports: u64,
}

/// What a program said about itself through the terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Counts from 1, with no gaps.
    pub number: u64,
    pub at: Millis,
    #[serde(flatten)]
    pub notice: Notice,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Notice {
    /// OSC 7501.
    Status {
        state: String,
        /// The part of the program that this is about; absent for the whole.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        /// Its other keys, with `msg` and `title` decoded.
        #[serde(default)]
        details: std::collections::BTreeMap<String, String>,
    },
    /// OSC 9;4.
    Progress {
        state: u8,
        percent: Option<u8>,
    },
    /// OSC 9 or 777.
    Notification {
        text: String,
    },
    Bell,
    /// OSC 7577: the command that would resume the program; empty if that is withdrawn.
    Resume {
        argv: Vec<String>,
    },
    #[serde(other)]
    Unknown,
}

/// The modes that decide which bytes a key or a paste is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputModes {
    pub application_cursor: bool,
    pub bracketed_paste: bool,
    pub kitty_flags: u8,
}
