//! The variables that a session starts with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use cotter_wire::OsText;

use crate::{Folder, Home, SessionId};

pub const HOME: &str = "COTTER_HOME";
/// The id of the session that a process runs in.
pub const SESSION: &str = "COTTER_SESSION";
pub const SSH_AGENT: &str = "SSH_AUTH_SOCK";

/// These describe the caller's own terminal or multiplexer, which the session is not in.
pub(crate) const OF_THE_TERMINAL: [&str; 12] = [
    "COLUMNS",
    "LINES",
    "SSH_TTY",
    "STY",
    "TERMCAP",
    "TMUX",
    "TMUX_PANE",
    "WINDOW",
    "WINDOWID",
    "ZELLIJ",
    "ZELLIJ_PANE_ID",
    "ZELLIJ_SESSION_NAME",
];

pub fn enclosing_session() -> Option<SessionId> {
    SessionId::parse(&std::env::var(SESSION).ok()?)
}

pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn new(variables: &[(OsText, OsText)]) -> Self {
        Self(
            variables
                .iter()
                .map(|(name, value)| (name.as_os_str().into(), value.as_os_str().into()))
                .collect(),
        )
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        self.0.clone().into_iter().collect()
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|name, _| !names.iter().any(|removed| name == removed));
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.insert(name.into(), value.into());
    }

    /// The caller's variables, made true of the session.
    pub(crate) fn of_session(
        mut self,
        home: &Home,
        folder: &Folder,
        cwd: &Path,
    ) -> Vec<(OsText, OsText)> {
        self.remove(&OF_THE_TERMINAL);

        // True of the screen model, and known on every machine, as a forwarded `xterm-ghostty` is not.
        self.set("TERM", "xterm-256color");
        self.set("COLORTERM", "truecolor");
        self.set(SESSION, folder.id.as_str());
        if self.get(HOME).is_some() {
            self.set(HOME, home.path());
        }
        // The caller's spelling of the folder may go through a link, and is kept where it is right.
        if self.get("PWD").and_then(|pwd| Path::new(pwd).canonicalize().ok()).as_deref()
            != Some(cwd)
        {
            self.set("PWD", cwd);
        }
        if let Some(socket) =
            self.get(SSH_AGENT).filter(|_| cotter_os::socket::fits(&folder.ssh_agent()))
        {
            folder.point_ssh_agent_at(socket.as_ref());
            self.set(SSH_AGENT, folder.ssh_agent());
        }
        self.0.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }
}
