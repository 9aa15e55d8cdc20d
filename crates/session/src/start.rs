//! Starts a session's holder.

use std::fs;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use cotter_os::{file, process};
use cotter_wire::{OsText, Spawn, Verb};

use crate::environment::Environment;
use crate::home::Names;
use crate::{Client, Error, Folder, Home, Name, Result, SessionId, cannot, programs};

/// A name and a folder, set aside for a session that has not started. Both are given up on drop.
pub struct Draft<'a> {
    pub folder: Folder,
    pub name: Name,
    home: &'a Home,
    names: Names<'a>,
    /// The folder holds a session, and is not to be removed.
    is_used: bool,
}

impl<'a> Draft<'a> {
    /// With no name given, the session is named after its program.
    pub fn new(home: &'a Home, name: Option<Name>, program: &str) -> Result<Self> {
        home.private("sessions")?;
        let names = home.lock_names()?;
        let name = match name {
            Some(name) if names.owner(&name).is_some() => {
                return Err(Error::NameTaken(name.to_string()));
            }
            Some(name) => name,
            None => Name::candidates(program)
                .find(|name| names.owner(name).is_none())
                .ok_or(Error::NameTaken(program.into()))?,
        };
        loop {
            let folder = home.folder(SessionId::random());
            match file::private_folder().create(folder.path()) {
                Ok(()) => return Ok(Self { folder, name, home, names, is_used: false }),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(cannot("create", folder.path())(error)),
            }
        }
    }

    /// For a session that sleeps. `None` if it is awake.
    pub fn again(home: &'a Home, folder: Folder) -> Result<Option<Self>> {
        let (names, name) = (home.lock_names()?, folder.description()?.name);
        match folder.holder() {
            Some(_) => Ok(None),
            None if folder.is_asleep() => {
                Ok(Some(Self { folder, name, home, names, is_used: true }))
            }
            None => Err(Error::Ended(name.to_string())),
        }
    }

    pub fn environment(&self, callers: Environment, cwd: &Path) -> Vec<(OsText, OsText)> {
        callers.of_session(self.home, &self.folder, cwd)
    }

    /// Runs the program. Its output waits until the returned client attaches or is dropped.
    pub fn start(mut self, cotter: &Path, spawn: Spawn) -> Result<(Client, Child)> {
        let program = programs::holder_beside(cotter)?;
        let (ours, theirs) = UnixStream::pair()?;
        let log = self.folder.path().join("holder.log");
        let mut command = Command::new(&program);
        command.arg0(process::HOLDER_NAME).arg(self.folder.path()).env_clear().current_dir("/");
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        command.stderr(file::private().truncate(true).open(&log).map_err(cannot("create", &log))?);
        let mut holder = command.spawn().map_err(cannot("start", &program))?;
        drop(command);
        process::isolate(holder.id(), &format!("cotter-{}", self.folder.id));

        let started = Client::greet(ours).and_then(|mut client| {
            client.request(Verb::Spawn(Box::new(spawn)))?;
            // An ended one's name was free until its holder heard of the shutdown.
            let name = self.name.clone();
            if self.names.owner(&name).is_none_or(|owner| owner.id == self.folder.id) {
                self.names.claim(&name, &self.folder.id)?;
            }
            Ok(client)
        });
        match started {
            Ok(client) => {
                self.is_used = true;
                Ok((client, holder))
            }
            Err(error) => {
                let _ = holder.kill().and_then(|()| holder.wait());
                let last_words = fs::read_to_string(&log).unwrap_or_default();
                Err(if last_words.is_empty() {
                    error
                } else {
                    Error::Invalid(last_words.trim().to_owned())
                })
            }
        }
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if !self.is_used {
            let _ = fs::remove_dir_all(self.folder.path());
        }
    }
}
