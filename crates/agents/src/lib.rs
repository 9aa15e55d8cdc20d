//! The coding agents: how each is launched, bound to its conversation, and read.
//!
//! An agent is a folder here and a line in [`AGENTS`]. No other code knows one by name. Reading is
//! the same for all: a [`transcript::Transcript`] folds a source's records through the agent's
//! [`Parser`].

pub mod again;
mod agent;
mod antigravity;
mod arguments;
pub mod builtin;
pub mod checkout;
mod claude;
mod codex;
mod gemini;
pub mod hooks;
mod json;
mod opencode;
mod pi;
mod qoder;
pub mod reply;
pub mod spool;
pub mod survey;
pub mod transcript;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

pub use agent::{
    Agent, Binding, Command, Launch, Moved, Parser, Process, Setting, Shown, Site, Unbound, Unread,
};
pub use arguments::program_words;
use cotter_signs::Profile;
pub use json::{WrittenTodo, readable};

/// Where one's records could pass for another's, the more particular comes first.
pub static AGENTS: [&dyn Agent; 8] = [
    &builtin::Builtin,
    &qoder::Qoder,
    &pi::Pi,
    &gemini::Gemini,
    &claude::Claude,
    &codex::Codex,
    &opencode::OpenCode,
    &antigravity::Antigravity,
];

pub fn named(name: &str) -> Option<&'static dyn Agent> {
    AGENTS.into_iter().find(|agent| agent.name() == name)
}

/// Their names, in order.
pub fn names() -> Vec<&'static str> {
    let mut names = AGENTS.map(Agent::name).to_vec();
    names.sort_unstable();
    names
}

/// The agent that a command line runs, itself or through a wrapper, and the arguments that it gets.
pub fn run_by(words: &[OsString]) -> Option<(&'static dyn Agent, &[OsString])> {
    let (program, arguments) = program_words(words)?;
    let agent = AGENTS.into_iter().find(|agent| agent.command().is_named_by(program))?;
    let verb = agent.verb().map(OsString::from);
    Some((agent, arguments.strip_prefix(verb.as_slice())?))
}

/// Keeps a command from passing for one that an agent has run.
pub fn remove_identities(command: &mut std::process::Command) {
    let names = AGENTS.iter().flat_map(|agent| agent.identity_variables());
    names.for_each(|name| _ = command.env_remove(name));
}

/// Parsed when it is first needed.
pub fn profile(agent: &dyn Agent) -> Arc<Profile> {
    static PARSED: LazyLock<HashMap<&str, OnceLock<Arc<Profile>>>> =
        LazyLock::new(|| AGENTS.iter().map(|agent| (agent.name(), OnceLock::new())).collect());
    let parse = || toml::from_str(agent.profile()).expect("a test reads every built-in profile");
    PARSED[agent.name()].get_or_init(|| Arc::new(parse())).clone()
}

/// The entries of a folder; none if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The files in a folder and in `depth` levels below it.
fn files_below(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(folder).min_depth(1).max_depth(depth + 1).follow_links(true);
    let files = walk.into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
    files.map(walkdir::DirEntry::into_path).collect()
}

const REWOUND: &str = "The conversation goes on from an earlier point.";

fn modified(path: &Path) -> Option<std::time::SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}
