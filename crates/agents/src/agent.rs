//! What cotter needs to know of an agent.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cotter_conversation::Recorder;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::hooks::{GlobalHook, Payload};
use crate::spool::Signal;
use crate::survey::Survey;
use crate::transcript::{FileChain, Source};

pub trait Agent: Sync {
    fn name(&self) -> &'static str;

    fn command(&self) -> &'static Command;

    /// The subcommand that starts it, where its program is other things too.
    fn verb(&self) -> Option<&'static str> {
        None
    }

    /// How it looks and is typed to, as TOML.
    fn profile(&self) -> &'static str;

    /// The words that people start it with.
    fn usual_command(&self) -> Vec<&'static str> {
        [self.command().usual_name()].into_iter().chain(self.verb()).collect()
    }

    /// Variables that it gives its commands, and that would make a new agent think it is nested.
    fn identity_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// What it sets for its commands because nobody watches them, which is not true of a session.
    fn imposed_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Where it keeps conversations. The first is where new ones go.
    fn folders(&self, setting: &Setting) -> Vec<PathBuf>;

    /// Adds what binds this launch to its conversation.
    fn launch(&self, arguments: &[OsString], _site: &Site<'_>) -> Launch {
        Launch::of(arguments.to_vec())
    }

    /// A variable for every session, which binds this agent should it be started there by hand.
    /// Files that it names are kept in `support`.
    fn lookout(&self, _setting: &Setting, _support: &Path) -> Option<(&'static str, OsString)> {
        None
    }

    /// The hook that `hooks install` adds to its settings.
    fn global_hook(&self, _setting: &Setting) -> Option<GlobalHook> {
        None
    }

    /// What a run of its hook says.
    fn signals(&self, _payload: &Payload) -> Vec<Signal> {
        Vec::new()
    }

    /// The conversation that a running process is in, told without any hook.
    fn discover(&self, _folder: &Path, _process: &Process) -> Option<Binding> {
        None
    }

    /// Whether it works in the folder that this life's last turn has recorded, where it can change that.
    fn works_in(&self, _recorded: &Path, _pid: u32) -> bool {
        false
    }

    /// Where it has gone from this conversation, for an agent that says so only with its next prompt.
    fn moved(&self, _from: &Binding, _shown: &Shown) -> Option<Moved> {
        None
    }

    /// The conversations in one of its folders whose ids start with `prefix`.
    fn find(&self, folder: &Path, prefix: &str) -> Vec<Binding>;

    /// Lists all that one of its folders holds, subagents' conversations too.
    fn survey(&self, folder: &Path, survey: &mut Survey);

    /// How long a stretch of a subscription's allowance is, from the hour of its first request.
    fn allowance_hours(&self) -> Option<u8> {
        None
    }

    /// Where a conversation took place, for an agent whose records do not say.
    fn working_folder(&self, _binding: &Binding) -> Option<String> {
        None
    }

    /// The conversation in a file that is its own by something other than its records.
    fn claim(&self, _file: &Path) -> Option<Binding> {
        None
    }

    /// If this record is one of its own: the id of the conversation, or "" where it names none.
    fn recognise(&self, _record: &str) -> Option<String> {
        None
    }

    fn source(&self, binding: &Binding) -> Box<dyn Source> {
        Box::new(FileChain::single(binding.path.clone()))
    }

    /// A parser at the start of a conversation, or in a state that it saved.
    fn parser(&self, binding: &Binding, saved: Option<&str>) -> Option<Box<dyn Parser>>;

    /// For an agent that keeps titles apart: the file, and the id and title in one of its records.
    fn title_file(&self, _transcript: &Path) -> Option<PathBuf> {
        None
    }

    fn title_in(&self, _record: &str) -> Option<(String, String)> {
        None
    }

    /// The conversation of the subagent that a call started. `worker` is its id, once recorded.
    fn find_worker(
        &self,
        _parent: &Binding,
        _call: &str,
        _worker: Option<&str>,
    ) -> Option<Binding> {
        None
    }

    /// Every file of a conversation in one of its folders, the transcript first. None if it cannot be moved.
    fn belongings(&self, _folder: &Path, _binding: &Binding) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Where a transcript goes that is to go on in `cwd`. It lay at `before`, below such a folder.
    fn berth(&self, folder: &Path, before: &Path, _cwd: &Path) -> PathBuf {
        folder.join(before)
    }

    /// Whether it resumes in the `cwd` of its transcript's first line, wherever it is started.
    fn header_has_folder(&self) -> bool {
        false
    }

    /// Where a subagent's transcript would appear.
    fn worker_folder(&self, transcript: &Path) -> PathBuf {
        transcript.with_file_name("")
    }
}

