//! A session is a folder. This crate finds folders, starts their holders and talks to them.
//!
//! Nothing here needs the daemon: names are claimed under a file lock, and a holder proves that
//! it lives by the lock that it keeps.

mod attach;
mod client;
mod config;
pub mod environment;
mod folder;
mod home;
mod name;
pub mod programs;
mod start;
mod variables;

use std::io;
use std::path::{Path, PathBuf};

pub use attach::{WIPE, attach, attach_afar, window_size};
pub use client::{Client, check_greeting};
pub use config::{
    AssistantSettings, Config, Effort, McpSettings, Notify, Occasion, Permission, duration,
};
pub use folder::{AgentLink, Departure, Description, Folder, Typed};
pub use home::Home;
pub use name::{Name, SessionId};
pub use start::Draft;
pub use variables::Variables;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no session is called {0:?}; `cotter ls --all` lists them")]
    NotFound(String),
    #[error("{prefix:?} starts the ids of several sessions ({}); type more of it", ids.join(", "))]
    Ambiguous { prefix: String, ids: Vec<String> },
    #[error(
        "the name {0:?} is taken by a session that runs or sleeps; choose another, or attach to that one"
    )]
    NameTaken(String),
    #[error(
        "session {0} has ended; `cotter screen {0}` shows its last screen, and `cotter resume {0}` reopens any conversation"
    )]
    Ended(String),
    #[error("session {0} is asleep; `cotter wake {0}` wakes it")]
    Asleep(String),
    #[error("the session is unreachable: {0}")]
    Unreachable(String),
    /// The message names the cause and what to do.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Holder(#[from] cotter_wire::Failure),
    #[error(transparent)]
    Frame(#[from] cotter_wire::FrameError),
    #[error("cannot {action} {path}: {cause}")]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// For `map_err`: says what was being done to which file.
pub fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { action, path: path.to_owned(), cause }
}
