//! Answers a dialog with the keys that a person would press, and interrupts a turn.
//!
//! What is on the screen is what gets answered, so a person in the terminal can always be first.

use std::time::Duration;

use cotter_api::{Answer, Choice, Code, NewPrompt, Problem};
use cotter_conversation::status::{Attention, AttentionKind, Dialog, Sight};
use cotter_screen::keys::Key;
use cotter_wire::{Bytes, Write, Written};

use super::keyboard::REACTION;
use super::{submit, text};
use crate::Result;
use crate::session::{Session, sleep_till};

/// A dialog is drawn within this time after the agent has said that it is blocked.
const DRAWING: Duration = Duration::from_secs(2);
/// An agent may ignore a key that comes sooner after its dialog, as one meant for something else.
const GUARD: Duration = Duration::from_millis(400);
/// For what follows a key without a word: a turn's end, a prompt put back, a field that opens.
const AFTERMATH: Duration = Duration::from_millis(500);

fn stale(session: &Session) -> Problem {
    let now = match session.status().attention {
        Some(open) => format!("the open one is {}: {}", open.request_id, open.reason),
        None => "the agent asks nothing now".to_owned(),
    };
    Problem::new(
        Code::StaleRequest,
        format!("that request is no longer open, so nothing was answered; {now}"),
    )
}

fn lost() -> Problem {
    Problem::new(Code::Failed, "cotter cannot move through this dialog; answer it in the terminal")
}

fn starts_with_any(label: &str, starts: &[&str]) -> bool {
    let words = label.to_lowercase().replace(',', " ") + " ";
    starts.iter().any(|start| words.starts_with(&format!("{start} ")))
}

/// The first option that agrees, and changes nothing about what is asked later.
fn agreeing(dialog: &Dialog) -> Option<usize> {
    const LASTING: [&str; 9] = [
        "yes, and",
        "always",
        "don't ask",
        "switch to",
        "session",
        "auto",
        "bypass",
        "all edits",
        "clear context",
    ];
    let is_lasting = |label: &str| {
        let label = label.to_lowercase();
        let (said, aside) = label.split_once('(').unwrap_or((&label, ""));
        !aside.contains("ask each time") && LASTING.iter().any(|words| said.contains(words))
    };
    dialog.options.iter().position(|label| {
        starts_with_any(label, &["yes", "allow", "trust", "proceed"]) && !is_lasting(label)
    })
}

fn refusing(dialog: &Dialog) -> Option<usize> {
    dialog.options.iter().rposition(|label| starts_with_any(label, &["no", "reject", "don't"]))
}

/// The agent puts it after the model's options, which may start with the same words.
fn own_answer(dialog: &Dialog) -> Option<usize> {
    dialog.options.iter().rposition(|label| {
        starts_with_any(label, &["type", "none of the above", "other", "enter a custom"])
    })
}

fn named(dialog: &Dialog, text: &str) -> Option<usize> {
    let by_label =
        dialog.options.iter().position(|label| label.to_lowercase() == text.trim().to_lowercase());
    by_label.or_else(|| {
        text.trim()
            .parse::<usize>()
            .ok()?
            .checked_sub(1)
            .filter(|&index| index < dialog.options.len())
    })
}

/// One request, for as long as nobody else has touched it.
struct Answering<'a> {
    session: &'a Session,
    request: Attention,
    typed: u64,
}

