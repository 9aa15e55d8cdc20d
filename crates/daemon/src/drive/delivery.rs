//! Gets one prompt from the paste to the agent's record of it.
//!
//! Each write has a key, which the holder remembers. So a daemon that takes over in the middle
//! finds out what has been typed, and types nothing twice.

use std::fs::File;
use std::time::Duration;

use cotter_api::Delivery;
use cotter_conversation::{Body, Cursor, Kind, Kinds, Selection};
use cotter_screen::keys::Key;
use cotter_wire::{Bytes, Marks, Write, Written};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::MutexGuard;
use tokio::time::Instant;

use super::keyboard::NEVER;
use super::queue::{Attempt, Milestone, Phase, Prompt, Recorded, Step};
use super::text;
use crate::Result;
use crate::session::{Session, State};

/// Enter is pressed again only if the text is seen to be still there after this long.
const SWALLOWED: Duration = Duration::from_secs(2);
const MOST_ENTERS: u32 = 3;
/// How long an idle agent is given to show a paste, or to record what it has taken.
const PATIENCE: Duration = Duration::from_secs(15);
/// An agent whose conversation cannot be read has started on a prompt by now, or is done with it.
const UNSEEN_START: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Keeps other keys of cotter's, and new dialogs, away until the agent has taken the prompt.
pub struct Hold<'a> {
    pub _hands: MutexGuard<'a, ()>,
    pub _gate: Option<File>,
}

struct Errand<'a> {
    session: &'a Session,
    prompt: Prompt,
    attempt: Attempt,
    pasted: String,
    hold: Option<Hold<'a>>,
    phase: Phase,
    /// When the phase began or, if that is later, the agent was last busy.
    since: Instant,
    enters: u32,
}

/// `begun` is absent where an earlier daemon began it.
pub async fn complete<'a>(
    session: &'a Session,
    prompt: Prompt,
    begun: Option<Hold<'a>>,
) -> Result<()> {
    let is_fresh = begun.is_some();
    let Some(mut errand) = Errand::of(session, prompt, begun) else { return Ok(()) };
    let step = errand.run(is_fresh).await?;
    errand.finish(step).await
}

pub async fn give_up(session: &Session, prompt: Prompt) -> Result<()> {
    let Some(mut errand) = Errand::of(session, prompt, None) else { return Ok(()) };
    let step =
        errand.find_record().await.unwrap_or_else(|| errand.without_agent("the session ended"));
    errand.finish(step).await
}

impl<'a> Errand<'a> {
    fn of(session: &'a Session, prompt: Prompt, hold: Option<Hold<'a>>) -> Option<Self> {
        let Step::Typing(attempt) = prompt.step.clone() else { return None };
        let profile =
            session.occupant().map(|occupant| occupant.profile.clone()).unwrap_or_default();
        let pasted = text::to_paste(&prompt.asked.text, prompt.asked.command, &profile);
        Some(Self {
            session,
            prompt,
            attempt,
            pasted,
            hold,
            phase: Phase::Pasted,
            since: Instant::now(),
            enters: 0,
        })
    }

    fn without_agent(&self, why: &str) -> Step {
        let has_obeyed = self.prompt.asked.command
            && ["/exit", "/quit"].contains(&self.prompt.asked.text.trim());
        if has_obeyed { Step::Delivered(None) } else { Step::Unconfirmed(why.to_owned()) }
    }

    async fn finish(self, step: Step) -> Result<()> {
        // Whoever hears of the delivery must find the turn begun.
        self.session.read_transcript().await;
        let end = |prompt: &mut Prompt| (prompt.step, prompt.shown) = (step, self.prompt.shown);
        self.session.move_prompt(&self.prompt.id, Delivery::Typing, end).await.map(drop)
    }

    async fn write(&self, what: &str, data: Bytes, marks: Marks) -> Result<Written> {
        let key = Some(format!("{} {} {what}", self.prompt.id, self.prompt.attempts));
        self.session
            .write(Write {
                data,
                key,
                if_unchanged: Some(marks),
                paste: what == "paste",
                typed: false,
            })
            .await
    }

