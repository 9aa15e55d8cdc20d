//! What a sender gives, and what it is told.

use std::time::Duration;

use cotter_api::{
    Code, Delivery, LONGEST_PROMPT, PROMPT_TOO_LONG, Problem, PromptQuery, Receipt, Stage, Verdict,
    Wait,
};
use cotter_conversation::status::Activity;
use cotter_conversation::{Body, Kind, Kinds, Outcome, Selection};
use cotter_session::Error;
use tokio::time::{Instant, timeout_at};

use super::queue::{Asked, Prompt, Recorded, Step};
use super::text;
use super::waits::readiness;
use crate::Result;
use crate::reader::HOLD;
use crate::session::{Session, State};

/// An agent that has just been typed into a shell is there by then.
const ARRIVAL: Duration = Duration::from_secs(2);

pub async fn submit(session: &Session, asked: Asked, key: Option<String>) -> Result<Prompt> {
    let pasted = text::to_paste(&asked.text, asked.command, &Default::default());
    let invalid = |message: &str| Err(Problem::new(Code::Invalid, message));
    match asked.text.trim() {
        "" => return invalid("the prompt is empty"),
        text if asked.command && (!text.starts_with('/') || text.contains('\n')) => {
            return invalid("a command is one line that starts with a slash");
        }
        // Control characters grow as they are made harmless.
        _ if pasted.trim().len().max(asked.text.len()) > LONGEST_PROMPT => {
            return invalid(PROMPT_TOO_LONG);
        }
        _ => {}
    }
    let known = session.queue.last(|prompt| key.is_some() && prompt.key == key);
    if known.is_none_or(|known| known.state() == Delivery::Withdrawn) {
        check_agent(session, &asked).await?;
    }
    let prompt = session
        .queue
        .add(Asked { meant_for: session.addressee(), ..asked }, text::digest(&pasted), key)
        .await?;
    session.update(|_| {});
    if session.has_ended() {
        super::settle_after_exit(session).await?;
    }
    Ok(prompt)
}

async fn check_agent(session: &Session, asked: &Asked) -> Result<()> {
    if session.occupant().is_none() {
        session.comes_to(ARRIVAL, || session.occupant().is_some()).await;
    }
    if session.has_ended() {
        return Err(Error::Ended(session.description().name.to_string()).into());
    }
    let occupant = session
        .occupant()
        .ok_or_else(|| session.lacks_agent("takes no prompt", "`cotter keys` types into it"))?;
    let problem = match (&occupant.profile.input, occupant.profile.typing.longest) {
        (None, _) => "has no `input` in its profile, so cotter cannot tell when it is safe to type"
            .to_owned(),
        (_, Some(longest)) if asked.text.chars().count() > longest => {
            format!("takes {longest} characters at most; put the rest in a file")
        }
        _ => return Ok(()),
    };
    Err(Problem::new(Code::Invalid, format!("{} {problem}", occupant.name)))
}

pub async fn cancel(session: &Session, id: &str) -> Result<Receipt> {
    let prompt =
        session.move_prompt(id, Delivery::Queued, |prompt| prompt.step = Step::Cancelled).await?;
    match prompt.state() {
        Delivery::Cancelled | Delivery::Withdrawn => Ok(describe(session, &prompt)),
        _ => Err(Problem::new(
            Code::Conflict,
            format!(
                "prompt {} has been typed already; `cotter interrupt` stops its turn",
                prompt.id
            ),
        )),
    }
}

/// Of those that wait, and of the last `settled`.
pub fn receipts(session: &Session, settled: usize) -> Vec<Receipt> {
    session.queue.recent(settled).iter().map(|prompt| describe(session, prompt)).collect()
}

fn describe(session: &Session, prompt: &Prompt) -> Receipt {
    let status = session.status();
    // One that is only queued is withdrawn at a dialog, if it is to be.
    let is_held_up = status.request().is_some()
        && (session.has_dialog() || session.state(|state| state.obstructed.is_some()));
    let (verdict, reason) = match &prompt.step {
        Step::Delivered(_) => (Verdict::Done, None),
        Step::Unconfirmed(why) => {
            (Verdict::Failed, Some(format!("it was typed, but its delivery is unconfirmed: {why}")))
        }
        Step::Withdrawn(verdict, why) => (*verdict, Some(format!("it was not sent: {why}"))),
        Step::Cancelled => (Verdict::Failed, Some("it was cancelled".to_owned())),
        Step::Queued if !prompt.asked.queue => (Verdict::Pending, None),
        Step::Queued if status.activity == Activity::Asleep => (
            Verdict::Failed,
            Some("the session is asleep, and takes it once it is woken".to_owned()),
        ),
        Step::Queued if session.has_ended() => {
            (Verdict::Failed, Some("the session has ended".to_owned()))
        }
        Step::Queued if is_held_up => (Verdict::NeedsPerson, Some("it stays queued".to_owned())),
        Step::Queued | Step::Typing(_) => (Verdict::Pending, None),
    };
    Receipt {
        id: prompt.id.clone(),
        state: prompt.state(),
        delivered: prompt.state() == Delivery::Delivered,
        text: prompt.preview(),
        created_at: prompt.created_at,
        turn: if let Step::Delivered(Some(recorded)) = &prompt.step {
            Some(recorded.turn)
        } else {
            None
        },
        outcome: None,
        answer: None,
        verdict,
        reason,
        status,
    }
}

