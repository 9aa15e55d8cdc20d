//! What a model is shown: little, and never more than its context can bear.

use cotter_api::{Receipt, Session, Verdict};
use cotter_conversation::status::Status;
use serde_json::{Value, json};

/// Bytes of one result, unless it asks for longer texts.
pub const MOST_BYTES: usize = 30_000;

/// Its start and its end.
pub fn bounded(text: &str, rest: &str) -> String {
    if text.len() <= MOST_BYTES {
        return text.to_owned();
    }
    let [start, end] =
        [MOST_BYTES / 2, text.len() - MOST_BYTES / 2].map(|at| text.floor_char_boundary(at));
    format!(
        "{}\n[{} bytes are left out here; {rest}]\n{}",
        &text[..start],
        end - start,
        &text[end..]
    )
}

/// Without the fields that are null.
pub fn terse(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

fn request(status: &Status) -> Option<&str> {
    status.question().map(|request| &request.reason[..request.reason.floor_char_boundary(300)])
}

pub fn session(session: &Session, group: &str) -> Value {
    terse(json!({
        "id": session.id, "name": session.label(), "host": session.host, "agent": session.agent, "cwd": session.cwd,
        "activity": session.status.activity, "needs_a_person": request(&session.status),
        "last_turn": session.status.outcome, "exit_code": session.exit_code,
        "yours": session.group.as_deref() == Some(group),
    }))
}

pub fn advice(verdict: Verdict) -> Option<&'static str> {
    match verdict {
        Verdict::Pending | Verdict::TimedOut => {
            Some("It is not done yet; session_wait goes on waiting.")
        }
        Verdict::NeedsPerson => Some(
            "Tell the user, who can answer with `cotter approve` or `cotter attach`; then wait again.",
        ),
        Verdict::Done | Verdict::Failed => None,
    }
}

pub fn answer(text: &str) -> String {
    bounded(text, "session_read with a larger limit gives all")
}

pub fn receipt(receipt: &Receipt) -> Value {
    terse(json!({
        "prompt": receipt.id, "state": receipt.state, "result": receipt.verdict, "reason": receipt.reason,
        "activity": receipt.outcome.is_none().then_some(receipt.status.activity), "needs_a_person": request(&receipt.status),
        "answer": receipt.answer.as_deref().map(answer), "next": advice(receipt.verdict),
    }))
}
