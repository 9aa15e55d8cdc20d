//! Which repository and worktree a folder is in, told from git's own files.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkout {
    /// The repository's main folder or, outside one, the folder itself.
    pub project: String,
    pub worktree: Option<String>,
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
        let at = |top: &Path| match fs::read_to_string(top.join(".git")) {
            Ok(link) => {
                let store = top.join(link.trim().strip_prefix("gitdir: ")?);
                linked(&store.canonicalize().unwrap_or(store).to_string_lossy(), "/.git/worktrees/")
            }
            Err(_) => top.join(".git/HEAD").exists().then(|| Self::plain(&top.to_string_lossy())),
        };
        // A home folder under git holds its dotfiles, not the projects below it.
        let tops = Path::new(cwd)
            .ancestors()
            .take_while(|&top| std::env::home_dir().as_deref() != Some(top));
        // Claude Code removes its worktrees when it is done with them.
        linked(cwd, "/.claude/worktrees/")
            .or_else(|| tops.into_iter().find_map(at))
            .unwrap_or_else(|| Self::plain(cwd))
    }

    fn plain(project: &str) -> Self {
        Self { project: project.to_owned(), worktree: None }
    }
}