pub async fn receipt(session: &Session, id: &str, query: &PromptQuery) -> Result<Receipt> {
    /// A dialog that opens with the turn may be there a moment before the prompt's record is.
    const RECORDING: Duration = Duration::from_secs(3);
    let (began, mut changes) = (Instant::now(), session.changes());
    let mut deadline = began + if query.wait == Wait::Hold { HOLD } else { Duration::ZERO };
    loop {
        changes.mark_unchanged();
        let prompt = session.queue.get(id)?;
        let mut receipt = describe(session, &prompt);
        match &prompt.step {
            Step::Delivered(recorded) if query.until == Stage::Answered => {
                follow_turn(session, recorded.as_ref(), &mut receipt).await?
            }
            Step::Typing(_) if session.asks_in_dialog() && query.wait == Wait::Hold => {
                deadline = deadline.min(Instant::now() + RECORDING);
                if Instant::now() >= deadline {
                    (receipt.verdict, receipt.reason) = (
                        Verdict::NeedsPerson,
                        Some("it is typed, and goes on after the dialog".to_owned()),
                    );
                }
            }
            _ => {}
        }
        if receipt.verdict == Verdict::NeedsPerson {
            session.let_dialog_be_drawn().await;
            receipt.status = Some(session.status())
                .filter(|now| now.request().is_some())
                .unwrap_or(receipt.status);
        }
        if receipt.verdict != Verdict::Pending || Instant::now() >= deadline {
            return Ok(receipt);
        }
        let _ = timeout_at(deadline, changes.changed()).await;
    }
}

async fn follow_turn(
    session: &Session,
    recorded: Option<&Recorded>,
    receipt: &mut Receipt,
) -> Result<()> {
    let Some(recorded) = recorded else {
        receipt.verdict = readiness(session, &receipt.status, 0);
        return Ok(());
    };
    // Its transcript may have been taken along to another folder.
    let moved = session
        .state(State::conversation)
        .map(|(_, binding)| binding)
        .filter(|now| now.id == recorded.binding.id && !recorded.binding.path.exists());
    let recorded =
        &Recorded { binding: moved.unwrap_or(recorded.binding.clone()), ..recorded.clone() };
    let status = &receipt.status;
    let is_current = !session.has_ended()
        && session.occupant().is_some()
        && session
            .state(State::conversation)
            .is_some_and(|(_, binding)| binding == recorded.binding);
    if is_current
        && (status.turn.0 < recorded.turn.0
            || (status.turn == recorded.turn && status.outcome.is_none()))
    {
        receipt.verdict =
            if session.asks_in_dialog() { Verdict::NeedsPerson } else { Verdict::Pending };
        return Ok(());
    }
    let Ending { outcome, answer, error } = read_ending(session, recorded).await?;
    let is_latest = is_current && status.turn == recorded.turn;
    let outcome = outcome.or(status.outcome.filter(|_| is_latest)).unwrap_or(Outcome::Interrupted);
    let has_asked = is_latest && session.observations().transcript.question.is_some();
    (receipt.verdict, receipt.reason) = match outcome {
        Outcome::Completed if has_asked => (Verdict::NeedsPerson, None),
        Outcome::Completed => (Verdict::Done, None),
        Outcome::Interrupted if !is_current => {
            (Verdict::Failed, Some("the agent left before the turn ended".to_owned()))
        }
        Outcome::Interrupted => (Verdict::Failed, Some("its turn was interrupted".to_owned())),
        Outcome::Failed => (
            Verdict::Failed,
            Some(format!(
                "its turn failed: {}",
                error.as_deref().unwrap_or("no reason is recorded")
            )),
        ),
    };
    (receipt.outcome, receipt.answer) = (Some(outcome), Some(answer.join("\n\n")));
    Ok(())
}

#[derive(Default)]
struct Ending {
    outcome: Option<Outcome>,
    /// What the agent said after its last tool call.
    answer: Vec<String>,
    error: Option<String>,
}

async fn read_ending(session: &Session, recorded: &Recorded) -> Result<Ending> {
    let Some(agent) = cotter_agents::named(&recorded.agent) else { return Ok(Ending::default()) };
    let (mut cursor, turn) = (recorded.cursor, recorded.turn);
    let kinds = [Kind::Assistant, Kind::ToolCall, Kind::ToolResult, Kind::Error, Kind::TurnEnd]
        .into_iter()
        .fold(Kinds::NONE, Kinds::with);
    let lease = session.feeds.lease(agent, recorded.binding.clone());
    lease
        .read(move |transcript| {
            let mut ending = Ending::default();
            while let Some(batch) =
                transcript.read(cursor, &Selection { kinds, ..Selection::default() })?
            {
                for event in batch.events.into_iter().filter(|event| event.turn == turn) {
                    match event.body {
                        Body::TurnEnd { outcome } => {
                            return Ok(Ending { outcome: Some(outcome), ..ending });
                        }
                        Body::Assistant { text } => ending.answer.push(text),
                        Body::Error { text } => ending.error = Some(text),
                        // What was said before a call may be recorded only after it.
                        Body::ToolCall { parent_call_id: None, .. }
                        | Body::ToolResult { parent_call_id: None, .. } => ending.answer.clear(),
                        _ => {}
                    }
                }
                if !batch.is_full {
                    break;
                }
                cursor.place = batch.end;
            }
            Ok(ending)
        })
        .await
}
