use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Cancel;

/// Where files lie and commands run. Each path is absolute.
pub trait Environment: Send + Sync {
    /// With no link in it.
    fn cwd(&self) -> &Path;

    fn home(&self) -> Option<PathBuf>;

    /// A link that leads nowhere does.
    fn exists(&self, path: &Path) -> bool;

    /// None if it cannot be read.
    fn names_in(&self, folder: &Path) -> Vec<String>;

    /// Past all links, though its end need not exist.
    fn real_path(&self, path: &Path) -> io::Result<PathBuf>;

    /// Refuses whatever is not a regular file, without waiting on it.
    fn open(&self, path: &Path) -> io::Result<Opened>;

    /// Puts these parts in place of a file's content at once. It makes folders, and keeps the mode.
    fn replace(&self, real_path: &Path, parts: &[&[u8]]) -> io::Result<()>;

    /// Keeps other changes to a file waiting, until what it returns is dropped.
    fn await_turn(&self, real_path: &Path, cancel: &Cancel) -> io::Result<Box<dyn Send>>;

    /// A new file that only the user can read.
    fn create_spill(&self) -> io::Result<(PathBuf, Box<dyn Write>)>;

    /// `output` gets both streams in their order, and nothing now and then while they are silent.
    fn run(
        &self,
        execution: &Execution,
        cancel: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> io::Result<Ending>;
}

pub struct Opened {
    pub reader: Box<dyn Read>,
    pub length: u64,
}

#[derive(Clone, Debug)]
pub struct Execution {
    /// For `bash -c`.
    pub command: String,
    pub cwd: PathBuf,
    /// `None` removes one that would be inherited.
    pub variables: BTreeMap<OsString, Option<OsString>>,
    /// Without this, the command has those variables and no others.
    pub inherits: bool,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Ending {
    /// 128 + N after signal N.
    Exited(i32),
    TimedOut,
    Cancelled,
}