    async fn press_enter(&mut self, marks: Marks) -> Result<bool> {
        let written = self
            .write(&format!("enter {}", self.enters), self.session.spell(&[Key::ENTER]), marks)
            .await?;
        if written != Written::Refused {
            self.enters += 1;
            self.enter(Phase::Entered);
        }
        Ok(written != Written::Refused)
    }

    fn enter(&mut self, phase: Phase) {
        (self.phase, self.since) = (phase, Instant::now());
    }

    async fn run(&mut self, is_fresh: bool) -> Result<Step> {
        let marks = if is_fresh { self.attempt.marks } else { NEVER };
        if self.write("paste", Bytes(self.pasted.clone().into()), marks).await? == Written::Refused
        {
            return Ok(Step::Queued);
        }
        while !is_fresh && self.press_enter(NEVER).await? {}
        self.since = Instant::now();
        self.resume_clock();
        loop {
            if !is_fresh {
                self.save_milestone().await?;
            }

            self.session.next_sight(Instant::now() + TICK).await;
            if let Some(step) = self.find_record().await {
                return Ok(step);
            }
            if let Some(step) = self.react().await? {
                return Ok(step);
            }
        }
    }

    /// Only the waits before an Enter: the others end in giving up, and may safely begin again.
    fn resume_clock(&mut self) {
        if let Some(Milestone { phase: phase @ (Phase::Landed | Phase::Entered), enters, at }) =
            self.attempt.reached
            && enters == self.enters
        {
            let passed =
                Duration::try_from(Timestamp::now().duration_since(at)).unwrap_or_default();
            (self.phase, self.since) = (phase, self.since - passed.min(SWALLOWED * MOST_ENTERS));
        }
    }

    async fn save_milestone(&mut self) -> Result<()> {
        let (phase, enters) = (self.phase, self.enters);
        if self.attempt.reached.is_none_or(|saved| (saved.phase, saved.enters) != (phase, enters)) {
            self.attempt.reached = Some(Milestone { phase, enters, at: Timestamp::now() });
            let step = Step::Typing(self.attempt.clone());
            self.session
                .move_prompt(&self.prompt.id, Delivery::Typing, |prompt| prompt.step = step)
                .await?;
        }
        Ok(())
    }

    fn is_undisturbed(&self) -> bool {
        self.session.marks().typed == self.attempt.marks.typed
    }

    /// Acts on the last look. Returns how it has ended, if it has.
    async fn react(&mut self) -> Result<Option<Step>> {
        let session = self.session;
        let unconfirmed = |why: &str| Ok(Some(Step::Unconfirmed(why.to_owned())));
        let Some(occupant) = session.occupant() else {
            return Ok(Some(self.without_agent("the agent left the session")));
        };
        let (is_busy, has_dialog) = (session.status().activity.is_busy(), session.has_dialog());
        let leaves_no_record = self.prompt.asked.command || occupant.agent.is_none();
        let shown = session.input_box();
        match (self.phase, shown.as_deref()) {
            (Phase::Entered, _) if has_dialog => self.enter(Phase::Taken),
            (Phase::Pasted | Phase::Disturbed, _) if has_dialog => self.enter(Phase::Disturbed),
            (Phase::Landed | Phase::Entered, Some("")) => self.enter(Phase::Taken),
            // A command may open a screen of its own, which can look like the box.
            (Phase::Entered, shown)
                if leaves_no_record
                    && shown.is_none_or(|shown| !text::could_show(shown, &self.pasted))
                    && (is_busy || self.since.elapsed() > UNSEEN_START) =>
            {
                self.enter(Phase::Taken)
            }
            (Phase::Disturbed, Some("")) if self.since.elapsed() > SWALLOWED => {
                return Ok(Some(Step::Queued));
            }
            (Phase::Taken, _) | (_, None | Some("")) => {}
            (phase, Some(shown)) => {
                let digest = Some(text::digest(shown));
                let is_ours = text::could_show(shown, &self.pasted)
                    && (self.is_undisturbed()
                        || phase == Phase::Disturbed
                        || digest == self.prompt.shown
                        || digest == Some(self.prompt.digest));
                if is_ours {
                    self.prompt.shown = digest;
                    if matches!(phase, Phase::Pasted | Phase::Disturbed) {
                        self.enter(Phase::Landed);
                    }
                    return self
                        .submit(Duration::from_millis(occupant.profile.typing.enter_after_ms))
                        .await;
                } else if self.since.elapsed() > SWALLOWED {
                    return unconfirmed(
                        "other text joined it in the input box, so Enter was not pressed",
                    );
                }
            }
        }
        if self.phase == Phase::Taken || has_dialog {
            self.hold = None;
        }
        if self.phase == Phase::Taken
            && leaves_no_record
            && self.enters > 0
            && (is_busy || has_dialog || self.since.elapsed() > UNSEEN_START)
        {
            return Ok(Some(Step::Delivered(None)));
        }
        if has_dialog || (is_busy && self.phase == Phase::Taken) {
            self.since = Instant::now();
        }
        match self.phase {
            _ if self.since.elapsed() < PATIENCE => Ok(None),
            Phase::Pasted | Phase::Disturbed => unconfirmed("it was not seen in the input box"),
            _ if session.state(State::conversation).is_none() => {
                unconfirmed("the session is bound to no conversation; `cotter doctor` says why")
            }
            _ => unconfirmed("the agent has not recorded it"),
        }
    }

