//! Finds a worktree again after its repository has been moved or renamed.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::{WORKTREES, git, output};

/// Below a repository: the folders that it has been in, one a line.
const EARLIER: &str = ".cotter/moved-from";

/// Where `gone`, a folder in one of cotter's worktrees, now is. It is looked for in the repository
/// around `near`, and beside the old one. Git's own links are repaired.
pub fn find_moved(gone: &Path, near: &Path) -> Option<PathBuf> {
    let (old, rest) = gone.to_str()?.split_once(&format!("/{WORKTREES}/"))?;
    let name = rest.split('/').next()?;
    // A worktree of the same name in another repository is not it.
    let was_there = |top: &PathBuf| {
        let says = |file: PathBuf, words: String| {
            fs::read_to_string(file)
                .is_ok_and(|text| text.lines().any(|line| line.starts_with(&words)))
        };
        says(top.join(WORKTREES).join(name).join(".git"), format!("gitdir: {old}/.git/"))
            || says(top.join(EARLIER), format!("{old}/."))
    };
    let beside = Path::new(old)
        .parent()
        .and_then(|parent| fs::read_dir(parent).ok())
        .into_iter()
        .flatten()
        .flatten();
    let top = near
        .ancestors()
        .map(PathBuf::from)
        .chain(beside.map(|entry| entry.path()))
        .find(was_there)?;
    let found = Some(top.join(WORKTREES).join(rest)).filter(|found| found.is_dir())?;
    if !fs::read_to_string(top.join(EARLIER)).unwrap_or_default().contains(&format!("{old}/.\n")) {
        writeln!(
            fs::File::options().create(true).append(true).open(top.join(EARLIER)).ok()?,
            "{old}/."
        )
        .ok()?;
    }
    repair(&top);
    Some(found)
}

pub(crate) fn repair(top: &Path) {
    let own =
        fs::read_dir(top.join(WORKTREES)).into_iter().flatten().flatten().map(|entry| entry.path());
    let own: Vec<_> = own.filter(|path| path.join(".git").is_file()).collect();
    // In a copy of a repository the links still work, and belong to the original.
    let is_broken = |path: &&PathBuf| output(&mut git(path, &["rev-parse", "--git-dir"])).is_err();
    let broken: Vec<_> = own.iter().filter(is_broken).collect();
    if !broken.is_empty() {
        let _ = output(git(top, &["worktree", "repair"]).args(broken));
    }
}
