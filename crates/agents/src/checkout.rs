//! Which repository and worktree a folder is in, told from git's own files.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkout {
    /// The repository's main folder or, outside one, the folder itself.
    pub project: String,
    pub worktree: Option<String>,
}

/// `None` outside a repository, and where no branch is checked out.
pub fn branch_at(cwd: &Path) -> Option<String> {
    let top = cwd.ancestors().find(|top| top.join(".git").exists())?;
    let head =
        fs::read_to_string(linked_store(top).unwrap_or(top.join(".git")).join("HEAD")).ok()?;
    head.trim().strip_prefix("ref: refs/heads/").map(Into::into)
}

/// In a worktree or a submodule, `.git` is a file that names the real one.
fn linked_store(top: &Path) -> Option<PathBuf> {
    Some(top.join(fs::read_to_string(top.join(".git")).ok()?.trim().strip_prefix("gitdir: ")?))
}

impl Checkout {
    pub fn around(cwd: &str) -> Self {
        let linked = |link: &str, marker| {
            let (project, rest) = link.split_once(marker)?;
            Some(Self {
                project: project.to_owned(),
                worktree: rest.split('/').next().map(Into::into),
            })
        };
        let at = |top: &Path| match linked_store(top) {
            Some(store) => {
                linked(&store.canonicalize().unwrap_or(store).to_string_lossy(), "/.git/worktrees/")
            }
            None => top.join(".git/HEAD").exists().then(|| Self::plain(&top.to_string_lossy())),
        };
        // A home folder under git holds its dotfiles, not the projects below it.
        let tops = Path::new(cwd)
            .ancestors()
            .take_while(|&top| std::env::home_dir().as_deref() != Some(top));
        // These are told by their paths, so also once they are removed.
        ["/.cotter/worktrees/", "/.claude/worktrees/"]
            .into_iter()
            .find_map(|marker| linked(cwd, marker))
            .or_else(|| tops.into_iter().find_map(at))
            .unwrap_or_else(|| Self::plain(cwd))
    }

    fn plain(project: &str) -> Self {
        Self { project: project.to_owned(), worktree: None }
    }
}