    /// The box holds the prompt and nothing else.
    async fn submit(&mut self, pause: Duration) -> Result<Option<Step>> {
        let (session, is_busy) = (self.session, self.session.status().activity.is_busy());
        let is_due =
            self.since.elapsed() >= if self.enters == 0 { pause } else { SWALLOWED * self.enters };
        if !is_due
            || !session.takes(&self.prompt)
            || (is_busy && self.hold.as_ref().is_some_and(|hold| hold._gate.is_none()))
        {
            self.hold.take_if(|_| is_due);
            return Ok(None);
        }
        if self.enters == MOST_ENTERS {
            return Ok(Some(Step::Unconfirmed("the agent leaves it in the input box".to_owned())));
        }
        if self.hold.is_none() {
            let _hands = session.hands.lock().await;
            self.hold = Some(Hold {
                _hands,
                _gate: if is_busy { Some(session.close_gate().await?) } else { None },
            });
            session.look().await;
            return Ok(None);
        }
        if !self.press_enter(session.marks()).await? {
            session.look().await;
        }
        Ok(None)
    }

    async fn find_record(&mut self) -> Option<Step> {
        let (agent, binding) =
            self.session.state(State::conversation).filter(|_| !self.prompt.asked.command)?;
        let prompts = Kinds::NONE.with(Kind::User);
        let known = self
            .attempt
            .after
            .as_ref()
            .filter(|(read, _)| *read == binding)
            .map(|(_, cursor)| *cursor);
        let lease = self.session.feeds.lease(agent, binding.clone());
        let batch = lease.read(move |transcript| {
            let selection = Selection { kinds: prompts, ..Selection::default() };
            if let Some(batch) =
                known.map(|after| transcript.read(after, &selection)).transpose()?.flatten()
            {
                return Ok(Some((batch, true)));
            }
            // The prompt has moved the agent to another conversation, or the file was rewritten.
            let place = transcript.place_before_last(4, prompts)?;
            Ok(transcript
                .read(Cursor { place, ..Cursor::default() }, &selection)?
                .map(|batch| (batch, false)))
        });
        let (batch, is_all_new) = batch.await.ok()??;
        self.attempt.after =
            Some((binding.clone(), Cursor { place: batch.end, ..Cursor::default() }));

        // An agent may record a path as an image, so with nobody else typing any prompt is this one.
        let is_only_sender = self.enters > 0 && self.is_undisturbed();
        let earliest = self.attempt.began - SignedDuration::from_secs(1);
        let event = batch.events.into_iter().rfind(|event| {
            let is_same = matches!(&event.body, Body::User { text } if text::digest(text) == self.prompt.digest);
            (is_all_new || event.time >= Some(earliest)) && (is_same || (is_only_sender && (is_all_new || event.time >= Some(self.attempt.began))))
        })?;
        Some(Step::Delivered(Some(Recorded {
            agent: agent.name().to_owned(),
            binding,
            cursor: event.cursor,
            turn: event.turn,
        })))
    }
}
