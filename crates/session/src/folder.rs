//! One session's folder.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cotter_holder::record::Record;
use cotter_os::file::{self, LifeLock};
use cotter_wire::{Cause, Exit, Info, Millis, files};
use serde::{Deserialize, Serialize};

use crate::{Client, Error, Home, Name, Result, SessionId, Variables, cannot};

const TYPED: &str = "typed.json";

/// What is settled when a session starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub name: Name,
    /// As the user gave it.
    pub argv: Vec<String>,
    /// `argv` is the shell, and was not given.
    pub is_login_shell: bool,
    pub cwd: String,
    /// The folder that `argv` was given in, if its agent has since gone to `cwd` by itself.
    #[serde(default)]
    pub began_in: Option<String>,
    pub variables: Variables,
    pub umask: Option<u32>,
    pub open_files: Option<u64>,
    pub group: Option<String>,
    pub ephemeral: bool,
    pub created_at: Millis,
    pub woken_at: Option<Millis>,
    /// It was killed in its sleep.
    pub is_dismissed: bool,
    pub departure: Option<Departure>,
    /// The session that it was started from.
    pub parent: Option<SessionId>,
    pub agent: Option<AgentLink>,
    /// Why an agent's command has no conversation.
    pub unbound: Option<String>,
    /// What the user should know of how it was woken.
    pub notes: Vec<String>,
}

/// Where a session has been moved to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    pub host: String,
    /// What it is called there, until it is started.
    pub arrival: String,
    /// Of the session, when it was packed.
    pub stamp: String,
}

