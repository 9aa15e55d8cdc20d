//! Putting a session to sleep, and what it has to leave behind to be woken.

use std::convert::Infallible;
use std::time::Duration;

use cotter_agents::again::transplanted;
use cotter_api::{Code, Problem};
use cotter_conversation::status::Activity;
use cotter_os::process;
use cotter_session::{Error, Typed};
use cotter_wire::{Cause, Verb};
use jiff::{SignedDuration, Timestamp};
use tokio::time::timeout;

use super::{Life, Session, State, sleep_till};
use crate::{Result, launch};

/// Well past the holder's own last resort.
const CLOSING: Duration = Duration::from_secs(15);
/// An agent that leaves its shell unasked may be the first to go in a shutdown.
const DOUBT: SignedDuration = SignedDuration::from_secs(10);

const OBEYING: SignedDuration = SignedDuration::from_secs(1);
/// An agent's last word comes a moment after its answer.
const FINISHING: Duration = Duration::from_secs(2);

fn name_of(pid: u32) -> Option<String> {
    let first = process::arguments(pid).into_iter().next()?;
    Some(first.to_string_lossy().rsplit('/').next()?.to_owned())
}

impl Session {
    /// A process that would end with it, and is neither its shell nor its agent nor one of that one's servers.
    ///
    /// Agents run their tools in sessions of their own, or leave them to the holder, but not their servers.
    fn background_work(&self) -> Option<String> {
        let (holder, program) =
            (self.folder.holder()?, self.state(|state| Some(state.info.as_ref()?.pid))?);
        let agent = self.occupant().map(|agent| agent.pid.unwrap_or(program));
        let own: Vec<_> = process::lineage(agent.unwrap_or(program)).collect();
        let is_server = |pid: u32| {
            process::session_leader(pid) == Some(program)
                && process::lineage(pid).any(|above| Some(above) == agent)
        };
        process::descendants(holder)
            .into_iter()
            .filter(|&pid| !own.contains(&pid) && !is_server(pid))
            .find_map(name_of)
    }

    /// What keeps it awake.
    fn hindrance(&self) -> Option<String> {
        let (view, description) = (self.view(), self.description());
        let can_return = match self.occupant() {
            Some(occupant) => occupant.agent.is_some(),
            None => description.is_login_shell || launch::is_shell(&description.argv),
        };
        Some(match view.status.activity {
            _ if description.ephemeral => "is ephemeral, and keeps nothing to wake from".to_owned(),
            _ if !can_return => "runs a command that cotter could not resume".to_owned(),
            Activity::Working | Activity::Stalled => {
                "is working (see `cotter wait` and `interrupt`)".to_owned()
            }
            Activity::Blocked => "needs a person".to_owned(),
            Activity::Starting | Activity::Unreachable => {
                format!("is {}", <&str>::from(view.status.activity))
            }
            _ if cotter_os::file::is_nearly_full(self.folder.path()) => {
                "has no room on the disk for its scrollback".to_owned()
            }
            _ if view.viewers > 0 => "has a terminal attached".to_owned(),
            _ if view.queued > 0 => "has prompts queued".to_owned(),
            _ if view.agent.is_some() && self.input_box().as_deref() != Some("") => {
                "does not show an empty input box".to_owned()
            }
            _ if view.agent.is_some()
                && view.conversation.is_none()
                && self.queue.last(|_| true).is_some() =>
            {
                "is bound to no conversation".to_owned()
            }
            _ => format!("has {} running in the background", self.background_work()?),
        })
    }

    pub async fn sleep(&self) -> Result<()> {
        let (_turnover, _hands) = (self.turnover.lock().await, self.hands.lock().await);
        let name = self.description().name;
        self.catch_up().await;
        self.comes_to(FINISHING, || {
            let status = self.status();
            !status.activity.is_busy() || status.outcome.is_none()
        })
        .await;
        // Agents run git and the like by themselves, just after a turn.
        self.comes_to(FINISHING, || {
            self.occupant().is_none()
                || self.status().activity.is_busy()
                || self.background_work().is_none()
        })
        .await;
        if self.has_ended() {
            return if self.state(|state| state.is_asleep) {
                Ok(())
            } else {
                Err(Error::Ended(name.to_string()).into())
            };
        }
        let stays = |why: String| {
            Problem::new(Code::Conflict, format!("session {name} {why}, so it stays awake"))
        };
        self.hindrance().map_or(Ok(()), |why| Err(stays(why)))?;
        self.note_typed_agent();
        self.ask(Verb::Rest { if_unchanged: self.marks() }).await.map_err(|problem| {
            Problem::new(Code::Conflict, format!("session {name} stays awake: {problem}"))
        })?;
        timeout(CLOSING, self.ended()).await.map_err(|_| stays("survived SIGKILL".to_owned()))
    }

