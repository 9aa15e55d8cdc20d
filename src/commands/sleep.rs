//! `sleep` and `wake`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use cotter_api::{Client, Code, ListQuery, Problem, Session, Wake};
use cotter_conversation::status::Activity;
use cotter_session::{Description, Folder, Home, environment, programs};
use futures_util::future::join_all;

use super::manage::{Members, find_all, find_which};
use super::target::Target;
use crate::cli::{self, Which};
use crate::failure::say;
use crate::show::{self, Format};

pub async fn sleep(
    home: &Home,
    daemon: &Client,
    which: &Which,
    format: Format,
) -> Result<ExitCode> {
    let ids = find_which(home, daemon, which, Members::Running).await?;
    let results = join_all(ids.iter().map(async |id| Ok(daemon.sleep(id.as_str()).await?))).await;
    report(results, format)
}

/// One that fails does not keep the others from it.
fn report(results: Vec<Result<Session>>, format: Format) -> Result<ExitCode> {
    let count = results.len();
    let done: Vec<_> = results
        .into_iter()
        .filter_map(|result| result.map_err(|error| say(format_args!("{error:#}"))).ok())
        .collect();
    if format == Format::Json {
        show::json(&done)?;
    }
    Ok(if done.len() == count { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// With all that a session takes from this process.
pub fn request(rerun: bool) -> Result<Wake> {
    Ok(Wake {
        env: Some(std::env::vars_os().map(|(name, value)| (name.into(), value.into())).collect()),
        near: std::env::current_dir().ok().map(Into::into),
        cotter: Some(programs::own_path()?.into()),
        size: None,
        rerun,
    })
}

/// Where it was woken from here, the holder that is returned keeps its output back until it attaches or is dropped.
async fn rouse(
    home: &Home,
    daemon: &Client,
    folder: &Folder,
    request: Wake,
) -> Result<Option<cotter_session::Client>> {
    // As for a new session: one that is started from inside another would share its fate.
    let holder = match environment::enclosing_session() {
        Some(_) => daemon.wake(folder.id.as_str(), &request).await.map(|_| None)?,
        None => cotter_daemon::wake(home, folder.clone(), request)
            .await?
            .map(|launched| launched.client),
    };
    let description = folder.description()?;
    description.notes.iter().for_each(|note| say(format_args!("{}: {note}", description.name)));
    Ok(holder)
}

fn check_is_here(folder: &Folder) -> Result<()> {
    let Description { name, departure, .. } = folder.description()?;
    departure.map_or(Ok(()), |to| {
        bail!("session {name} has been moved to {}; `cotter ls` has its name there", to.host)
    })
}

pub async fn if_asleep(
    home: &Home,
    daemon: &Client,
    folder: &Folder,
    size: Option<cotter_wire::Size>,
) -> Result<Option<cotter_session::Client>> {
    check_is_here(folder)?;
    if !folder.is_asleep() {
        return Ok(None);
    }
    rouse(home, daemon, folder, Wake { size, ..request(false)? }).await
}

pub async fn wake(
    home: &Home,
    daemon: &Client,
    wake: cli::Wake,
    format: Format,
) -> Result<ExitCode> {
    let mut ids = find_all(home, &wake.sessions)?;
    if wake.all {
        let sessions = daemon.sessions(&ListQuery::default()).await?.into_iter();
        ids.extend(
            sessions
                .filter(|session| session.status.activity == Activity::Asleep)
                .map(|session| session.address()),
        );
    }
    let mut results = Vec::new();
    for id in &ids {
        let woken = match Target::find(home, id)? {
            Target::Here(folder) if folder.holder().is_some() => Ok(()),
            Target::Here(folder) if let Err(moved) = check_is_here(&folder) => Err(moved),
            Target::Here(folder) => {
                rouse(home, daemon, &folder, request(wake.rerun)?).await.map(drop)
            }
            // No variable of this machine's goes there.
            Target::Afar(_) => daemon
                .wake(id, &Wake { rerun: wake.rerun, ..Wake::default() })
                .await
                .map(|woken| woken.note.iter().for_each(say))
                .map_err(Into::into),
        };
        match woken {
            Err(error) if wake.all && needs_asking(&error) => say(error),
            Err(error) => results.push(Err(error)),
            Ok(()) => results.push(daemon.session(id.as_str()).await.map_err(Into::into)),
        }
    }
    report(results, format)
}

pub fn needs_asking(error: &anyhow::Error) -> bool {
    crate::failure::problem_in(error)
        .is_some_and(|Problem { error, .. }| *error == Code::NeedsRerun)
}
