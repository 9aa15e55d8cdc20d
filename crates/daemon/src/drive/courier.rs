//! Decides which prompt is typed when, and which are withdrawn.

use std::convert::Infallible;
use std::time::Duration;

use cotter_api::{Delivery, Verdict};
use cotter_conversation::status::Activity;
use cotter_conversation::{Cursor, Outcome};
use jiff::Timestamp;
use tokio::time::sleep;

use super::delivery::{self, Hold};
use super::queue::{Addressee, Asked, Attempt, Prompt, Step};
use super::text;
use crate::Result;
use crate::session::{Session, State, sleep_till};

/// A screen is believed once it has stood this long, and not in the middle of being drawn.
const STEADY: Duration = Duration::from_millis(250);
/// After an interrupt, an agent may put the prompt back into its box within this time.
const RETURNING: Duration = Duration::from_millis(400);
/// An idle agent whose input box has not been seen for this long shows something unknown.
const SEARCH: Duration = Duration::from_secs(10);

pub async fn run(session: &Session) -> Infallible {
    tokio::select! {
        never = deliver_in_turn(session) => never,
        never = withdraw_when_due(session) => never,
    }
}

impl Session {
    pub(super) async fn move_prompt(
        &self,
        id: &str,
        from: Delivery,
        change: impl FnOnce(&mut Prompt),
    ) -> Result<Prompt> {
        let moved = self.queue.advance(id, from, change).await;
        self.update(|_| {});
        moved
    }

    async fn withdraw(&self, prompt: &Prompt, verdict: Verdict, why: &str) -> Result<Prompt> {
        self.move_prompt(&prompt.id, Delivery::Queued, |prompt| {
            prompt.step = Step::Withdrawn(verdict, why.to_owned())
        })
        .await
    }

    /// Whether a prompt that is typed now would start a turn or, if it is to, join one.
    pub(super) fn takes(&self, prompt: &Prompt) -> bool {
        let status = self.status();
        let only_subagents_work =
            || status.outcome.is_some() && !self.observations().workers.is_empty();
        let is_free = match status.activity {
            Activity::Ready | Activity::Failed | Activity::Blocked => true,
            Activity::Working | Activity::Stalled => prompt.asked.now || only_subagents_work(),
            Activity::Starting | Activity::Asleep | Activity::Exited | Activity::Unreachable => {
                false
            }
        };
        is_free && self.occupant().is_some() && !self.has_dialog()
    }

    /// Of an agent that was typed into its shell.
    pub(super) fn addressee(&self) -> Option<Addressee> {
        let occupant = self.occupant()?;
        let folder = cotter_os::process::working_folder(occupant.pid?)?;
        Some(Addressee {
            agent: occupant.name.clone(),
            folder: folder.to_string_lossy().into_owned(),
            conversation: self.state(State::followed).map(|(_, binding)| binding.id),
        })
    }

    fn obstruct(&self, since: Option<Timestamp>) {
        if self.state(|state| state.obstructed != since) {
            self.update(|state| state.obstructed = since);
        }
    }
}

/// Behind a draft, one whose sender waits or would delete it must not wait for one that stays queued.
fn next(session: &Session) -> Option<Prompt> {
    let is_obstructed = session.state(|state| state.obstructed.is_some());
    session.queue.pending().into_iter().min_by_key(|prompt| {
        let Asked { now, queue, replace_draft, .. } = *prompt.asked;
        let is_held_up = is_obstructed && session.takes(prompt);
        (
            prompt.state() != Delivery::Typing,
            !is_held_up || queue,
            !(is_held_up && replace_draft),
            !now,
        )
    })
}

