//! `worktree` and `diff`.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use cotter_api::{Changes, Client, ListQuery};
use cotter_git::{Comparison, Repository, whereabouts};
use cotter_session::Home;
use serde_json::json;

use super::target::Target;
use crate::cli::{Diff, Worktree};
use crate::failure::say;
use crate::show::table::{self, Cell};
use crate::show::{self, Format};

pub async fn run(home: &Home, daemon: &Client, command: Worktree, format: Format) -> Result<()> {
    let repository = Repository::around(&std::env::current_dir()?)?;
    let config = home.config()?;
    let (copied, _) = config.worktrees.of(&repository.top);
    let sessions = daemon.sessions(&ListQuery::default()).await?;
    let users = |folder: &Path| {
        let inside = sessions.iter().filter(|session| {
            session.host.is_none()
                && whereabouts(session.cwd.as_ref(), &repository.top).starts_with(folder)
        });
        inside.map(|session| session.name.as_str()).collect::<Vec<_>>()
    };
    if let Worktree::Rm { name, force } = command {
        let worktree = repository.find(&name)?;
        if let Some(user) = users(&worktree.path).first() {
            bail!(
                "session {user} works in that worktree; `cotter kill {}` ends it",
                show::quoted(user)
            );
        }
        return Ok(repository.remove(&worktree, copied, force)?);
    }
    let (mut all, mut rows) = (
        Vec::new(),
        vec![["NAME", "BRANCH", "UNCOMMITTED", "UNMERGED", "SESSIONS", "FOLDER"].map(Cell::from)],
    );
    for worktree in repository.worktrees()? {
        let ((files, commits), users) =
            (repository.unsaved(&worktree, copied)?, users(&worktree.path));
        let cotter_git::Worktree { name, path, branch } = worktree;
        let cells = [
            name.clone(),
            branch.clone().unwrap_or_default(),
            show::count(files as u64, "file"),
            show::count(commits as u64, "commit"),
            users.join(", "),
            table::folder(&path.to_string_lossy(), 60),
        ];
        rows.push(cells.each_ref().map(|text| text.as_str().into()));
        all.push(json!({"name": name, "path": path, "branch": branch, "uncommitted": files, "unmerged": commits, "sessions": users}));
    }
    match format {
        Format::Json => show::json(&all)?,
        Format::Text if all.is_empty() => {
            say("no worktrees; `cotter new --worktree NAME` makes one")
        }
        Format::Text => anstream::stdout().write_all(table::render(&rows).as_bytes())?,
    }
    Ok(())
}

fn print(changes: &Changes, diff: &Diff, format: Format) -> Result<()> {
    match format {
        Format::Json => return Ok(show::json(changes)?),
        Format::Text if !changes.is_repository => bail!("its folder is not in a git repository"),
        Format::Text if diff.stat => show::untrusted(&cotter_git::statistics(&changes.patch)?)?,
        Format::Text if io::stdout().is_terminal() => show::untrusted(&changes.patch)?,
        Format::Text => io::stdout().write_all(changes.patch.as_bytes())?,
    }
    ensure!(
        !changes.truncated,
        "that is only its first 4 MiB; `git diff` in that session shows all"
    );
    Ok(())
}

/// On this machine git shows it, with the user's own pager and colours.
pub fn diff(home: &Home, daemon: &Client, diff: &Diff, format: Format) -> Result<ExitCode> {
    let folder = match Target::find(home, &diff.session)? {
        Target::Here(folder) if format == Format::Text => folder,
        target => {
            return print(&super::block_on(daemon.changes(target.address()))?, diff, format)
                .map(|()| ExitCode::SUCCESS);
        }
    };
    let comparison = Comparison::of(&whereabouts(
        folder.description()?.cwd.as_ref(),
        &std::env::current_dir().unwrap_or_default(),
    ))?;
    io::stdout().flush()?;
    let status = comparison.for_terminal(if diff.stat { &["--stat"] } else { &[] }).status()?;
    // With no code, its reader has had enough.
    Ok(if status.code().is_none_or(|code| code == 0) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
