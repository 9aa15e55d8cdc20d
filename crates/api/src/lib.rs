//! The daemon's HTTP API: what is sent and returned, and a client for it.

mod client;
mod drive;
mod history;
mod hosts;
mod messages;
mod page;
mod session;
pub mod socket;
mod stamp;
mod tunnel;
mod views;
mod web;

pub use client::{Client, Error};
pub use cotter_history::{Filter, Found, Grouping, Hit, Limit, Progress, Report, Row, Summary};
pub use drive::{
    Answer, Choice, Delivery, Goal, KEY_PREFIX, LONGEST_PROMPT, NewPrompt, PROMPT_TOO_LONG,
    PromptQuery, Receipt, Stage, Verdict, WaitQuery, Waited,
};
pub use history::{FOLDERS_HEADER, HistoryQuery, SearchQuery, UsageQuery, folders_in};
pub use hosts::{AllHosts, Arrival, Berth, Host, HostQuery, NewHost, Offer, RELAY_HEADER};
pub use messages::Messages;
pub use page::{Conversation, EventsQuery, Page, Wait};
use serde::{Deserialize, Serialize};
pub use session::{Evidence, Explained, Kill, ListQuery, NewSession, Rename, Session, Wake};
pub use tunnel::tunnel;
use utoipa::ToSchema;
pub use views::{
    Card, Changes, ExportQuery, ImagesQuery, Inbox, Notice, Reply, ScreenQuery, ScreenText,
    Startable, TerminalNews, TerminalOrder, TerminalQuery, Typing, Upload, UploadQuery,
};
pub use web::{
    Access, Front, Grant, GrantKind, Invitation, Login, NewToken, Serving, Subscription,
    SubscriptionKeys, Token, Web,
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Daemon {
    pub pid: u32,
    pub version: String,
    pub socket: String,
    /// Those that are running.
    pub sessions: usize,
    /// The conversations that it has open for readers.
    pub feeds: usize,
}

/// The body of every response that is not a success.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub error: Code,
    /// Names the cause and the next step.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Invalid,
    NotFound,
    /// The request is sound, but the session's state forbids it.
    Conflict,
    /// The token is missing, wrong, revoked or expired.
    Unauthorized,
    /// This caller may not do this.
    Forbidden,
    /// It ran a command that is neither an agent nor a shell.
    NeedsRerun,
    TooLarge,
    TooMany,
    /// The request that was to be answered is no longer the one that is open.
    StaleRequest,
    /// The cursor belongs to another conversation.
    StaleCursor,
    Unreachable,
    /// The request did not get to its host.
    HostDown,
    /// It may have, and the answer was lost.
    LinkLost,
    /// The daemon has run out of descriptors, which passes.
    Overloaded,
    #[serde(other)]
    Failed,
}

impl From<&std::io::Error> for Code {
    fn from(cause: &std::io::Error) -> Self {
        if cotter_os::file::are_too_many_open(cause) { Self::Overloaded } else { Self::Failed }
    }
}

impl Problem {
    pub fn new(error: Code, message: impl ToString) -> Self {
        Self { error, message: message.to_string() }
    }

    pub fn is_of_the_link(&self) -> bool {
        matches!(self.error, Code::HostDown | Code::LinkLost)
    }
}

impl From<cotter_session::Error> for Problem {
    fn from(error: cotter_session::Error) -> Self {
        use cotter_session::Error::*;
        let code = match &error {
            NotFound(_) => Code::NotFound,
            Ambiguous { .. } | Invalid(_) => Code::Invalid,
            NameTaken(_) | Ended(_) | Asleep(_) => Code::Conflict,
            Unreachable(_) => Code::Unreachable,
            File { cause, .. } | Io(cause) => cause.into(),
            Holder(failure) if failure.fault == cotter_wire::Fault::Refused => Code::Conflict,
            Holder(_) | Frame(_) => Code::Failed,
        };
        Self::new(code, error)
    }
}

impl From<cotter_history::Error> for Problem {
    fn from(error: cotter_history::Error) -> Self {
        let code = match error {
            cotter_history::Error::NotFound(_) => Code::NotFound,
            cotter_history::Error::Invalid(_) => Code::Invalid,
            _ => Code::Failed,
        };
        Self::new(code, error)
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::new(Code::from(&error), error)
    }
}
