//! Keys that reach an agent only if nothing has happened since the last look at it.

use std::fs::File;
use std::time::{Duration, SystemTime};

use cotter_api::{Code, Problem};
use cotter_conversation::status::Sight;
use cotter_screen::keys::Key;
use cotter_wire::{Answer, Bytes, Marks, Verb, Write, Written};
use tokio::time::{Instant, sleep, timeout_at};

use crate::session::Session;
use crate::{Result, blocking};

/// An agent that has not drawn the effect of a key by now has ignored it.
pub const REACTION: Duration = Duration::from_secs(5);
/// A dialog is drawn within this time after the agent has said that it is blocked.
pub const DRAWING: Duration = Duration::from_secs(2);
/// For what follows a key without a word: a turn's end, a prompt put back, a field that opens.
pub const AFTERMATH: Duration = Duration::from_millis(500);
/// A dialog opens within this time after the hook that comes before it, or not at all.
const OPENING: Duration = Duration::from_millis(700);
/// No terminal has these, so a write on this condition only finds out whether its key is known.
pub const NEVER: Marks = Marks { typed: u64::MAX, reports: u64::MAX };

impl Session {
    pub fn marks(&self) -> Marks {
        self.state(|state| state.terminal.marks)
    }

    /// Any sign of one is a reason not to type.
    pub(super) fn has_dialog(&self) -> bool {
        self.assessment().may_have_dialog
    }

    /// The same, once it is sure enough to tell a person.
    pub(super) fn asks_in_dialog(&self) -> bool {
        self.has_dialog() && self.status().request().is_some()
    }

    /// An agent says that it is blocked a moment before it draws what it asks.
    pub async fn let_dialog_be_drawn(&self) {
        let is_drawn =
            || !self.has_dialog() || matches!(self.observations().screen, Sight::Dialog(_));
        if self.occupant().is_some() && !is_drawn() {
            self.comes_to(DRAWING, is_drawn).await;
        }
    }

    /// The text in the input box, if keys would go there.
    pub fn input_box(&self) -> Option<String> {
        let text = self.state(|state| match &state.terminal.sight {
            Sight::Input(text) if state.is_running() && !state.terminal.is_behind => {
                Some(text.clone())
            }
            _ => None,
        });
        text.filter(|_| !self.has_dialog())
    }

    pub(super) fn spell(&self, keys: &[Key]) -> Bytes {
        let modes = self.state(|state| state.terminal.modes);
        Bytes(keys.iter().flat_map(|key| key.bytes(modes)).collect())
    }

    pub(super) async fn write(&self, write: Write) -> Result<Written> {
        match self.ask(Verb::Write(write)).await?.0 {
            Answer::Written(written) => Ok(written),
            _ => Err(Problem::new(
                Code::Unreachable,
                "its holder gave the answer to another question",
            )),
        }
    }

    /// Waits until anything is learnt, or else looks once more at `latest`.
    pub(super) async fn next_sight(&self, latest: Instant) {
        let mut changes = self.changes();
        self.watch_output();
        if timeout_at(latest, changes.changed()).await.is_err() {
            self.look().await;
        }
    }

    /// Looks at each change of the screen until `is_right` holds, and says whether it did in time.
    pub async fn comes_to(&self, patience: Duration, is_right: impl Fn() -> bool) -> bool {
        let deadline = Instant::now() + patience;
        self.look().await;
        while !is_right() && Instant::now() < deadline && !self.has_ended() {
            self.next_sight(deadline.min(Instant::now() + patience / 8)).await;
        }
        is_right()
    }

    /// By keys that do nothing in an empty box. Ctrl-C would be quicker, and there it quits.
    pub(super) async fn clear_input_box(&self) -> Result<bool> {
        const LINE: [Key; 4] = [Key::ctrl('k'), Key::ctrl('u'), Key::BACKSPACE, Key::DELETE];
        let typed = self.marks().typed;
        while let Some(before) =
            self.input_box().filter(|text| !text.is_empty() && self.marks().typed == typed)
        {
            let data = self.spell(&LINE.repeat(before.lines().count() + 1));
            let written = self
                .write(Write { data, if_unchanged: Some(self.marks()), ..Write::default() })
                .await?;
            let patience = if written == Written::Now { REACTION } else { Duration::ZERO };
            let has_changed = self
                .comes_to(patience, || self.input_box().is_some_and(|text| text != before))
                .await;
            if written == Written::Now && !has_changed {
                break;
            }
        }
        Ok(self.input_box().is_some_and(|text| text.is_empty()))
    }

    /// Keeps the agent from opening a dialog, for as long as the file is open.
    pub(super) async fn close_gate(&self) -> Result<File> {
        let path = self.folder.gate();
        let (gate, passed) = blocking(move || {
            let passed = || path.metadata().and_then(|file| file.modified()).ok();
            let was_there = passed().is_some();
            let gate = cotter_os::file::private().open(&path)?;
            gate.lock().map(|()| (gate, passed().filter(|_| was_there)))
        })
        .await??;
        let since =
            passed.and_then(|at| SystemTime::now().duration_since(at).ok()).unwrap_or(OPENING);
        sleep(OPENING.saturating_sub(since)).await;
        Ok(gate)
    }
}
