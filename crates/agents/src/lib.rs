//! The coding agents: how each is launched, bound to its conversation, and read.
//!
//! An agent is a folder here and a line in [`AGENTS`]. No other code knows one by name. Reading is
//! the same for all: a [`transcript::Transcript`] folds a source's records through the agent's
//! [`Parser`].

mod arguments;
mod claude;
mod codex;
mod json;
pub mod spool;
pub mod transcript;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use cotter_conversation::Recorder;
use serde::{Deserialize, Serialize};
use transcript::Segment;

pub static AGENTS: [&dyn Agent; 2] = [&claude::Claude, &codex::Codex];

pub trait Agent: Sync {
    /// Also the name of its command.
    fn name(&self) -> &'static str;

    /// Variables that it gives its commands, and that would make a new agent think it is nested.
    fn identity_variables(&self) -> &'static [&'static str];

    /// What it sets for its commands because nobody watches them, which is not true of a session.
    fn imposed_variables(&self) -> &'static [(&'static str, &'static str)];

    /// The variable that moves its folder, and the folder's usual name in the home.
    fn folder_setting(&self) -> (&'static str, &'static str);

    /// Adds what binds this launch to its conversation, or says why it has none.
    fn launch(&self, arguments: &[OsString], site: &Site<'_>) -> Result<Launch, Unbound>;

    /// The conversation that a running process is in, told without any hook.
    fn discover(&self, folder: &Path, process: &Process) -> Option<Binding>;

    /// The conversations in its folder whose ids start with `prefix`.
    fn find(&self, folder: &Path, prefix: &str) -> Vec<Binding>;

    /// If this record is one of its own: the id of the conversation, or "" where it names none.
    fn recognise(&self, record: &str) -> Option<String>;

    /// A parser at the start of a conversation, or of one thread inside it.
    fn parser(&self, thread: Option<&str>) -> Box<dyn Parser>;

    fn restore_parser(&self, saved: &str) -> serde_json::Result<Box<dyn Parser>>;

    /// The parts of earlier files that a transcript goes on from, oldest first.
    fn earlier_files(&self, _transcript: &Path) -> Vec<Segment> {
        Vec::new()
    }

    /// For an agent that keeps titles apart: the file, and the title that one of its records gives.
    fn title_file(&self, _transcript: &Path) -> Option<PathBuf> {
        None
    }

    fn title_in(&self, _record: &str, _id: &str) -> Option<String> {
        None
    }

    /// The conversation of the subagent that a call started. `worker` is its id, once recorded.
    fn find_worker(&self, parent: &Binding, call: &str, worker: Option<&str>) -> Option<Binding>;

    /// Where a subagent's transcript would appear.
    fn worker_folder(&self, transcript: &Path) -> PathBuf;
}

/// A fold over a conversation's records, with a small state that can be saved. It does no I/O.
pub trait Parser {
    fn record(&mut self, record: &str, out: &mut Recorder) -> Result<(), Unread>;
    fn save(&self) -> serde_json::Result<String>;
}

/// A record that is broken, or of a kind that is not known.
#[derive(Debug)]
pub struct Unread;

impl From<serde_json::Error> for Unread {
    fn from(_: serde_json::Error) -> Self {
        Self
    }
}

/// A conversation by its agent's own id. The file need not exist yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Binding {
    pub id: String,
    pub path: PathBuf,
    /// A subagent whose records lie among its parent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
}

impl Binding {
    pub fn new(id: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        Self { id: id.into(), path: path.into(), thread: None }
    }
}

/// Where an agent is about to be launched.
pub struct Site<'a> {
    pub cwd: &'a Path,
    /// The agent's own folder.
    pub folder: &'a Path,
    /// The shell command that a hook should run.
    pub hook: &'a str,
    /// Where [`Launch::settings`] will be written, for the user alone to read.
    pub settings_file: &'a Path,
}

#[derive(Debug)]
pub struct Launch {
    pub arguments: Vec<OsString>,
    /// The conversation, where it is known before the agent says so.
    pub binding: Option<Binding>,
    pub settings: Option<String>,
}

/// Why a command has no conversation. It still runs.
#[derive(Debug, thiserror::Error)]
pub enum Unbound {
    #[error("`{0}` starts no interactive conversation")]
    NotInteractive(String),
    #[error("`{0}` runs the conversation elsewhere")]
    Elsewhere(String),
}

/// A session's program and the processes just below it, parents first.
pub struct Process {
    pub pids: Vec<u32>,
    /// None of them started earlier.
    pub since: std::time::SystemTime,
    pub open_files: fn(u32) -> Vec<PathBuf>,
}

pub fn named(name: &str) -> Option<&'static dyn Agent> {
    AGENTS.into_iter().find(|agent| agent.name() == name)
}

/// The agent that a command runs.
pub fn run_by(command: &OsStr) -> Option<&'static dyn Agent> {
    named(Path::new(command).file_name()?.to_str()?)
}

/// An agent's folder, for a process with these variables and this working folder.
pub fn folder_of(
    agent: &dyn Agent,
    variable: impl Fn(&str) -> Option<OsString>,
    cwd: &Path,
) -> PathBuf {
    let (name, usual) = agent.folder_setting();
    let moved = variable(name).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    cwd.join(moved.unwrap_or_else(|| Path::new(&variable("HOME").unwrap_or_default()).join(usual)))
}

/// Each agent's folder, by this process's own variables.
pub fn own_folders() -> Vec<(&'static dyn Agent, PathBuf)> {
    let cwd = std::env::current_dir().unwrap_or_default();
    AGENTS
        .into_iter()
        .map(|agent| (agent, folder_of(agent, |name| std::env::var_os(name), &cwd)))
        .collect()
}

/// The entries of a folder; none if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The files in a folder and in `depth` levels below it.
fn files_below(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let below = |path: PathBuf| match path.extension() {
        None if depth > 0 => files_below(&path, depth - 1),
        _ => vec![path],
    };
    entries(folder).flat_map(below).collect()
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}
