//! Waits for a state. None waits for a change, so none can miss one that came first.

use std::time::Duration;

use cotter_api::{Code, Goal, Problem, Verdict, Wait, WaitQuery, Waited};
use cotter_conversation::Outcome;
use cotter_conversation::status::{Activity, Status};
use cotter_signs::Pattern;
use cotter_wire::{Answer, Position, Verb};
use tokio::time::{Instant, sleep, timeout_at};

use crate::reader::HOLD;
use crate::session::Session;
use crate::{Result, blocking};

/// Between searches of a screen that keeps changing.
const PACE: Duration = Duration::from_millis(10);

pub(super) fn readiness(session: &Session, status: &Status, queued: usize) -> Verdict {
    let is_answered =
        queued > 0 && !session.has_dialog() && session.state(|state| state.obstructed.is_none());
    match status.activity {
        Activity::Asleep
            if queued == 0
                && session.occupant().is_some()
                && status.outcome.is_none_or(|end| end == Outcome::Completed) =>
        {
            Verdict::Done
        }
        Activity::Asleep | Activity::Exited => Verdict::Failed,
        Activity::Blocked if !is_answered => Verdict::NeedsPerson,
        Activity::Ready if queued == 0 && !session.has_dialog() => Verdict::Done,
        Activity::Failed if queued == 0 => Verdict::Failed,
        // They were for an agent that has left.
        Activity::Ready if session.occupant().is_none() => Verdict::Failed,
        _ => Verdict::Pending,
    }
}

pub async fn wait(session: &Session, query: &WaitQuery) -> Result<Waited> {
    let pattern = query.text.as_deref().map(str::parse::<Pattern>).transpose();
    let pattern = pattern.map_err(|error| Problem::new(Code::Invalid, error))?;
    let deadline = Instant::now() + if query.wait == Wait::Hold { HOLD } else { Duration::ZERO };
    session.catch_up().await;
    let (mut changes, mut searched) =
        (session.changes(), session.state(|state| state.terminal.end));
    let had_agent = session.occupant().is_some();
    loop {
        changes.mark_unchanged();
        let view = session.view();
        let mut matched = None;
        if let Some(pattern) = &pattern {
            matched = search(session, pattern, &mut searched).await?;
            session.watch_output();
        }
        let has_left = had_agent && view.agent.is_none();
        let verdict = match (query.goal, view.status.activity) {
            _ if matched.is_some() => Verdict::Done,
            (Goal::Exit, Activity::Exited) if pattern.is_none() => Verdict::Done,
            (Goal::Ready, Activity::Asleep) if pattern.is_none() => {
                readiness(session, &view.status, view.queued)
            }
            (_, Activity::Asleep | Activity::Exited) => Verdict::Failed,
            _ if pattern.is_some() => Verdict::Pending,
            (Goal::Ready | Goal::Attention, _) if has_left => Verdict::Failed,
            (Goal::Ready, _) => readiness(session, &view.status, view.queued),
            (Goal::Attention, Activity::Blocked) => Verdict::Done,
            (Goal::Attention | Goal::Exit, _) => Verdict::Pending,
        };
        if verdict != Verdict::Pending || Instant::now() >= deadline {
            return Ok(Waited { verdict, matched, session: view });
        }
        if pattern.is_some() {
            sleep(PACE).await;
        }
        let _ = timeout_at(deadline, changes.changed()).await;
    }
}

/// On the screen, and in the output since `searched`, which may have scrolled by.
async fn search(
    session: &Session,
    pattern: &Pattern,
    searched: &mut Position,
) -> Result<Option<String>> {
    /// So that a match which was cut by the last search is found whole.
    const OVERLAP: u64 = 1024;
    let find = |text: &str| {
        pattern
            .find(text)
            .or_else(|| text.lines().find_map(|line| pattern.find(line)))
            .map(|found| found.as_str().to_owned())
    };
    let Ok((_, screen)) = session.ask(Verb::Dump { history: false, ansi: false }).await else {
        let folder = session.folder.clone();
        return Ok(if session.has_ended() {
            find(&blocking(move || folder.screen(true, false)).await??)
        } else {
            None
        });
    };
    let (start, end) = (*searched, session.state(|state| state.terminal.end));
    let mut output = Vec::new();
    if end > start
        && let Ok((Answer::Tail(tail), _)) = session.ask(Verb::Tail { bytes: usize::MAX }).await
    {
        output = tail.data.0[tail.data.0.len().saturating_sub((tail.end.0 - start.0) as usize)..]
            .to_vec();
        *searched = start.max(Position(tail.end.0.saturating_sub(OVERLAP)));
    }
    let output = anstream::adapter::strip_bytes(&output).into_vec();
    Ok([screen, output]
        .iter()
        .filter(|text| !text.is_empty())
        .find_map(|text| find(&String::from_utf8_lossy(text))))
}