    fn sleep_due(&self, refused_at: Option<Timestamp>) -> Option<Timestamp> {
        let span = self
            .config()
            .sleep_after
            .filter(|_| matches!(self.status().activity, Activity::Ready | Activity::Failed))?;
        let used_at = self.state(|state| {
            Some(state.occupant.as_ref()?.since)
                .max(state.terminal.typed_at)
                .filter(|_| state.occupant.is_some())
        })?;
        let seen = self.observations();
        let last = seen
            .words
            .iter()
            .map(|word| word.at)
            .chain(seen.transcript.time)
            .chain(refused_at)
            .fold(used_at, Timestamp::max);
        last.checked_add(span.max(SignedDuration::from_secs(1))).ok()
    }

    pub(super) async fn sleep_when_idle(&self) -> Infallible {
        let (mut changes, mut settings, mut refused_at) =
            (self.changes(), self.settings.clone(), None);
        loop {
            tokio::select! {
                () = sleep_till(self.sleep_due(refused_at)) => refused_at = self.sleep().await.err().map(|_| Timestamp::now()).or(Some(Timestamp::MAX)),
                Ok(()) = settings.changed() => {}
                _ = changes.changed() => {}
            }
        }
    }

    pub(super) fn note_typed_agent(&self) {
        let typed = self
            .occupant()
            .filter(|occupant| occupant.agent.is_some())
            .and_then(|occupant| occupant.pid)
            .map(|pid| {
                let words = process::arguments(pid);
                let argv: Vec<_> =
                    words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
                let own = process::working_folder(pid);
                let (argv, cwd) = match self.state(|state| state.workplace.clone()) {
                    Some(place) if place.pid == pid => {
                        (transplanted(&argv, &own.unwrap_or_default()), Some(place.folder))
                    }
                    _ => (argv, own.map(|cwd| cwd.to_string_lossy().into_owned())),
                };
                let variables = launch::variables_of_process(
                    pid,
                    &self.description().variables,
                    &self.config(),
                );
                Typed { argv, cwd, variables }
            });
        // A process that has just gone has no arguments.
        if typed.as_ref().is_none_or(|typed| !typed.argv.is_empty()) && typed != self.folder.typed()
        {
            self.folder.set_typed(typed.as_ref()).unwrap_or_else(crate::log);
        }
    }

    /// Keeps a note of the agent that has been typed into its shell.
    pub(super) async fn follow_typed_agent(&self) -> Infallible {
        let pid = |state: &State| state.occupant.as_ref().and_then(|occupant| occupant.pid);
        self.until(State::is_running).await;
        loop {
            let (known, typed_at) = self.state(|state| (pid(state), state.terminal.typed_at));
            let now = Timestamp::now();
            let doubt = (known.is_none() && typed_at.is_none_or(|at| at + OBEYING < now))
                .then(|| now + DOUBT);
            let moved = || self.until(|state| pid(state) != known);
            if doubt.is_some() && self.folder.typed().is_some() {
                tokio::select! {
                    () = sleep_till(doubt) => {}
                    () = moved() => continue,
                }
            }
            if self.state(State::is_running) && !self.folder.is_resting() {
                self.note_typed_agent();
            }
            moved().await;
        }
    }

    /// Reads how it ended. Its holder may still find out that the machine is shutting down.
    pub(super) async fn settle_ending(&self) {
        let is_doubtful = || {
            self.state(|state| state.info.as_ref()?.exit).is_some_and(|exit| {
                exit.cause == Cause::Doubtful && exit.at.0 + 15_000 > cotter_wire::Millis::now().0
            })
        };
        if !is_doubtful() {
            return;
        }
        let folder = self.feeds.watches.subscribe(vec![self.folder.path().to_owned()]);
        let mut changes = folder.changes();
        let _ = timeout(CLOSING, async {
            loop {
                self.reread_ending();
                if !is_doubtful() || changes.changed().await.is_err() {
                    break;
                }
            }
        })
        .await;
    }

    pub fn reread_ending(&self) {
        let (info, is_asleep) = (self.folder.last_info(), self.folder.is_asleep());
        self.update(|state| {
            (state.info, state.is_asleep) = (info.or(state.info.take()), is_asleep)
        });
    }

    /// Begins to follow it anew, if anybody has woken it.
    pub fn notice_waking(&self) {
        let Some(before) = self.state(|state| {
            (state.is_settled && state.is_asleep).then_some(state.description.woken_at)
        }) else {
            return;
        };
        if let Some(description) =
            self.folder.description().ok().filter(|now| now.woken_at != before)
        {
            self.update(|state| state.begin_life(description));
        }
    }

    /// Whether it has been woken. Otherwise it is over for good.
    pub async fn await_waking(&self) -> bool {
        self.update(|state| state.is_settled = true);
        self.notice_waking();
        self.until(|state| state.life != Life::Ended || !state.is_asleep).await;
        !self.has_ended()
    }
}
