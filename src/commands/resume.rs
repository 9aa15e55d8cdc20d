use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use cotter_api::{Client, Code, Filter, HistoryQuery, Problem, Summary};
use cotter_session::{Home, Name};
use dialoguer::FuzzySelect;

use super::attach::{self, require_terminal};
use super::history::{here, with_progress};
use super::{block_on, new};
use crate::cli::{Attach, New, Resume};
use crate::failure::say;
use crate::show::{self, Format};

async fn list(daemon: &Client, folder: Option<String>) -> Result<Vec<Summary>> {
    let (filter, query) = (Filter { folder, ..Filter::default() }, HistoryQuery::default());
    let listed = with_progress(daemon, daemon.history(&filter, &query)).await?;
    listed.notes.iter().for_each(say);
    Ok(listed.found)
}

async fn latest_here(daemon: &Client) -> Result<Summary> {
    let here = here()?;
    let is_here = |summary: &Summary| {
        summary
            .cwd
            .as_ref()
            .is_some_and(|cwd| Path::new(cwd).canonicalize().is_ok_and(|cwd| cwd == here))
    };
    let none = || {
        Problem::new(
            Code::NotFound,
            format!(
                "none here: no conversation took place in {here}; `cotter resume --pick` offers all"
            ),
        )
    };
    Ok(list(daemon, Some(here.clone())).await?.into_iter().find(is_here).ok_or_else(none)?)
}

async fn pick(daemon: &Client, typed: &str) -> Result<Summary> {
    require_terminal("name a conversation from `cotter history`")?;
    let mut all = list(daemon, None).await?;
    if all.is_empty() {
        return Err(Problem::new(Code::NotFound, "there are no conversations to resume").into());
    }
    let picker = FuzzySelect::new()
        .with_prompt("Resume")
        .with_initial_text(typed)
        .default(0)
        .max_length(15)
        .report(false);
    let picked = picker.items(all.iter().map(show::history::choice)).interact_opt();
    // It hides the cursor, and Ctrl-C leaves it so.
    dialoguer::console::Term::stderr().show_cursor()?;
    Ok(all.swap_remove(picked.ok().flatten().context("nothing was picked")?))
}

async fn choose(home: &Home, daemon: &Client, resume: &Resume) -> Result<Summary> {
    let chosen = match (resume.conversation.as_deref(), resume.pick) {
        (typed, true) => pick(daemon, typed.unwrap_or_default()).await?,
        (None, _) => latest_here(daemon).await?,
        (Some(wanted), _) => match with_progress(daemon, daemon.conversation(wanted)).await {
            Err(cotter_api::Error::Problem(problem))
                if problem.error == Code::NotFound && home.find(wanted).is_ok() =>
            {
                daemon
                    .conversation(&daemon.session(wanted).await?.conversation.ok_or(problem)?)
                    .await?
            }
            found => found?,
        },
    };
    Ok(match &chosen.parent {
        Some(parent) => daemon.conversation(parent).await?,
        None => chosen,
    })
}

pub fn run(home: &Home, daemon: &Client, resume: Resume, format: Format) -> Result<ExitCode> {
    let Summary { id, agent, cwd, running, session, .. } = block_on(choose(home, daemon, &resume))?;
    // Always the same, so that of two commands at once only one starts it.
    let tail = &id[id.floor_char_boundary(id.len().saturating_sub(6))..];
    let name: Name =
        format!("{agent}-{}", tail.replace(|sign: char| !sign.is_alphanumeric(), "")).parse()?;
    let join = |session: String| {
        if !resume.detached {
            return attach::run(home, daemon, Attach { session: Some(session), read_only: false });
        }
        match format {
            Format::Json => show::json(&block_on(daemon.session(&session))?)?,
            Format::Text => writeln!(std::io::stdout(), "{session}")?,
        }
        Ok(ExitCode::SUCCESS)
    };
    // One that was started for it, and has not yet said which conversation it is in.
    let starting = || {
        let found = block_on(daemon.session(name.as_str())).ok()?;
        let is_live = home.folder(found.id.clone()).holder().is_some();
        Some(found).filter(|_| is_live)
    };
    let namesake = starting();
    let is_for_it = |found: &&cotter_api::Session| {
        found.argv.contains(&id) && found.conversation.as_ref().is_none_or(|own| *own == id)
    };
    if let Some(session) =
        session.or(namesake.as_ref().filter(is_for_it).map(|found| found.id.to_string()))
    {
        return join(session);
    }
    if running {
        bail!(
            "conversation {id} is open in a {agent} outside cotter, and resuming it here would fork it; quit that first"
        );
    }
    if id.starts_with('-') {
        bail!("{agent} would take the id {id:?} for an option, so it cannot be resumed");
    }

    let cwd = resume.cwd.clone().or(cwd.map(PathBuf::from));
    let cwd = cwd.with_context(|| {
        format!("conversation {id} does not say which folder it took place in; give one with --cwd")
    })?;
    if !cwd.is_dir() {
        bail!(
            "the folder {} is not there; --cwd resumes the conversation in another",
            cwd.display()
        );
    }
    let own = home.config()?.agents.remove(&agent).filter(|profile| !profile.resume.is_empty());
    let profile = own
        .or_else(|| cotter_agents::named(&agent).map(cotter_agents::profile))
        .unwrap_or_default();
    let command = profile.resume.iter().map(|word| OsString::from(word.replace("{id}", &id)));
    let new = New {
        detached: resume.detached,
        name: namesake.is_none().then(|| name.clone()),
        cwd: Some(cwd),
        command: command.chain(resume.options.iter().cloned()).collect(),
        ..New::default()
    };
    new::run(home, daemon, new, format).or_else(|error| {
        match starting().filter(|found| is_for_it(&found)) {
            Some(winner) if namesake.is_none() => join(winner.id.to_string()),
            _ => Err(error),
        }
    })
}
