//! The command that reaches a host.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, io};

use cotter_session::{Home, cannot};
use serde::{Deserialize, Serialize};

const SSH_AGENT: &str = cotter_session::environment::SSH_AGENT;
/// They tell an engine where to go, and the daemon may not have them. None is a secret.
const STEERING: [&str; 7] = [
    "AWS_PROFILE",
    "CONTAINER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_HOST",
    "KUBECONFIG",
    "PATH",
    SSH_AGENT,
];
/// In the host's folder: the socket of a login that a person has made. A full path could be too long.
const LOGIN: &str = "login";
/// The user's config may be meant for a terminal.
const PLAIN: [&str; 5] = [
    "-T",
    "-oRemoteCommand=none",
    "-oClearAllForwardings=yes",
    "-oForwardX11=no",
    "-oPermitLocalCommand=no",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// A destination for `ssh`.
    Ssh(String),
    /// For `sh`. The far command's words are appended to it.
    Via(String),
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ssh(target) => write!(f, "ssh {target}"),
            Self::Via(command) => f.write_str(command),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub way: Way,
    /// What `cotter` is called there.
    pub program: String,
    /// Both as they were where it was last connected by hand.
    cwd: PathBuf,
    variables: BTreeMap<String, String>,
}

/// Whether `ssh` may go over a connection that is already open.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    AsConfigured,
    /// The last attempt hung, as one does over a connection from before a laptop slept.
    Off,
}

impl Route {
    /// With this process's folder and variables.
    pub fn new(way: Way, program: String) -> Self {
        let variable = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        let cwd = std::env::current_dir().unwrap_or_default();
        Self { way, program, cwd, variables: STEERING.into_iter().filter_map(variable).collect() }
    }

    fn engine(&self, program: &str, cwd: &Path) -> Command {
        let mut command = Command::new(program);
        let is_current =
            |&(name, value): &(&String, &String)| name != SSH_AGENT || Path::new(value).exists();
        command.envs(self.variables.iter().filter(is_current)).current_dir(if cwd.is_dir() {
            cwd
        } else {
            "/".as_ref()
        });
        command.env_remove(cotter_session::environment::SESSION);
        command
    }

    /// Runs `words` there, and asks nobody anything. `folder` is the host's own, on this machine.
    pub fn command(&self, words: &[&str], folder: &Path, sharing: Sharing) -> io::Result<Command> {
        let mut command;
        match &self.way {
            Way::Via(start) => {
                command = self.engine("/bin/sh", &self.cwd);
                command.args(["-c", &format!("{} \"$@\"", start.trim_end()), "sh"]).args(words);
            }
            Way::Ssh(target) => {
                command = self.engine("ssh", folder);
                command.args(PLAIN).args(["-oBatchMode=yes", "-oConnectTimeout=10"]);
                match sharing {
                    Sharing::Off => _ = command.args(["-S", "none"]),
                    _ if folder.join(LOGIN).exists() => {
                        _ = command.args(["-S", LOGIN, "-oControlMaster=no"])
                    }
                    Sharing::AsConfigured => {}
                }
                command.args([
                    "--",
                    target,
                    &shlex::try_join(words.iter().copied()).map_err(io::Error::other)?,
                ]);
            }
        }
        cotter_os::process::detach(&mut command);
        Ok(command)
    }

    /// Logs in on this terminal, and leaves the connection open for the daemon.
    pub fn login(&self, folder: &Path) -> Option<Command> {
        let Way::Ssh(target) = &self.way else { return None };
        self.log_out(folder);
        let mut command = self.engine("ssh", folder);
        command.args(PLAIN).args([
            "-MNf",
            "-S",
            LOGIN,
            "-oControlPersist=yes",
            "-oServerAliveInterval=15",
            "--",
            target,
        ]);
        Some(command)
    }

    pub fn log_out(&self, folder: &Path) {
        if let Way::Ssh(target) = &self.way
            && folder.join(LOGIN).exists()
        {
            let _ =
                self.engine("ssh", folder).args(["-S", LOGIN, "-O", "exit", "--", target]).output();
            let _ = std::fs::remove_file(folder.join(LOGIN));
        }
    }
}

pub fn load(home: &Home, name: &str) -> cotter_session::Result<Route> {
    let path = home.host_route(name);
    std::fs::read(&path)
        .and_then(|json| Ok(serde_json::from_slice(&json)?))
        .map_err(cannot("read", &path))
}

pub fn save(home: &Home, name: &str, route: &Route) -> cotter_session::Result<()> {
    home.private(&format!("hosts/{name}"))?;
    let (path, json) = (home.host_route(name), serde_json::to_vec(route).map_err(io::Error::from)?);
    cotter_os::file::replace_durably(&path, &json).map_err(cannot("write", &path))
}
