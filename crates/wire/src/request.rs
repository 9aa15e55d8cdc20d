//! What a client sends.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Info, Marks, OsText, Position, Size};

/// Every request gets one reply, with the same `id`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: u64,
    #[serde(flatten)]
    pub verb: Verb,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verb", rename_all = "snake_case")]
pub enum Verb {
    Hello,
    /// Once, on the connection that the holder was started with. The program's output is not read
    /// until that connection attaches or closes, so a first viewer misses nothing.
    Spawn(Box<Spawn>),
    Write(Write),
    /// From a viewer: the size of its window. From anyone else: the size of the session.
    Resize {
        size: Size,
    },
    /// From a viewer: takes control without typing, with a window of this size.
    Claim {
        size: Size,
    },
    /// To every process of the session.
    Signal {
        signal: i32,
    },
    /// The last bytes of output, as they were written.
    Tail {
        bytes: usize,
    },
    /// Ends every process of the session: by hang-up, then SIGTERM, then SIGKILL.
    Close,
    /// Saves the screen as it is, and then closes. It is refused if a terminal is attached, or these marks have changed.
    Rest {
        if_unchanged: Marks,
    },
    Attach(Attach),
    Detach,
    /// The screen, as lines of text.
    Dump {
        #[serde(default)]
        history: bool,
        #[serde(default)]
        ansi: bool,
    },
    /// The kept reports whose numbers are above `after`.
    Reports {
        after: u64,
    },
    /// Asks for one `output` event, once there is output past this position.
    Watch {
        after: Position,
    },
    #[serde(other)]
    Unknown,
}

/// A launch with nothing left to decide: the holder runs exactly this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spawn {
    /// The id of the session.
    pub session: String,
    /// The file to run, and then its arguments from the zeroth on.
    pub program: OsText,
    pub run: Vec<OsText>,
    /// The command as it is shown.
    pub argv: Vec<String>,
    pub env: Vec<(OsText, OsText)>,
    pub cwd: OsText,
    pub size: Size,
    /// Lines of scrollback.
    pub scrollback: usize,
    /// Bytes of output kept for clients that resume.
    #[serde(default)]
    pub ring_size: Option<usize>,
    /// Shown before the program's own output, such as an earlier life's scrollback.
    #[serde(default)]
    pub preload: Bytes,
    /// An earlier life of this session, whose title and time of creation carry on.
    #[serde(default)]
    pub restore: Option<Info>,
    #[serde(default)]
    pub group: Option<String>,
    /// Keeps no output on disk, and removes the session's folder at the end.
    #[serde(default)]
    pub ephemeral: bool,
    /// The program ends only when it is told to, and the folder that it is in is worth saving.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_interactive: bool,
    #[serde(default)]
    pub umask: Option<u32>,
    /// The soft limit of open files.
    #[serde(default)]
    pub open_files: Option<u64>,
    /// The contents of the description file, which mean nothing to the holder.
    #[serde(default)]
    pub description: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub data: Bytes,
    /// A second write with the same key is answered, but not done.
    #[serde(default)]
    pub key: Option<String>,
    /// Write only if nobody has typed and nothing was reported since these marks were read.
    #[serde(default)]
    pub if_unchanged: Option<Marks>,
    /// Bracket the data if the program asks for that now, and let nothing in it end the paste.
    #[serde(default)]
    pub paste: bool,
    /// Count this as a person's typing.
    #[serde(default)]
    pub typed: bool,
}

/// Makes the connection a viewer's. Output then comes in chunks, and chunks sent are input.
///
/// If a terminal's descriptor comes with this frame, the holder reads and writes that instead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attach {
    /// Resume here, if the ring still has it. Otherwise the stream opens with a snapshot.
    #[serde(default)]
    pub from: Option<Position>,
    #[serde(default)]
    pub size: Option<Size>,
    #[serde(default)]
    pub role: Role,
    /// The key that detaches, written as `C-\`.
    #[serde(default)]
    pub detach_key: Option<String>,
    /// The name of the viewer's terminal, and the session that it runs in, to refuse loops.
    #[serde(default)]
    pub tty: Option<String>,
    #[serde(default)]
    pub inside: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Takes control if nobody has it, and whenever it types.
    #[default]
    Driver,
    /// Takes control only by typing.
    Onlooker,
    /// Its input is dropped.
    ReadOnly,
}
