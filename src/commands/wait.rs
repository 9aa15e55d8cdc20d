use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use cotter_api::{Client, Goal, Stage, Verdict, WaitQuery, Waited};
use cotter_session::{Home, SessionId};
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

pub async fn wait_on(
    daemon: &Client,
    session: &SessionId,
    query: &WaitQuery,
    timeout: Option<SignedDuration>,
) -> Result<Waited> {
    let settled = async {
        loop {
            match daemon.wait(session.as_str(), query).await {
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
    let last = daemon
        .wait(session.as_str(), &WaitQuery { wait: cotter_api::Wait::None, ..query.clone() })
        .await?;
    Ok(Waited {
        verdict: if last.verdict == Verdict::Pending { Verdict::TimedOut } else { last.verdict },
        ..last
    })
}

pub async fn run(home: &Home, daemon: &Client, wait: Wait, format: Format) -> Result<ExitCode> {
    let meant = if wait.goal == Some(cli::Goal::Exit) { Members::All } else { Members::Running };
    let sessions = manage::find_which(home, daemon, &wait.which, meant).await?;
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
        let summary = show::status::summary(session.name.as_str(), &session.status);
        match verdict {
            Verdict::Done if format == Format::Text && wait.any => {
                writeln!(io::stdout(), "{}", session.name)?
            }
            Verdict::Done => {}
            Verdict::TimedOut => say(format_args!("the time ran out; {summary}")),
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
