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
        let noted = fs::read_to_string(top.join(EARLIER)).unwrap_or_default();
        noted.lines().any(|line| line == old)
            || linked_top(&top.join(WORKTREES).join(name)).is_some_and(|linked| linked == old)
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
    repair(&top);
    Some(top.join(WORKTREES).join(rest)).filter(|found| found.is_dir())
}

/// Where a folder is, or now is.
pub fn whereabouts(folder: &Path, near: &Path) -> PathBuf {
    (!folder.is_dir())
        .then(|| find_moved(folder, near))
        .flatten()
        .unwrap_or_else(|| folder.to_owned())
}

/// The repository that a worktree's link to git names.
fn linked_top(worktree: &Path) -> Option<String> {
    Some(
        fs::read_to_string(worktree.join(".git"))
            .ok()?
            .strip_prefix("gitdir: ")?
            .rsplit_once("/.git/")?
            .0
            .to_owned(),
    )
}

pub(crate) fn repair(top: &Path) {
    let own =
        fs::read_dir(top.join(WORKTREES)).into_iter().flatten().flatten().map(|entry| entry.path());
    let own: Vec<_> = own.filter(|path| path.join(".git").is_file()).collect();
    // In a copy of a repository the links still work, and belong to the original.
    let is_broken = |path: &&PathBuf| output(&mut git(path, &["rev-parse", "--git-dir"])).is_err();
    let broken: Vec<_> = own.iter().filter(is_broken).collect();
    let earlier: String = broken.iter().filter_map(|path| Some(linked_top(path)? + "\n")).collect();
    let note = |mut file: fs::File| file.write_all(earlier.as_bytes());
    // Noted first, since mending the links forgets it.
    if !broken.is_empty()
        && fs::File::options()
            .create(true)
            .append(true)
            .open(top.join(EARLIER))
            .and_then(note)
            .is_ok()
    {
        let _ = output(git(top, &["worktree", "repair"]).args(broken));
    }
}
