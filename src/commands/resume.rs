use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use cotter_api::{Client, Code, Filter, HistoryQuery, Problem, Summary};
use cotter_daemon::resume::{Plan, plan, session_name};
use cotter_hosts::on_host;
use cotter_session::Home;
use dialoguer::FuzzySelect;

use super::attach::{self, require_terminal};
use super::history::{here, with_progress};
use super::target::Target;
use super::{block_on, new};
use crate::cli::{Attach, New, Resume};
use crate::failure::say;
use crate::show::{self, Format};

async fn list(daemon: &Client, folder: Option<String>) -> Result<Vec<Summary>> {
    let (filter, query) = (Filter { folder, ..Filter::default() }, HistoryQuery::default());
    let listed =
        with_progress(daemon, daemon.history(&filter, &Default::default(), &query)).await?;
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
    let around = list(daemon, Some(here.clone())).await?;
    let why = match around.len() {
        0 => format!("no conversation took place in {here}"),
        _ => format!("the conversations of {here} are all in its worktrees or subfolders"),
    };
    let none = Problem::new(
        Code::NotFound,
        format!("none here: {why}; `cotter resume --pick` offers all"),
    );
    Ok(around.into_iter().find(is_here).ok_or(none)?)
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
                if problem.error == Code::NotFound && Target::find(home, wanted).is_ok() =>
            {
                let session = daemon.session(wanted).await?;
                daemon
                    .conversation(&on_host(
                        session.host.as_deref(),
                        &session.conversation.ok_or(problem)?,
                    ))
                    .await?
            }
            found => found?,
        },
    };
    Ok(match &chosen.parent {
        Some(parent) => daemon.conversation(&on_host(chosen.host.as_deref(), parent)).await?,
        // It may have been moved to a host.
        None if resume.conversation.is_none() || resume.pick => {
            daemon.conversation(&chosen.id).await?
        }
        None => chosen,
    })
}

pub fn run(home: &Home, daemon: &Client, resume: Resume, format: Format) -> Result<ExitCode> {
    let (summary, config) = (block_on(choose(home, daemon, &resume))?, home.config()?);
    let name = session_name(&summary)?;
    let plan = || {
        plan(&summary, block_on(daemon.session(name.as_str())).ok(), resume.cwd.clone(), &config)
    };
    let planned = match &summary.host {
        None => plan()?,
        Some(host) if resume.cwd.is_some() || !resume.options.is_empty() => bail!(
            "on a host it is resumed as it was; `cotter new --host {host}` takes any folder and options"
        ),
        Some(host) => {
            Plan::Join(block_on(daemon.resume(&on_host(Some(host), &summary.id)))?.address())
        }
    };
    let session = match planned {
        Plan::Join(session) => session,
        Plan::Start { name, cwd, mut command } => {
            command.extend(resume.options.iter().cloned());
            let new =
                New { detached: resume.detached, name, cwd: Some(cwd), command, ..New::default() };
            let error = match new::run(home, daemon, new, format) {
                Err(error) => error,
                done => return done,
            };
            // Another command may have been quicker.
            let Ok(Plan::Join(winner)) = plan() else { return Err(error) };
            winner
        }
    };
    if !resume.detached {
        return attach::run(home, daemon, Attach { session: Some(session), read_only: false });
    }
    if let Target::Here(folder) = Target::find(home, &session)? {
        drop(block_on(super::sleep::if_asleep(home, daemon, &folder, None))?);
    }
    match format {
        Format::Json => show::json(&block_on(daemon.session(&session))?)?,
        Format::Text => writeln!(std::io::stdout(), "{session}")?,
    }
    Ok(ExitCode::SUCCESS)
}
