use std::sync::Arc;

use cotter_agents::spool::{Heard, Lead};
use cotter_agents::{Agent, Binding};
use cotter_conversation::status::{self, Observations, Source, Status, Word};
use cotter_conversation::{Key, Progress, Usage};
use cotter_session::Description;
use cotter_wire::Info;
use jiff::{SignedDuration, Timestamp};

use super::occupant::{Job, Occupant};
use super::terminal::Terminal;
use super::wandering::Workplace;
use crate::link::Link;

pub type Conversation = (&'static dyn Agent, Binding);

pub struct State {
    pub description: Description,
    pub info: Option<Info>,
    pub viewers: usize,
    pub occupant: Option<Arc<Occupant>>,
    pub terminal: Terminal,
    /// Since when text in the input box has held up a prompt.
    pub obstructed: Option<Timestamp>,
    pub notice: Option<cotter_api::Notice>,
    pub interrupted_at: Option<Timestamp>,
    /// Of the last conversation that was followed, once it has any.
    pub usage: Option<Usage>,
    /// The title of that conversation.
    pub(super) topic: Option<String>,
    pub(super) workplace: Option<Workplace>,
    /// Changes with each record that is read, and with the title.
    pub(super) transcript_version: Key,
    /// Only once it has ended.
    pub is_asleep: bool,
    /// All that follows its end has been done, so another life may begin.
    pub(super) is_settled: bool,
    pub(super) life: Life,
    pub(super) link: Option<Link>,
    pub(super) job: Option<Job>,
    pub(super) heard: Heard,
    /// Of a conversation, and of its running subagents.
    pub(super) progress: Option<(Binding, Progress, Vec<Progress>)>,
    news: String,
}

#[derive(Clone, PartialEq)]
pub(super) enum Life {
    Connecting,
    Running,
    Unreachable(String),
    Ended,
}

impl Life {
    pub fn silent() -> Self {
        Self::Unreachable("its holder does not answer".to_owned())
    }
}

impl State {
    pub(super) fn new(description: Description) -> Self {
        Self {
            occupant: Occupant::launched(&description).map(Arc::new),
            description,
            info: None,
            viewers: 0,
            terminal: Terminal::default(),
            obstructed: None,
            interrupted_at: None,
            notice: None,
            usage: None,
            topic: None,
            workplace: None,
            transcript_version: Key::default(),
            is_asleep: false,
            is_settled: false,
            life: Life::Connecting,
            link: None,
            job: None,
            heard: Heard::default(),
            progress: None,
            news: String::new(),
        }
    }

    /// Nothing of an earlier holder holds for the next.
    pub(super) fn begin_life(&mut self, description: Description) {
        *self = Self {
            heard: std::mem::take(&mut self.heard),
            usage: self.usage,
            ..Self::new(description)
        };
    }

    pub fn life_began_at(&self) -> Timestamp {
        super::timestamp(self.description.woken_at.unwrap_or(self.description.created_at))
    }

    /// For good.
    pub fn has_exited(&self) -> bool {
        self.life == Life::Ended && !self.is_asleep
    }

    pub fn is_running(&self) -> bool {
        self.life == Life::Running
    }

    /// The conversation of the agent that is there now.
    pub(super) fn current_lead(&self) -> Option<&Lead> {
        let (lead, occupant) = (self.heard.lead.as_ref()?, self.occupant.as_ref()?);
        (lead.agent == occupant.name && lead.at >= occupant.since).then_some(&lead.signal)
    }

    /// That conversation or, in a shell that an agent has left, the last one.
    pub fn conversation(&self) -> Option<Conversation> {
        let entry = self
            .heard
            .lead
            .as_ref()
            .filter(|_| self.occupant.is_none() || self.current_lead().is_some())?;
        Some((
            cotter_agents::named(&entry.agent)?,
            Binding::new(&entry.signal.id, entry.signal.path.as_ref()?),
        ))
    }

    /// The conversation whose transcript bears on the status.
    pub fn followed(&self) -> Option<Conversation> {
        self.conversation().filter(|_| self.occupant.is_some())
    }

    fn current_progress(&self) -> Option<(&Progress, &[Progress])> {
        let (read, progress, workers) = self.progress.as_ref()?;
        (*read == self.followed()?.1).then_some((progress, workers))
    }

    pub(super) fn has_read_transcript(&self) -> bool {
        self.life != Life::Running || self.followed().is_none() || self.current_progress().is_some()
    }

    pub fn observations(&self) -> Observations {
        let agent_since = self.occupant.as_ref().map(|occupant| occupant.since);
        let since = agent_since.or(self.job.map(|job| job.since));
        let hook = self.heard.said.as_ref().filter(|_| self.occupant.is_some());
        let hook = hook.map(|entry| Word {
            source: Source::Hook,
            said: entry.signal.clone(),
            at: entry.at,
        });
        let (transcript, workers) = self.current_progress().unzip();
        let profile = self.occupant.as_ref().map(|occupant| &occupant.profile);
        Observations {
            life: match self.life {
                Life::Connecting | Life::Running => status::Life::Running,
                Life::Unreachable(_) => status::Life::Unreachable,
                Life::Ended if self.is_asleep => status::Life::Asleep,
                Life::Ended => status::Life::Exited,
            },
            agent_since,
            expects_reports: profile.is_some_and(|profile| profile.reports),
            warm_up: SignedDuration::from_millis(
                profile.map_or(0, |profile| profile.warm_up_ms.into()),
            ),
            words: self
                .terminal
                .words
                .values()
                .cloned()
                .chain(hook)
                .filter(|word| Some(word.at) >= since)
                .collect(),
            prompted_at: self.heard.prompted_at.filter(|&at| Some(at) >= since),
            screen: self.terminal.sight.clone(),
            keystrokes: self.terminal.shown_keystrokes,
            touched_at: self.terminal.typed_at.max(self.interrupted_at),
            transcript: transcript.cloned().unwrap_or_default(),
            workers: workers.unwrap_or_default().to_vec(),
            obstructed: self.obstructed,
        }
    }

    /// Whether anything that a list shows has changed since the last call.
    pub(super) fn note_news(&mut self, status: &Status) -> bool {
        let agent = self.occupant.as_ref().map(|occupant| &occupant.name);
        let news = format!(
            "{} {} {} {agent:?} {:?}",
            status.gist(),
            self.description.name,
            self.description.cwd,
            self.current_lead()
        );
        std::mem::replace(&mut self.news, news) != self.news
    }
}