/// A fold over a conversation's records, with a small state that can be saved. It does no I/O.
pub trait Parser: Save {
    fn record(&mut self, record: &str, out: &mut Recorder) -> Result<(), Unread>;

    /// Whether a record's opening shows that it holds no message, request or fact. Most bytes do not.
    fn is_bulk(&self, _record: &[u8]) -> bool {
        false
    }

    /// The time of a record that ends a turn unless another follows at once and says otherwise.
    fn is_undecided(&self, _record: &str) -> Option<Timestamp> {
        None
    }

    /// Is shown what follows such a record before it is given the record, until it has seen enough.
    fn look_ahead(&mut self, _record: &str, _later: &str) -> bool {
        true
    }
}

pub trait Save {
    fn save(&self) -> serde_json::Result<String>;
}

impl<T: Serialize> Save for T {
    fn save(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }
}

/// For [`Agent::parser`].
pub(crate) fn restore_or<P: Parser + DeserializeOwned + 'static>(
    saved: Option<&str>,
    fresh: P,
) -> Option<Box<dyn Parser>> {
    Some(Box::new(saved.map_or(Ok(fresh), serde_json::from_str).ok()?))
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

/// An agent's command line. Each field is a list of words, with spaces between.
pub struct Command {
    /// What its program is called, the usual name first.
    pub names: &'static str,
    /// Its npm package.
    pub package: &'static str,
    /// Subcommands and options that start no interactive conversation.
    pub subcommands: &'static str,
    pub one_shot: &'static str,
    /// Options that run the conversation in another process or on another machine.
    pub elsewhere: &'static str,
    /// Options with a value that may come before a subcommand. With none, that must come first.
    pub valued: &'static str,
    pub options: crate::again::Options,
}

/// The variables and working folder of a process.
pub struct Setting {
    pub variables: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
}

impl Setting {
    pub fn own() -> Self {
        Self {
            variables: std::env::vars_os().collect(),
            cwd: std::env::current_dir().unwrap_or_default(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&OsString> {
        self.variables
            .iter()
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value)
    }

    pub(crate) fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| self.cwd.join(path), |rest| self.in_home(rest))
    }

    pub(crate) fn path(&self, variable: &str) -> Option<PathBuf> {
        Some(self.expand(self.get(variable)?.as_ref()))
    }

    pub(crate) fn in_home(&self, path: impl AsRef<Path>) -> PathBuf {
        self.cwd.join(self.get("HOME").cloned().unwrap_or_default()).join(path)
    }

    /// The folder that a variable names, or else the usual one in the home.
    pub(crate) fn folder(&self, variable: &str, usual: &str) -> PathBuf {
        self.path(variable).unwrap_or_else(|| self.in_home(usual))
    }

    /// Each agent with each of its folders.
    pub fn all_folders(&self) -> Vec<(&'static dyn Agent, PathBuf)> {
        let of = |agent: &'static dyn Agent| {
            agent.folders(self).into_iter().map(move |folder| (agent, folder))
        };
        crate::AGENTS.into_iter().flat_map(of).collect()
    }
}

/// Where an agent is about to be launched.
pub struct Site<'a> {
    pub cwd: &'a Path,
    /// The first of [`Agent::folders`].
    pub folder: &'a Path,
    /// Where [`Launch::settings`] will be written, for the user alone to read.
    pub settings_file: &'a Path,
}

#[derive(Debug)]
pub struct Launch {
    pub arguments: Vec<OsString>,
    /// The conversation, where it is known before the agent says so.
    pub conversation: Option<Signal>,
    pub settings: Option<String>,
}

impl Launch {
    pub(crate) fn of(arguments: Vec<OsString>) -> Self {
        Self { arguments, conversation: None, settings: None }
    }
}

/// Why a command has no conversation. It still runs.
#[derive(Debug, thiserror::Error)]
pub enum Unbound {
    #[error("`{0}` starts no interactive conversation")]
    NotInteractive(String),
    #[error("`{0}` runs the conversation elsewhere")]
    Elsewhere(String),
}

pub enum Moved {
    /// To a conversation in which nothing has been said.
    ToBlank,
    To(Binding),
    /// It shows that it is in the same one. Merely showing no other is no proof: it may be quitting.
    Back,
}

/// What an idle agent tells its terminal.
pub struct Shown {
    pub pid: u32,
    pub title: String,
    /// The command that would resume it, if it has said.
    pub resume: Option<Vec<String>>,
    /// The title of the conversation that it was last known to be in.
    pub topic: Option<String>,
}

/// A running agent.
pub struct Process {
    /// It and the processes just below it, parents first.
    pub pids: Vec<u32>,
    /// None of them started earlier.
    pub since: SystemTime,
    /// The command that it has told its terminal would resume it.
    pub resume: Vec<OsString>,
}
