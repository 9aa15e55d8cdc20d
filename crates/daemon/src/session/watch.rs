//! Looks at a session's terminal whenever its holder says that something has happened.

use std::convert::Infallible;
use std::time::Duration;

use cotter_api::{Code, Problem};
use cotter_session::Error;
use cotter_wire::{Answer, Dump, Event, Hello, Report, Verb};
use futures_util::future::OptionFuture;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{sleep, timeout};

use super::occupant::{Job, Occupant};
use super::{Life, Session, timestamp};
use crate::Result;
use crate::link::Link;

/// A holder that has not answered by now is shown as unreachable, until it does.
pub const PATIENCE: Duration = Duration::from_secs(1);
/// How often output alone is worth a look: for an agent's screen, and for an agent's arrival.
const AGENT_PACE: Duration = Duration::from_millis(200);
const SHELL_PACE: Duration = Duration::from_millis(500);
/// A frame that is not finished by now is read as it stands, as a terminal would show it.
const FRAME: SignedDuration = SignedDuration::from_millis(400);

struct Glance {
    hello: Box<Hello>,
    reports: Vec<Report>,
    dump: Option<(Dump, Vec<u8>)>,
}

impl Glance {
    async fn take(link: &Link, after: u64, with_screen: bool) -> Option<Self> {
        // The marks are taken first, so that whatever happens during the look refuses a write.
        let (hello, reports) = (link.ask(Verb::Hello), link.ask(Verb::Reports { after }));
        let dump = with_screen.then(|| link.ask(Verb::Dump { history: false, ansi: true }));
        let (Answer::Hello(hello), Answer::Reports(reports)) =
            (hello.await.ok()?.0, reports.await.ok()?.0)
        else {
            return None;
        };
        let dump = match OptionFuture::from(dump).await.transpose().ok()? {
            Some((Answer::Dump(dump), text)) => Some((dump, text)),
            _ => None,
        };
        Some(Self { hello, reports, dump })
    }

    /// Half of one frame over half of the last reads as a dialog that the agent never showed.
    async fn between_frames(link: &Link, after: u64, with_screen: bool) -> Option<Self> {
        let start = Timestamp::now();
        loop {
            let glance = Self::take(link, after, with_screen).await?;
            let drawn_at =
                glance.hello.info.as_ref().map_or(start, |info| timestamp(info.active_at));
            let is_mid_frame = glance.dump.as_ref().is_some_and(|(dump, _)| dump.mid_frame);
            if !is_mid_frame || Timestamp::now() > drawn_at.min(start) + FRAME {
                return Some(glance);
            }
            sleep(Duration::from_millis(2)).await;
        }
    }
}

impl Session {
    pub(super) async fn follow_holder(&self) {
        const FIRST_PAUSE: Duration = Duration::from_millis(5);
        let mut pause = FIRST_PAUSE;
        while self.folder.holder().is_some() {
            let why = match self.listen().await {
                Ok(()) => break,
                Err(Error::Unreachable(why)) => Some(why),
                // It is most likely ending.
                Err(Error::Io(_) | Error::Ended(_) | Error::Asleep(_)) if pause < PATIENCE => None,
                Err(error) => Some(error.to_string()),
            };
            if let Some(why) = why {
                self.update(|state| state.life = Life::Unreachable(why));
            }
            sleep(pause).await;
            pause = (pause * 2).min(PATIENCE * 5);
        }
        let (saved, is_asleep) =
            (self.folder.last_info(), self.folder.is_asleep() || self.folder.holder().is_some());
        self.hear_hooks();
        self.update(|state| {
            state.is_asleep = is_asleep;
            let heard_of_exit = state.info.take_if(|info| info.exit.is_some());
            (state.info, state.life, state.link) =
                (heard_of_exit.or(saved).or(state.info.take()), Life::Ended, None);
            state.occupant.take_if(|occupant| occupant.pid.is_some());
        });
    }

    /// Returns `Ok` at the program's exit.
    async fn listen(&self) -> cotter_session::Result<()> {
        let (link, pump, hello) =
            Link::open(crate::link::connect(self.folder.clone()).await?).await?;
        // It may have been woken before its end was heard of.
        let description = self.folder.description()?;
        self.update(|state| {
            if description.woken_at != state.description.woken_at {
                state.begin_life(description);
            }
            (state.info, state.link) = (hello.info, Some(link));
        });
        tokio::select! {
            ended = pump.run(|event| self.hear(event)) => ended,
            never = self.keep_looking() => match never {},
        }
    }