async fn deliver_in_turn(session: &Session) -> Infallible {
    session.known().await;
    loop {
        let mut changes = session.changes();
        let moved = match next(session) {
            // The holder that knew what was typed of it has gone.
            Some(prompt) if matches!(&prompt.step, Step::Typing(attempt) if attempt.began < session.state(State::life_began_at)) => {
                delivery::give_up(session, prompt).await
            }
            Some(prompt)
                if prompt.state() == Delivery::Typing && session.state(State::is_running) =>
            {
                delivery::complete(session, prompt, None).await
            }
            Some(prompt) if session.takes(&prompt) => offer(session, prompt).await,
            _ => {
                session.obstruct(None);
                let _ = changes.changed().await;
                continue;
            }
        };
        // The disk is full, or the holder is away. The prompt keeps its place.
        if let Err(problem) = moved {
            crate::log(format_args!("session {}: {problem}", session.folder.id));
            sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Types the prompt if the input box is empty, and otherwise deals with what is in the way.
async fn offer(session: &Session, prompt: Prompt) -> Result<()> {
    let has_come_since =
        session.occupant().is_some_and(|occupant| occupant.since > prompt.created_at);
    if let Some((meant, there)) = prompt.asked.meant_for.as_ref().zip(session.addressee())
        && has_come_since
        && !meant.could_be(&there)
    {
        let why =
            format!("it was meant for the {} in {}, which has left", meant.agent, meant.folder);
        return session.withdraw(&prompt, Verdict::Failed, &why).await.map(drop);
    }
    let hands = session.hands.lock().await;
    let status = session.status();
    let last_word = session.observations().words.iter().map(|word| word.at).max();
    if status.outcome == Some(Outcome::Interrupted) {
        sleep_till(Some(last_word.unwrap_or_default() + RETURNING)).await;
    }
    let gate = if status.activity.is_busy() { Some(session.close_gate().await?) } else { None };
    session.look().await;
    let draft = session.input_box();
    if !session.takes(&prompt) || (gate.is_none() && session.status().activity.is_busy()) {
        return Ok(());
    }
    if draft.as_deref() == Some("") {
        session.obstruct(None);
        // It may have come first only for what was in the way.
        if next(session).is_none_or(|first| first.id != prompt.id) {
            return Ok(());
        }
        return begin(session, prompt, Hold { _hands: hands, _gate: gate }).await;
    }
    drop(gate);
    let has_changed = || session.input_box() != draft || !session.takes(&prompt);
    let is_known = session.state(|state| state.obstructed.is_some());
    if session
        .comes_to(
            if is_known {
                Duration::ZERO
            } else if draft.is_some() {
                STEADY
            } else {
                SEARCH
            },
            has_changed,
        )
        .await
    {
        return Ok(());
    }
    if let Some(draft) = &draft
        && (prompt.asked.replace_draft || has_come_back(session, draft))
        && session.clear_input_box().await?
    {
        return Ok(());
    }
    drop(hands);
    if !prompt.asked.queue {
        let why = match draft {
            Some(_) if prompt.asked.replace_draft => {
                "the input box could not be emptied; `cotter screen` shows it"
            }
            Some(_) => {
                "the input box holds text that cotter did not put there; --replace-draft deletes it"
            }
            None => {
                "the agent shows something other than its input box; `cotter screen` shows what"
            }
        };
        return session.withdraw(&prompt, Verdict::NeedsPerson, why).await.map(drop);
    }
    session.obstruct(session.state(|state| state.obstructed).or(Some(Timestamp::now())));
    let mut changes = session.changes();
    while !has_changed()
        && next(session).is_some_and(|first| first.id == prompt.id)
        && changes.changed().await.is_ok()
    {}
    Ok(())
}

/// Whether this is the last prompt that cotter typed, which an early Esc has put back.
fn has_come_back(session: &Session, draft: &str) -> bool {
    let last = session
        .queue
        .last(|prompt| matches!(prompt.step, Step::Delivered(_) | Step::Unconfirmed(_)));
    let was_answered = |last: &Prompt| {
        matches!(last.step, Step::Delivered(_))
            && session.status().outcome == Some(Outcome::Completed)
    };
    last.is_some_and(|last| {
        !was_answered(&last) && [Some(last.digest), last.shown].contains(&Some(text::digest(draft)))
    })
}

async fn begin(session: &Session, prompt: Prompt, hold: Hold<'_>) -> Result<()> {
    let (began, marks) = (Timestamp::now(), session.marks());
    if !session.state(|state| state.terminal.modes.bracketed_paste)
        && prompt.asked.text.trim_end().contains(['\n', '\r'])
    {
        let why = "this program takes no bracketed paste, so each line would be sent by itself";
        return session.withdraw(&prompt, Verdict::Failed, why).await.map(drop);
    }
    let mut after = None;
    if let Some((agent, binding)) = session.state(State::conversation) {
        let place = session
            .feeds
            .lease(agent, binding.clone())
            .read(|transcript| transcript.refresh())
            .await;
        after = place.ok().map(|place| (binding, Cursor { place, ..Cursor::default() }));
    }
    let start = |prompt: &mut Prompt| {
        (prompt.attempts, prompt.step) =
            (prompt.attempts + 1, Step::Typing(Attempt { began, marks, after, reached: None }))
    };
    let prompt = session.move_prompt(&prompt.id, Delivery::Queued, start).await?;
    delivery::complete(session, prompt, Some(hold)).await
}

/// A sender who waits must not have its prompt typed long after it has given up.
async fn withdraw_when_due(session: &Session) -> Infallible {
    loop {
        let mut changes = session.changes();
        let mut waiting = session.queue.pending();
        waiting.retain(|prompt| prompt.state() == Delivery::Queued);
        let is_impatient = |prompt: &Prompt| !prompt.asked.queue;
        let has_left = || session.occupant().is_none() && session.state(State::is_running);
        let is_stuck = || session.asks_in_dialog() || has_left();
        let is_stuck = waiting.iter().any(is_impatient)
            && is_stuck()
            && !session.comes_to(STEADY, || !is_stuck()).await;
        for prompt in &waiting {
            let (verdict, why) = match prompt.asked.deadline {
                Some(deadline) if deadline <= Timestamp::now() => {
                    (Verdict::TimedOut, "the time ran out before the agent could take it")
                }
                _ if !is_stuck || !is_impatient(prompt) => continue,
                _ if has_left() => (Verdict::Failed, "the agent has left the session"),
                _ => (Verdict::NeedsPerson, "the agent shows a dialog"),
            };
            if session.withdraw(prompt, verdict, why).await.is_err() {
                sleep(Duration::from_secs(1)).await;
            }
        }
        tokio::select! {
            () = sleep_till(waiting.iter().filter_map(|prompt| prompt.asked.deadline).min()) => {}
            _ = changes.changed() => {}
        }
    }
}

/// Prompts that were to stay queued do.
pub async fn settle_after_exit(session: &Session) -> Result<()> {
    for prompt in session.queue.pending() {
        match prompt.step {
            Step::Typing(_) => delivery::give_up(session, prompt).await?,
            _ if prompt.asked.queue => {}
            _ => _ = session.withdraw(&prompt, Verdict::Failed, "the session has ended").await?,
        }
    }
    Ok(())
}
