//! Worktrees, and what has changed in a folder. All of it is done by the user's own `git`.

mod changes;
pub mod luggage;
mod moved;
mod worktree;

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use changes::{Comparison, statistics};
pub use luggage::Luggage;
pub use moved::{find_moved, whereabouts};
pub use worktree::{Preparation, Repository, Worktree};

/// Below a repository's main folder, so that they move with it and share the agents' trust in it.
pub const WORKTREES: &str = ".cotter/worktrees";

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not in a git repository")]
    NoRepository(String),
    #[error("this repository has no worktree {0:?}; `cotter worktree ls` lists them")]
    NoWorktree(String),
    /// The message names the cause and what to do.
    #[error("{0}")]
    Refused(String),
    #[error("git says: {0}")]
    Git(String),
    #[error("cannot run git: {0}")]
    Unavailable(std::io::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    // The caller may have been started by one of git's hooks.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    command
        .args([
            "--no-optional-locks",
            "-c",
            "core.quotePath=false",
            "-c",
            "core.splitIndex=false",
            "-C",
        ])
        .arg(folder);
    command.args(arguments).stdin(Stdio::null());
    command
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.env("LANGUAGE", "en").output().map_err(Error::Unavailable)?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(Error::Git(text(&output.stderr)))
    }
}

fn ask(folder: &Path, arguments: &[&str]) -> Result<String> {
    output(&mut git(folder, arguments)).map_err(|error| match error {
        Error::Git(complaint) if complaint.contains("not a git repository (") => {
            Error::NoRepository(folder.display().to_string())
        }
        other => other,
    })
}

/// The key in git's config of the branch that a worktree's was made from.
fn base_key(branch: &str) -> String {
    format!("branch.{branch}.cotterBase")
}

/// Returns the copy, with which git can be run and leave the user's own as it is.
fn copy_index(folder: &Path, scratch: &Path) -> Result<PathBuf> {
    let (index, copy) =
        (folder.join(ask(folder, &["rev-parse", "--git-path", "index"])?), scratch.join("index"));
    if std::fs::copy(&index, &copy).is_ok() {
        // Its time is what git tells a fresh edit by.
        File::open(&copy)?.set_modified(index.metadata()?.modified()?)?;
    }
    Ok(copy)
}

fn input(lines: impl IntoIterator<Item = String>) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    lines.into_iter().try_for_each(|line| writeln!(file, "{line}"))?;
    file.rewind()?;
    Ok(file)
}
