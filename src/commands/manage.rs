//! `kill`, `rm` and `rename`. Each works out its sessions first, so a typo changes nothing.

use anyhow::Result;
use cotter_api::{Client, Code, ListQuery, Problem, Session};
use cotter_conversation::status::Activity;
use cotter_session::{Home, Name};
use futures_util::future::join_all;
use serde_json::json;

use super::history::with_progress;
use super::target::{Target, address};
use crate::cli::{Kill, Which};
use crate::failure::{say, unless_missing};
use crate::show::{self, Format};

pub fn find_all(home: &Home, wanted: &[String]) -> Result<Vec<String>> {
    let mut ids =
        wanted.iter().map(|session| Ok(address(home, session)?)).collect::<Result<Vec<_>>>()?;
    ids.sort();
    ids.dedup();
    Ok(ids)
}

fn report(
    results: Vec<Result<Session, cotter_api::Error>>,
    format: Format,
) -> Result<Vec<Session>> {
    let sessions = results.into_iter().collect::<Result<Vec<_>, _>>()?;
    if format == Format::Json {
        show::json(&sessions)?;
    }
    Ok(sessions)
}

/// Which sessions of a group are meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Members {
    Running,
    RunningOrCrashed,
    All,
}

pub async fn find_which(
    home: &Home,
    daemon: &Client,
    which: &Which,
    meant: Members,
) -> Result<Vec<String>> {
    let mut ids = find_all(home, &which.sessions)?;
    if let Some(group) = &which.group {
        let members = daemon.sessions(&ListQuery { all: true, group: Some(group.clone()) }).await?;
        if members.is_empty() {
            return Err(Problem::new(
                Code::NotFound,
                format!("no session is in the group {group:?}; `cotter ls --all --json` shows each one's"),
            )
            .into());
        }
        const HUNG_UP: i32 = 129;
        const TERMINATED: i32 = 143;
        let has_successor = |member: &cotter_api::Session| {
            members.iter().any(|other| {
                other.label() == member.label() && other.created_at > member.created_at
            })
        };
        ids.extend(
            members
                .iter()
                .filter(|member| match meant {
                    _ if member.status.activity != Activity::Exited => true,
                    Members::Running => false,
                    Members::RunningOrCrashed => {
                        !has_successor(member)
                            && !matches!(member.exit_code, None | Some(0 | HUNG_UP | TERMINATED))
                    }
                    Members::All => true,
                })
                .map(|member| member.address()),
        );
    }
    Ok(ids)
}

pub async fn kill(home: &Home, daemon: &Client, kill: Kill, format: Format) -> Result<()> {
    let mut ids = find_which(home, daemon, &kill.which, Members::Running).await?;
    let request = cotter_api::Kill { signal: kill.signal };
    // Ending the session that this command runs in ends the command, so that comes last.
    let own = ids
        .extract_if(.., |id| {
            cotter_session::environment::enclosing_session().is_some_and(|own| own.as_str() == id)
        })
        .next();
    let mut results = join_all(ids.iter().map(|id| daemon.kill(id.as_str(), &request))).await;
    if let Some(own) = own {
        results.push(daemon.kill(own.as_str(), &request).await);
    }
    for survivor in report(results, format)?
        .iter()
        .filter(|session| session.status.activity != Activity::Exited)
    {
        say(format_args!("session {} got the signal, and is still running", survivor.label()));
    }
    Ok(())
}

pub async fn remove(
    home: &Home,
    daemon: &Client,
    sessions: &[String],
    format: Format,
) -> Result<()> {
    let ids = find_all(home, sessions)?;
    report(join_all(ids.iter().map(|id| daemon.remove(id.as_str()))).await, format).map(drop)
}

pub async fn rename(
    home: &Home,
    daemon: &Client,
    session: &str,
    name: Name,
    format: Format,
) -> Result<()> {
    let as_session = match Target::find(home, session) {
        Err(cotter_session::Error::NotFound(_)) => None,
        found => unless_missing(daemon.rename(found?.address(), name.clone()).await)?,
    };
    let renamed = match as_session {
        Some(session) => json!(session),
        None => json!(with_progress(daemon, daemon.name_conversation(session, name)).await?),
    };
    if format == Format::Json {
        show::json(&renamed)?;
    }
    Ok(())
}
