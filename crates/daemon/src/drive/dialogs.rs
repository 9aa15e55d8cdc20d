//! Answers a dialog with the keys that a person would press.
//!
//! What is on the screen is what gets answered, so a person in the terminal can always be first.

use std::time::Duration;

use cotter_api::{Answer, Choice, Code, NewPrompt, Problem};
use cotter_conversation::status::{Attention, AttentionKind, Dialog, Sight};
use cotter_screen::keys::Key;
use cotter_wire::{Bytes, Write, Written};

use super::interrupt::stop_turn;
use super::keyboard::{AFTERMATH, DRAWING, REACTION};
use super::options::{agreeing, all_named, named, numbered, own_answer, refusing};
use super::{submit, text};
use crate::Result;
use crate::session::{Session, sleep_till};

/// An agent may ignore a key that comes sooner after its dialog, as one meant for something else.
const GUARD: Duration = Duration::from_millis(400);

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

fn unmatched(dialog: &Dialog) -> Problem {
    let takes =
        if dialog.ticks.is_empty() { "one of" } else { "any of these, with commas between" };
    let message = match &dialog.options[..] {
        [] => "cotter cannot read this dialog's options; `cotter screen` shows it, and `cotter keys` types into it".to_owned(),
        options => format!("no option does just that; `cotter answer` takes {takes}: {}", options.join(" · ")),
    };
    Problem::new(Code::Conflict, message)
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
    async fn tick(&mut self, dialog: &Dialog, wanted: Option<Vec<usize>>) -> Result<()> {
        let wanted = wanted.ok_or_else(|| unmatched(dialog))?;
        if dialog.options.len() > 9 {
            return Err(lost());
        }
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
    submit(session, prompt.into(), Some(format!("answer to {}", request.request_id)))
        .await
        .map(drop)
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
    if !session.has_dialog() {
        return match choice {
            Choice::Text { text } if session.observations().transcript.question.is_some() => {
                reply(session, &request, text).await
            }
            _ => {
                let way = match session.state(|state| state.obstructed) {
                    Some(_) => "`cotter send --replace-draft` deletes that text",
                    None => "`cotter answer` or `cotter send` replies in words",
                };
                let message = format!("no dialog is open: {}; {way}", request.reason);
                Err(Problem::new(Code::Conflict, message))
            }
        };
    }
    let profile = session.occupant().map(|occupant| occupant.profile.clone()).unwrap_or_default();
    let mut answering = Answering { session, request, typed: session.marks().typed };
    let dialog = answering.shown().unwrap_or_default();
    let (option, words) = match &choice {
        Choice::Text { text } if !dialog.ticks.is_empty() => {
            return answering.tick(&dialog, all_named(&dialog, text)).await;
        }
        Choice::Options { numbers } if !dialog.ticks.is_empty() => {
            let wanted = numbers.iter().map(|&number| numbered(&dialog, number)).collect();
            return answering.tick(&dialog, wanted).await;
        }
        Choice::Options { numbers } => match numbers[..] {
            [number] => (numbered(&dialog, number), None),
            _ => (None, None),
        },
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
    let option = option.ok_or_else(|| unmatched(&dialog))?;
    answering.select(option).await?;
    if let Some((opener, words)) = words {
        answering.fill(opener, words).await?;
    }
    answering.close_with(Key::ENTER).await
}
