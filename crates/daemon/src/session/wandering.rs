//! Keeps up with an agent that goes to another conversation or folder, so that it is woken there.

use std::path::PathBuf;

use cotter_agents::spool::{self, Signal};
use cotter_agents::{Agent, Moved, Shown};
use cotter_conversation::Progress;
use cotter_conversation::status::Sight;
use jiff::Timestamp;

use super::{Session, State};
use crate::blocking;

/// Where an agent that was typed into a shell works.
#[derive(Clone, PartialEq)]
pub struct Workplace {
    pub pid: u32,
    pub folder: String,
}

impl State {
    /// Only if it is idle, and has been told something since its last turn. While it starts or quits, it may look as if it had moved.
    fn shown_since_turn(&self, commanded_at: Option<Timestamp>) -> Option<Shown> {
        let (occupant, info, seen) =
            (self.occupant.as_ref()?, self.info.as_ref()?, self.observations());
        let was_told = self.terminal.typed_at.max(commanded_at)
            > seen.transcript.time.max(Some(occupant.since));
        let is_idle = matches!(seen.screen, Sight::Input(_))
            && seen.transcript.outcome.is_some()
            && seen.workers.is_empty();
        let resume = self.terminal.resume.as_ref().filter(|resume| resume.at >= occupant.since);
        (was_told && is_idle).then(|| Shown {
            pid: occupant.pid.unwrap_or(info.pid),
            title: info.title.clone(),
            resume: resume.map(|resume| resume.what.clone()),
            topic: self.topic.clone(),
        })
    }
}

impl Session {
    /// Notes a change of conversation that no hook has told of.
    pub(super) async fn note_move(&self) {
        let Some((agent, binding)) = self.state(State::followed) else { return };
        let commanded_at =
            self.queue.last(|prompt| prompt.asked.command).map(|prompt| prompt.created_at);
        let left =
            self.state(|state| state.heard.left.clone()).filter(|left| left.what == binding.id);
        let has_gone_on =
            left.as_ref().is_some_and(|left| self.observations().transcript.since > Some(left.at));
        let id = binding.id.clone();
        let signal = match self.state(|state| state.shown_since_turn(commanded_at)) {
            _ if has_gone_on => Signal::Begun(id),
            None => return,
            Some(shown) => match blocking(move || agent.moved(&binding, &shown)).await {
                Ok(Some(Moved::To(other))) => Signal::Found(other.into()),
                Ok(Some(Moved::ToBlank)) if left.is_none() => Signal::Left(id),
                Ok(Some(Moved::Back)) if left.is_some() => Signal::Begun(id),
                _ => return,
            },
        };
        let spool = self.folder.spool();
        let _ = blocking(move || spool::append(&spool, agent.name(), signal)).await;
        self.hear_hooks();
    }

    /// Takes on the folder that the transcript names, if the agent really works there.
    pub(super) async fn follow_into(
        &self,
        agent: &'static dyn Agent,
        folder: String,
        progress: &Progress,
    ) {
        let Some(occupant) =
            self.occupant().filter(|occupant| progress.since > Some(occupant.since))
        else {
            return;
        };
        let Some(pid) = occupant.pid.or(self.state(|state| Some(state.info.as_ref()?.pid))) else {
            return;
        };
        let (place, is_typed) = (Workplace { pid, folder }, occupant.pid.is_some());
        let is_known = |state: &State| match is_typed {
            true => state.workplace.as_ref() == Some(&place),
            false => state.description.cwd == place.folder,
        };
        if self.state(is_known) {
            return;
        }
        let folder = PathBuf::from(&place.folder);
        if !blocking(move || folder.is_dir() && agent.works_in(&folder, pid)).await.unwrap_or(false)
        {
            return;
        }
        if is_typed {
            self.update(|state| state.workplace = Some(place));
            return self.note_typed_agent();
        }
        let (home, own) = (self.home.clone(), self.folder.clone());
        match blocking(move || Ok(home.relocate(&own, place.folder)?)).await.flatten() {
            Ok(described) => self.update(|state| state.description = described),
            Err(problem) => crate::log(problem),
        }
    }
}