impl Answering<'_> {
    fn shown(&self) -> Option<Dialog> {
        self.session.state(|state| match &state.terminal.sight {
            Sight::Dialog(dialog) if !state.terminal.is_behind => Some(dialog.what.clone()),
            _ => None,
        })
    }

    fn is_open(&self) -> bool {
        // A question's reason is read off the screen, where its pages follow one another.
        let is_same = |open: &Attention| {
            open.since == self.request.since
                && (open.reason == self.request.reason || open.kind == AttentionKind::Input)
        };
        self.session.has_dialog() && self.session.status().request().is_some_and(is_same)
    }

    /// It counts as typing, so the request's id is stale from then on.
    async fn write(&mut self, data: Bytes, paste: bool) -> Result<()> {
        while self.is_open() && self.session.marks().typed == self.typed {
            let write = Write {
                data: data.clone(),
                paste,
                typed: true,
                if_unchanged: Some(self.session.marks()),
                key: None,
            };
            if self.session.write(write).await? == Written::Now {
                self.typed += 1;
                return Ok(());
            }
            self.session.look().await;
        }
        Err(stale(self.session))
    }

    async fn press(&mut self, keys: &[Key]) -> Result<()> {
        self.write(self.session.spell(keys), false).await
    }

    async fn select(&mut self, option: usize) -> Result<()> {
        loop {
            let dialog = self.shown().ok_or_else(lost)?;
            let selected = dialog.selected.ok_or_else(lost)?;
            let key = match (selected.cmp(&option), dialog.is_horizontal) {
                (std::cmp::Ordering::Equal, _) => return Ok(()),
                (std::cmp::Ordering::Less, false) => Key::DOWN,
                (std::cmp::Ordering::Greater, false) => Key::UP,
                (std::cmp::Ordering::Less, true) => Key::RIGHT,
                (std::cmp::Ordering::Greater, true) => Key::LEFT,
            };
            self.press(&[key]).await?;
            self.sees(|now| now.selected.is_some_and(|now| now != selected)).await?;
        }
    }

    /// Types into the field that `opener` opens on the selected option.
    async fn fill(&mut self, opener: &[Key], words: &str) -> Result<()> {
        if !opener.is_empty() {
            self.press(opener).await?;
            self.session.comes_to(AFTERMATH, || false).await;
        }
        self.write(Bytes(text::to_paste(words, true, &Default::default()).into()), true).await?;
        self.session.comes_to(AFTERMATH, || false).await;
        Ok(())
    }

    /// Ticks just these options by their digits, and leaves the list by Tab.
    async fn tick(&mut self, dialog: &Dialog, wanted: &[usize]) -> Result<()> {
        let changes = dialog
            .ticks
            .iter()
            .zip(0..)
            .filter(|&(&is_ticked, option)| is_ticked != wanted.contains(&option));
        for (&was_ticked, option) in changes {
            self.write(Bytes((option + 1).to_string().into()), false).await?;
            self.sees(|now| now.ticks.get(option) == Some(&!was_ticked)).await?;
        }
        let mut shown = self.shown().unwrap_or_default();
        for _ in 0..dialog.options.len() {
            self.press(&[Key::TAB]).await?;
            shown =
                self.sees(|now| (&now.text, now.selected) != (&shown.text, shown.selected)).await?;
            // On its button, or on a page that only asks to confirm.
            if shown.options.is_empty() || (shown.text == dialog.text && shown.selected.is_none()) {
                return self.close_with(Key::ENTER).await;
            } else if shown.text != dialog.text {
                return Ok(());
            }
        }
        Err(lost())
    }

    async fn sees(&self, is_right: impl Fn(&Dialog) -> bool) -> Result<Dialog> {
        self.session.comes_to(REACTION, || self.shown().is_some_and(|now| is_right(&now))).await;
        self.shown().filter(is_right).ok_or_else(lost)
    }

    async fn close_with(&mut self, key: Key) -> Result<()> {
        let before = self.shown().map(|dialog| dialog.text);
        let pressed_at = jiff::Timestamp::now();
        self.press(&[key]).await?;
        // One that is answered but still drawn would soon be taken for a new request.
        let is_left_on_screen = || {
            matches!(self.session.observations().screen, Sight::Dialog(_))
                && self.session.status().request().is_none_or(|next| next.since < pressed_at)
        };
        let has_gone = || {
            self.shown().is_some_and(|now| Some(now.text) != before)
                || !(self.is_open() || is_left_on_screen())
        };
        let has_gone = self.session.comes_to(REACTION, has_gone).await;
        if has_gone || !self.is_open() || self.session.has_ended() {
            return Ok(());
        }
        Err(Problem::new(
            Code::Failed,
            "the dialog is still open after the key; `cotter status` shows it",
        ))
    }
}

/// Says `text` to the agent as its next prompt, once.
async fn reply(session: &Session, request: &Attention, text: String) -> Result<()> {
    let prompt = NewPrompt { text, now: true, queue: true, ..NewPrompt::default() };
    submit(session, prompt, Some(format!("answer to {}", request.request_id))).await.map(drop)
}

