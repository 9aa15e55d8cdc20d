use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use cotter_api::{Client, Goal, ListQuery, Session, Stage, Verdict, WaitQuery, Waited};
use cotter_conversation::status::Activity;
use cotter_session::Home;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::SignedDuration;

use super::manage::{self, Members};
use super::send;
use crate::cli::{self, Wait};
use crate::failure::{self, Usage, say};
use crate::show::{self, Format};

pub async fn time_up(timeout: Option<SignedDuration>) {
    match timeout {
        Some(span) => tokio::time::sleep(span.unsigned_abs()).await,
        None => std::future::pending().await,
    }
}

/// For when the time has run out. `None` if that finds a host lost.
pub async fn last_look<T>(
    daemon: &Client,
    look: impl Future<Output = Result<T, cotter_api::Error>>,
) -> Result<Option<T>> {
    const PATIENCE: Duration = Duration::from_secs(5);
    daemon.outlast_cuts(None);
    match tokio::time::timeout(PATIENCE, look).await.ok().transpose() {
        Err(cotter_api::Error::Problem(problem)) if problem.is_of_the_link() => Ok(None),
        seen => Ok(seen?),
    }
}

pub async fn wait_on(
    daemon: &Client,
    session: &str,
    query: &WaitQuery,
    timeout: Option<SignedDuration>,
) -> Result<Waited> {
    let settled = async {
        loop {
            match daemon.wait(session, query).await {
                Ok(waited) if waited.verdict == Verdict::Pending => {}
                settled => return settled,
            }
        }
    };
    tokio::select! {
        waited = settled => return Ok(waited?),
        () = time_up(timeout) => {}
    }
    // However short the time, what already holds counts.
    let now = WaitQuery { wait: cotter_api::Wait::None, ..query.clone() };
    let Some(last) = last_look(daemon, daemon.wait(session, &now)).await? else {
        let is_it = |seen: &Session| {
            [seen.address(), seen.label(), seen.id.to_string()].iter().any(|name| name == session)
        };
        let seen =
            daemon.sessions(&ListQuery { all: true, group: None }).await?.into_iter().find(is_it);
        return Ok(Waited {
            verdict: Verdict::TimedOut,
            matched: None,
            session: seen.context("the time ran out, and its host does not answer")?,
        });
    };
    Ok(Waited {
        verdict: if last.verdict == Verdict::Pending { Verdict::TimedOut } else { last.verdict },
        ..last
    })
}

pub async fn run(home: &Home, daemon: &Client, wait: Wait, format: Format) -> Result<ExitCode> {
    let meant =
        if wait.goal == Some(cli::Goal::Exit) { Members::All } else { Members::RunningOrCrashed };
    let sessions = manage::find_which(home, daemon, &wait.which, meant).await?;
    anyhow::ensure!(
        !sessions.is_empty(),
        "all sessions of that group have ended; `cotter ls --all` lists them"
    );
    daemon.outlast_cuts(Some(failure::tell_of_cut));
    if let Some(id) = &wait.prompt {
        let [session] = &sessions[..] else {
            return Err(Usage("--prompt goes with one session".to_owned()).into());
        };
        return tokio::select! {
            receipt = send::settle(daemon, session.as_str(), id, Stage::Answered) => send::conclude(&wait.which.sessions[0], &receipt?, format),
            () = time_up(wait.timeout.map(|span| span.max(SignedDuration::from_millis(100)))) => {
                say(format_args!("prompt {id}: the time ran out"));
                Ok(failure::exit_status(Verdict::TimedOut))
            }
        };
    }
    let goal = match wait.goal {
        None | Some(cli::Goal::Ready) => Goal::Ready,
        Some(cli::Goal::Attention) => Goal::Attention,
        Some(cli::Goal::Exit) => Goal::Exit,
    };
    let query = WaitQuery { goal, text: wait.text, ..WaitQuery::default() };
    let mut waits: FuturesUnordered<_> =
        sessions.iter().map(|session| wait_on(daemon, session, &query, wait.timeout)).collect();
    let mut all = Vec::new();
    while let Some(waited) = waits.next().await.transpose()? {
        // One that exits can no longer be the first to ask or to print.
        let drops_out =
            waited.verdict == Verdict::Failed && (goal == Goal::Attention || query.text.is_some());
        let decides = match waited.verdict {
            Verdict::TimedOut => false,
            Verdict::NeedsPerson => true,
            _ => wait.any && !drops_out,
        };
        if decides && wait.any {
            all.clear();
        }
        all.push(waited);
        if decides {
            break;
        }
    }

    for Waited { verdict, session, .. } in &all {
        let summary = show::status::summary(&session.label(), &session.status);
        match verdict {
            Verdict::Done if format == Format::Text && wait.any => {
                writeln!(io::stdout(), "{}", session.label())?
            }
            Verdict::Done => {}
            Verdict::TimedOut => say(format_args!("the time ran out; {summary}")),
            Verdict::Failed if session.status.activity == Activity::Ready => {
                say(format_args!("the agent has left {}", session.label()))
            }
            _ => say(summary),
        }
    }
    if format == Format::Json {
        show::json(&all)?;
    }
    let worst = [Verdict::NeedsPerson, Verdict::TimedOut, Verdict::Failed]
        .into_iter()
        .find(|&verdict| all.iter().any(|waited| waited.verdict == verdict));
    Ok(failure::exit_status(worst.unwrap_or(Verdict::Done)))
}
