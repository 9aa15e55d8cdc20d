use cotter_conversation::Usage;
use cotter_conversation::status::{Activity, Status};
use cotter_hosts::on_host;
use cotter_session::{Name, SessionId};
use cotter_wire::{OsText, Size};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Session {
    #[schema(value_type = String)]
    pub id: SessionId,
    #[schema(value_type = String)]
    pub name: Name,
    /// Null for this machine.
    pub host: Option<String>,
    /// The program's.
    pub pid: Option<u32>,
    pub cwd: String,
    /// The git worktree that that folder is in.
    pub worktree: Option<String>,
    /// As the user gave it, without what cotter added.
    pub argv: Vec<String>,
    pub agent: Option<String>,
    /// The agent's own id for the conversation that it is in.
    pub conversation: Option<String>,
    #[serde(flatten)]
    pub status: Status,
    /// Of that conversation. Null before its first request.
    pub usage: Option<Usage>,
    /// How many prompts wait to be delivered.
    pub queued: usize,
    /// The session that it was started from.
    #[schema(value_type = Option<String>)]
    pub parent: Option<SessionId>,
    /// As a shell reports it. Null while it runs or sleeps, and if it was killed in its sleep.
    pub exit_code: Option<i32>,
    pub group: Option<String>,
    pub ephemeral: bool,
    /// The terminal's title.
    pub title: String,
    pub cols: Option<u16>,
    pub rows: Option<u16>,
    /// How many terminals are attached.
    pub viewers: usize,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// Its last output, to about a second.
    #[schema(value_type = String, format = DateTime)]
    pub active_at: Timestamp,
    /// Why it is unreachable or has no conversation, or how it was woken.
    pub note: Option<String>,
}

impl Session {
    /// Names it for good.
    pub fn address(&self) -> String {
        on_host(self.host.as_deref(), &self.id)
    }

    /// Names it as a person would.
    pub fn label(&self) -> String {
        on_host(self.host.as_deref(), &self.name)
    }

    /// Titles and times change with every frame that a program draws, so they are not news.
    pub fn is_news_since(&self, before: &Self) -> bool {
        let gist = |session: &Self| {
            (
                session.status.gist(),
                session.name.clone(),
                session.agent.clone(),
                session.conversation.clone(),
            )
        };
        gist(self) != gist(before)
    }
}

/// A session as it is at this moment, and why it is judged so.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Explained {
    #[serde(flatten)]
    pub session: Session,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub source: String,
    pub says: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// Include sessions that have exited.
    #[serde(default)]
    pub all: bool,
    pub group: Option<String>,
}

impl ListQuery {
    pub fn in_group(&self, session: &Session) -> bool {
        self.group.is_none() || self.group == session.group
    }

    pub fn shows(&self, session: &Session) -> bool {
        self.in_group(session)
            && (session.status.activity != Activity::Exited || (self.all && !session.ephemeral))
    }
}

/// All that a session takes from its caller. A text that is not UTF-8 is `{"base64": …}`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NewSession {
    #[schema(value_type = Option<String>)]
    pub name: Option<Name>,
    /// Empty for the login shell.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub command: Vec<OsText>,
    /// `~` and what is relative start at the home folder.
    #[schema(value_type = String)]
    pub cwd: OsText,
    /// Start in this git worktree of the repository around `cwd`, which is made if need be.
    pub worktree: Option<String>,
    /// Pairs of name and value. By default a login shell's.
    #[schema(value_type = Option<Vec<Vec<String>>>)]
    pub env: Option<Vec<(OsText, OsText)>>,
    /// `{cols, rows}`; 120 by 40 by default.
    #[schema(value_type = Option<Object>)]
    pub size: Option<Size>,
    #[schema(value_type = Option<String>)]
    pub parent: Option<SessionId>,
    pub group: Option<String>,
    #[serde(default)]
    pub ephemeral: bool,
    /// Holds its output back until a terminal attaches, for five seconds at most.
    #[serde(default)]
    pub will_attach: bool,
    pub umask: Option<u32>,
    pub open_files: Option<u64>,
    /// The caller's `cotter`, which hooks run. The daemon's own may be gone after an upgrade.
    #[schema(value_type = Option<String>)]
    pub cotter: Option<OsText>,
}

impl NewSession {
    /// Of a caller who has nothing more to give it.
    pub fn of(name: Option<Name>, command: Vec<OsText>, cwd: OsText) -> Self {
        Self {
            name,
            command,
            cwd,
            worktree: None,
            env: None,
            size: None,
            parent: None,
            group: None,
            ephemeral: false,
            will_attach: false,
            umask: None,
            open_files: None,
            cotter: None,
        }
    }
}

/// What a sleeping session takes from whoever wakes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Wake {
    /// Pairs of name and value, for the variables that were not stored. By default a login shell's.
    #[schema(value_type = Option<Vec<Vec<String>>>)]
    pub env: Option<Vec<(OsText, OsText)>>,
    /// A folder in its repository, should that have moved.
    #[schema(value_type = Option<String>)]
    pub near: Option<OsText>,
    #[schema(value_type = Option<Object>)]
    pub size: Option<Size>,
    #[schema(value_type = Option<String>)]
    pub cotter: Option<OsText>,
    /// Run a command that is neither an agent nor a shell again.
    pub rerun: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Kill {
    /// Send only this signal, in place of ending every process by whatever it takes.
    pub signal: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Rename {
    #[schema(value_type = String)]
    pub name: Name,
}