pub async fn answer(session: &Session, Answer { request_id, choice }: Answer) -> Result<()> {
    let _hands = session.hands.lock().await;
    let open = || session.status().attention.filter(|open| open.request_id == request_id);
    let is_drawn = || {
        session.state(|state| !state.terminal.is_behind && matches!(&state.terminal.sight, Sight::Dialog(shown) if shown.what.selected.is_some()))
    };
    session.comes_to(DRAWING, || open().is_none() || !session.has_dialog() || is_drawn()).await;
    if let Sight::Dialog(shown) = session.observations().screen {
        sleep_till(Some(shown.at + GUARD)).await;
        session.look().await;
    }
    let request = open()
        .filter(|_| !session.state(|state| state.terminal.is_behind))
        .ok_or_else(|| stale(session))?;
    let refuse = |message: String| Err(Problem::new(Code::Conflict, message));
    if !session.has_dialog() {
        return match choice {
            Choice::Text { text } if session.observations().transcript.question.is_some() => {
                reply(session, &request, text).await
            }
            _ => refuse(format!(
                "no dialog is open: {}; `cotter answer` or `cotter send` replies in words",
                request.reason
            )),
        };
    }
    let profile = session.occupant().map(|occupant| occupant.profile.clone()).unwrap_or_default();
    let mut answering = Answering { session, request, typed: session.marks().typed };
    let dialog = answering.shown().unwrap_or_default();
    let (option, words) = match &choice {
        Choice::Text { text } if !dialog.ticks.is_empty() => {
            let several = || text.split(',').map(|one| named(&dialog, one)).collect();
            match named(&dialog, text).map(|one| vec![one]).or_else(several) {
                Some(wanted) if dialog.options.len() <= 9 => {
                    return answering.tick(&dialog, &wanted).await;
                }
                _ => (None, None),
            }
        }
        Choice::Approve => (agreeing(&dialog), None),
        Choice::Text { text } => named(&dialog, text)
            .map_or((own_answer(&dialog), Some((&profile.typing.own_answer, text))), |option| {
                (Some(option), None)
            }),
        Choice::Deny { reason: Some(reason) }
            if !profile.typing.reason.is_empty()
                && refusing(&dialog).is_some()
                && session.status().outcome.is_none()
                && session.status().turn.0 > 0 =>
        {
            (refusing(&dialog), Some((&profile.typing.reason, reason)))
        }
        Choice::Deny { reason } => {
            answering.close_with(Key::ESCAPE).await?;
            // In some agents a refusal is only a tool's result, and the turn goes on.
            if !session.comes_to(AFTERMATH * 2, || !session.status().activity.is_busy()).await
                && session.status().outcome.is_none()
            {
                stop_turn(session).await?;
            }
            return if let Some(reason) = reason {
                reply(session, &answering.request, reason.clone()).await
            } else {
                Ok(())
            };
        }
    };
    let Some(option) = option else {
        return refuse(match &dialog.options[..] {
            [] => "cotter cannot read this dialog's options; `cotter screen` shows it, and `cotter keys` types into it".to_owned(),
            options => format!("no option does just that; `cotter answer` takes one of: {}", options.join(" · ")),
        });
    };
    answering.select(option).await?;
    if let Some((opener, words)) = words {
        answering.fill(opener, words).await?;
    }
    answering.close_with(Key::ENTER).await
}

/// Esc on an idle agent may open its rewind menu, so it is pressed only while a turn runs.
async fn stop_turn(session: &Session) -> Result<()> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approving_never_widens_what_is_allowed() {
        for (options, expected) in [
            (&["Yes, and use auto mode", "Yes, manually approve edits", "No"][..], Some(1)),
            (
                &["Yes, clear context and auto-accept edits", "Yes, and bypass permissions", "No"],
                None,
            ),
            (&["Yes, and switch to default (ask each time) for this session", "No"], Some(0)),
            (&["Allow always", "Allow for this session", "Allow once"], Some(2)),
            (&["Trust folder (autoparts)", "Don't trust"], Some(0)),
        ] {
            let dialog = Dialog {
                options: options.iter().map(|&label| label.into()).collect(),
                ..Dialog::default()
            };
            assert_eq!(agreeing(&dialog), expected, "{options:?}");
        }
    }
}
