//! Stops a turn with the keys that a person would press.

use cotter_api::{Code, Problem};
use cotter_wire::{Write, Written};

use super::keyboard::{AFTERMATH, REACTION};
use crate::Result;
use crate::session::Session;

/// Esc on an idle agent may open its rewind menu, so it is pressed only while a turn runs.
pub(super) async fn stop_turn(session: &Session) -> Result<()> {
    let profile = session.occupant().map(|occupant| occupant.profile.clone()).unwrap_or_default();
    let is_running = || session.status().activity.is_busy() || session.has_dialog();
    // One that wants its key twice ignores any more, and ignores both just after a prompt.
    let quick_tries = if profile.typing.interrupt.len() > 1 { 4 } else { 0 };
    for attempt in 0..quick_tries + 2 {
        let (turn, had_dialog) = (session.status().turn, session.has_dialog());
        session.update(|state| state.interrupted_at = Some(jiff::Timestamp::now()));
        for &key in &profile.typing.interrupt {
            while is_running()
                && session
                    .write(Write {
                        data: session.spell(&[key]),
                        if_unchanged: Some(session.marks()),
                        ..Write::default()
                    })
                    .await?
                    == Written::Refused
            {
                session.look().await;
            }
            session.comes_to(AFTERMATH / 2, || !is_running()).await;
        }
        // Subagents in the background may work on.
        let has_stopped = || {
            !is_running()
                || (session.status().outcome.is_some()
                    && session.status().turn == turn
                    && turn.0 > 0
                    && !session.has_dialog())
        };
        if session
            .comes_to(
                if had_dialog || attempt < quick_tries { AFTERMATH * 2 } else { REACTION },
                has_stopped,
            )
            .await
        {
            return Ok(());
        }
    }
    Err(Problem::new(Code::Failed, "the agent goes on working; `cotter kill` ends it"))
}

pub async fn interrupt(session: &Session) -> Result<()> {
    let _hands = session.hands.lock().await;
    session.catch_up().await;
    if session.has_ended() {
        return Err(cotter_session::Error::Ended(session.description().name.to_string()).into());
    }
    session.occupant().ok_or_else(|| {
        session.lacks_agent("has no turn to stop", "`cotter keys S C-c` interrupts a command")
    })?;
    if !session.status().activity.is_busy() && !session.has_dialog() {
        return Ok(());
    }
    // A person's draft is not the turn's, and stays.
    let (has_draft, typed) =
        (session.input_box().is_some_and(|text| !text.is_empty()), session.marks().typed);
    let was_hidden = session.has_dialog();
    stop_turn(session).await?;
    let has_come_back = || session.input_box().is_some_and(|text| !text.is_empty());
    if !has_draft
        && !was_hidden
        && session.comes_to(AFTERMATH, has_come_back).await
        && session.marks().typed == typed
    {
        session.clear_input_box().await?;
    }
    Ok(())
}