/// An agent that was typed into a session's shell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Typed {
    pub argv: Vec<String>,
    pub cwd: Option<String>,
    /// Unless it hides them.
    pub variables: Option<Variables>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentLink {
    pub name: String,
    /// The agent's own folders, as the session's variables have them.
    pub folders: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Folder {
    pub id: SessionId,
    path: PathBuf,
}

impl Folder {
    pub fn at(path: PathBuf) -> Option<Self> {
        Some(Self { id: SessionId::parse(path.file_name()?.to_str()?)?, path })
    }

    pub(crate) fn new(path: PathBuf, id: SessionId) -> Self {
        Self { id, path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn spool(&self) -> PathBuf {
        self.path.join("hooks.jsonl")
    }

    pub fn last_hook(&self, agent: &str) -> Option<PathBuf> {
        Some(Home::at(self.path.ancestors().nth(2)?.to_owned()).last_hook(agent))
    }

    /// The reply that its agent is writing.
    pub fn reply(&self) -> PathBuf {
        self.path.join("reply")
    }

    /// An ephemeral session keeps none of its output on disk.
    pub fn reply_if_kept(&self) -> Option<PathBuf> {
        (!self.description().ok()?.ephemeral).then(|| self.reply())
    }

    pub fn uploads(&self) -> PathBuf {
        self.path.join("uploads")
    }

    pub fn prompts(&self) -> PathBuf {
        self.path.join("prompts.jsonl")
    }

    /// Locked while a prompt is typed into a running turn. A hook that comes before a dialog waits
    /// for that, and leaves its time here.
    pub fn gate(&self) -> PathBuf {
        self.path.join("gate")
    }

    /// The last thing that the user was told of.
    pub fn notified(&self) -> PathBuf {
        self.path.join("notified")
    }

    pub fn agent_settings(&self) -> PathBuf {
        self.path.join("agent-settings.json")
    }

    /// What the session knows as `SSH_AUTH_SOCK`, so that it outlives the login that started it.
    pub(crate) fn ssh_agent(&self) -> PathBuf {
        self.path.join("ssh-agent")
    }

    pub fn point_ssh_agent_at(&self, socket: &Path) {
        // The caller may be in a session itself, whose own link will not last.
        let target = socket.canonicalize().unwrap_or_else(|_| socket.to_owned());
        if target != self.ssh_agent() {
            let _ = file::replace_symlink(&self.ssh_agent(), &target);
        }
    }

    pub fn exists(&self) -> bool {
        self.path.join(files::DESCRIPTION).exists()
    }

    pub fn description(&self) -> Result<Description> {
        let path = self.path.join(files::DESCRIPTION);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Error::NotFound(self.id.to_string()))
            }
            read => read
                .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
                .map_err(cannot("read", &path)),
        }
    }

    pub(crate) fn describe(&self, description: &Description) -> Result<()> {
        let path = self.path.join(files::DESCRIPTION);
        let json = serde_json::to_vec(description).map_err(Into::into);
        json.and_then(|json| file::replace_durably(&path, &json)).map_err(cannot("write", &path))
    }

    /// The pid of its holder, while the program runs.
    pub fn holder(&self) -> Option<u32> {
        LifeLock::owner(&self.path.join(files::LOCK))
    }

    pub fn try_socket(&self) -> std::io::Result<UnixStream> {
        cotter_os::socket::connect(&self.path.join(files::SOCKET))
    }

    /// A socket to its holder, not yet greeted. It waits if the holder has to listen again.
    pub fn socket(&self) -> Result<UnixStream> {
        const PATIENCE: Duration = Duration::from_secs(2);
        let began = Instant::now();
        loop {
            let error = match self.try_socket() {
                Ok(socket) => return Ok(socket),
                Err(error) => error,
            };
            let Some(holder) = self.holder() else { return Err(self.ended()) };
            if began.elapsed() > PATIENCE
                || !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused)
            {
                return Err(Error::Unreachable(format!(
                    "its holder (pid {holder}) takes no connection: {error}; see holder.log in its folder"
                )));
            }
            if error.kind() == ErrorKind::NotFound {
                // Something removed the socket. This has the holder listen again.
                let _ = cotter_os::process::signal(holder, cotter_os::signals::SIGUSR1);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn ended(&self) -> Error {
        self.description().map_or_else(
            |error| error,
            |description| {
                if self.is_asleep() {
                    Error::Asleep(description.name.to_string())
                } else {
                    Error::Ended(description.name.to_string())
                }
            },
        )
    }

    /// Does something with its holder, which may end at any moment.
    pub fn with_holder<T>(&self, action: impl FnOnce(Client) -> Result<T>) -> Result<T> {
        let greeted = Client::greet(self.socket()?).map_err(|error| match error {
            Error::Io(cause) => Error::Io(std::io::Error::new(
                cause.kind(),
                "the session's holder hung up, as it does past 100 connections; close some, and try again",
            )),
            error => error,
        });
        greeted.and_then(action).map_err(|error| match error {
            Error::Io(_) if self.holder().is_none() => self.ended(),
            error => error,
        })
    }

    /// How things stood when its holder last saved.
    pub fn last_info(&self) -> Option<Info> {
        self.record().ok().map(|record| record.info)
    }

    pub fn record(&self) -> std::io::Result<Record> {
        Record::read(&self.path)
    }

    /// Its holder has gone without its program having ended, or to put it to sleep.
    pub fn is_asleep(&self) -> bool {
        let may_wake = |description: Description| {
            !description.ephemeral && !description.is_dismissed && description.departure.is_none()
        };
        self.holder().is_none()
            && self.last_exit().is_none_or(|exit| exit.cause == Cause::Rest)
            && self.description().is_ok_and(may_wake)
    }

    /// Its last screen is saved, and its program is being closed or has been.
    pub fn is_resting(&self) -> bool {
        let began = self
            .description()
            .ok()
            .map(|description| description.woken_at.unwrap_or(description.created_at));
        self.last_exit().is_some_and(|exit| exit.cause == Cause::Rest && Some(exit.at) >= began)
    }

    fn last_exit(&self) -> Option<Exit> {
        self.last_info()?.exit
    }

    pub fn typed(&self) -> Option<Typed> {
        serde_json::from_slice(&fs::read(self.path.join(TYPED)).ok()?).ok()
    }

    pub fn set_typed(&self, typed: Option<&Typed>) -> Result<()> {
        let path = self.path.join(TYPED);
        let json = serde_json::to_vec(&typed).map_err(Into::into);
        json.and_then(|json| file::replace_durably(&path, &json)).map_err(cannot("write", &path))
    }

    /// The screen as lines of text: from the holder or, once that has gone, from its record.
    pub fn screen(&self, history: bool, ansi: bool) -> Result<String> {
        match self.with_holder(|mut holder| holder.dump(history, ansi)) {
            Err(Error::Ended(_) | Error::Asleep(_)) => match self.record() {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
                record => record
                    .and_then(|record| record.text(&self.path, history, ansi))
                    .map_err(cannot("read the screen in", &self.path)),
            },
            dumped => dumped.map(|(_, text)| text),
        }
    }
}