    fn hear(&self, event: &Event) {
        let mut state = crate::locked(&self.state);
        let has_title_signs =
            state.occupant.as_ref().is_some_and(|occupant| occupant.profile.title.ready.is_some());
        match (event, &mut state.info) {
            (Event::Exit(exit), Some(info)) => info.exit = Some(*exit),
            (Event::Active { at }, Some(info)) => info.active_at = *at,
            (Event::Title { title }, Some(info)) if !has_title_signs => {
                title.clone_into(&mut info.title)
            }
            _ => self.stirred.notify_one(),
        }
    }

    async fn keep_looking(&self) -> Infallible {
        loop {
            self.look().await;
            let pace = if self.occupant().is_some() { AGENT_PACE } else { SHELL_PACE };
            // A flood of reports must leave time for the other sessions.
            let (rest, stirred) = (sleep(Duration::from_millis(1)), self.stirred.notified());
            if timeout(pace, async { tokio::join!(rest, stirred) }).await.is_err() {
                self.watch_output();
                self.stirred.notified().await;
            }
        }
    }

    /// Has the next output looked at, at once.
    pub fn watch_output(&self) {
        self.state(|state| {
            state
                .link
                .as_ref()
                .map(|link| drop(link.ask(Verb::Watch { after: state.terminal.end })))
        });
    }

    pub async fn ask(&self, verb: Verb) -> Result<(Answer, Vec<u8>)> {
        let link = self.state(|state| state.link.clone());
        let link = link.ok_or_else(|| {
            Problem::new(
                Code::Unreachable,
                "the session has ended, or is unreachable; `cotter status` says which",
            )
        })?;
        Ok(link.ask(verb).await?)
    }

    /// Learns how the terminal stands at this moment, unless its holder does not say.
    pub async fn look(&self) {
        let look = async {
            let _one_at_a_time = self.looking.lock().await;
            self.look_at_terminal().await
        };
        match timeout(PATIENCE, look).await {
            Ok(Some(is_worth_a_search)) => {
                self.find_conversation(is_worth_a_search).await;
                self.note_move().await;
            }
            Ok(None) => {}
            Err(_) => {
                self.update(|state| {
                    state.life =
                        if state.life == Life::Ended { Life::Ended } else { Life::silent() }
                });
                self.stirred.notify_one();
            }
        }
    }

    /// Returns whether the program has reported anything since the last look.
    async fn look_at_terminal(&self) -> Option<bool> {
        let config = self.config();
        let (link, program, job, known, after) = self.state(|state| {
            Some((
                state.link.clone()?,
                state.info.as_ref()?.pid,
                state.job,
                state.occupant.clone(),
                state.terminal.last_report,
            ))
        })?;
        let (job, occupant) = match known {
            Some(launched) if launched.pid.is_none() => {
                (None, Some(launched.with_profile_from(&config)))
            }
            known => {
                let job = Job::of(program, job);
                (job, job.and_then(|job| Occupant::find(job, program, known, &config)))
            }
        };
        let Glance { hello, reports, dump } =
            Glance::between_frames(&link, after, occupant.is_some()).await?;
        let screen = match (&occupant, &dump) {
            (Some(occupant), Some((dump, text))) => {
                Some((&*occupant.profile, *dump, str::from_utf8(text).ok()?))
            }
            _ => None,
        };
        let (has_reported, heard) =
            (!reports.is_empty(), crate::locked(&self.spool).read().clone());
        self.update(|state| {
            if state.life == Life::Ended {
                return;
            }
            let profile = occupant.as_ref().map(|occupant| &*occupant.profile);
            reports.into_iter().for_each(|report| state.terminal.hear(report, profile));
            state.terminal.see(&hello, screen);
            (state.job, state.occupant, state.heard, state.life) =
                (job, occupant.clone(), heard, Life::Running);
            if state.info.as_ref().is_none_or(|info| info.exit.is_none()) {
                (state.info, state.viewers) = (hello.info.clone(), hello.viewers);
            }
        });
        Some(has_reported)
    }
}
