//! What the daemon knows of one session, and the tasks that keep it true.
//!
//! [`watch`] looks at the terminal and [`talk`] follows the conversation. Both only add to the
//! [`State`], from which the status is worked out whenever it is asked for.

mod card;
mod evidence;
mod occupant;
mod rest;
mod state;
mod talk;
mod terminal;
mod wandering;
mod watch;

use std::sync::{Arc, Mutex};

use cotter_agents::checkout::Checkout;
use cotter_agents::spool::Spool;
use cotter_api::{Code, Problem};
use cotter_conversation::status::{Assessment, Observations, Status, Timing, assess};
use cotter_session::{Config, Description, Folder, Home};
use cotter_wire::{Cause, Millis};
use jiff::Timestamp;
pub use occupant::Occupant;
use state::Life;
pub use state::State;
use tokio::sync::Notify;
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{Instant, sleep_until, timeout};

use crate::archive::Folders;
use crate::drive::{self, Queue};
use crate::feed::Feeds;
use crate::notifier::Herald;
use crate::settings::Settings;
use crate::{Result, locked, notifier};

pub struct Session {
    pub folder: Folder,
    pub queue: Queue,
    pub feeds: Arc<Feeds>,
    /// Held by whoever is in the middle of typing to the agent.
    pub hands: tokio::sync::Mutex<()>,
    /// Held while it is put to sleep or woken, and while a prompt that needs it awake is queued.
    pub turnover: tokio::sync::Mutex<()>,
    /// Its command, with secrets masked.
    argv: Vec<String>,
    home: Home,
    settings: Settings,
    state: Mutex<State>,
    spool: Mutex<Spool>,
    headline: Mutex<card::Headline>,
    checkout: Mutex<Option<(String, Checkout)>>,
    looking: tokio::sync::Mutex<()>,
    leases: tokio::sync::Mutex<talk::Leases>,
    /// Its holder has announced something that is worth a look.
    stirred: Notify,
    /// Marked whenever anything is learnt.
    changes: Sender<()>,
    /// Marked when its name, status, agent or conversation changes.
    news: Sender<()>,
    /// The same, for all sessions at once.
    all_news: Sender<()>,
}

pub fn timestamp(Millis(millis): Millis) -> Timestamp {
    Timestamp::from_millisecond(millis.cast_signed()).unwrap_or_default()
}

/// Sleeps until a time of day, or for ever.
pub async fn sleep_till(time: Option<Timestamp>) {
    let Some(time) = time else { return std::future::pending().await };
    sleep_until(
        Instant::now() + time.duration_since(Timestamp::now()).try_into().unwrap_or_default(),
    )
    .await;
}

impl Session {
    pub fn new(
        home: Home,
        folder: Folder,
        description: Description,
        feeds: Arc<Feeds>,
        settings: Settings,
        all_news: Sender<()>,
    ) -> Result<Self> {
        let session = Self {
            queue: Queue::load(folder.prompts())?,
            spool: Spool::new(&folder.spool()).into(),
            argv: cotter_export::masked_words(&description.argv),
            state: State::new(description).into(),
            home,
            folder,
            feeds,
            settings,
            hands: Default::default(),
            headline: Default::default(),
            checkout: Mutex::default(),
            turnover: Default::default(),
            looking: Default::default(),
            leases: Default::default(),
            stirred: Notify::new(),
            changes: Sender::new(()),
            news: Sender::new(()),
            all_news,
        };
        session.hear_hooks();
        Ok(session)
    }

    pub fn config(&self) -> Arc<Config> {
        self.settings.borrow().clone()
    }

    pub fn timing(&self) -> Timing {
        self.settings.borrow().status
    }

    pub fn state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&locked(&self.state))
    }

    pub fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = locked(&self.state);
        change(&mut state);
        let status = assess(&state.observations(), self.timing(), Timestamp::now()).status;
        if state.note_news(&status) {
            self.news.send_replace(());
            self.all_news.send_replace(());
        }
        self.changes.send_replace(());
    }

    pub fn changes(&self) -> Receiver<()> {
        self.changes.subscribe()
    }

    pub fn news(&self) -> Receiver<()> {
        self.news.subscribe()
    }

    pub fn observations(&self) -> Observations {
        self.state(State::observations)
    }

    pub fn assessment(&self) -> Assessment {
        assess(&self.observations(), self.timing(), Timestamp::now())
    }

    pub fn status(&self) -> Status {
        self.assessment().status
    }

    pub fn has_ended(&self) -> bool {
        self.state(|state| state.life == Life::Ended)
    }

    pub fn description(&self) -> Description {
        self.state(|state| state.description.clone())
    }

    /// Those of the agent that it was started with.
    pub fn agent_folders(&self) -> Folders {
        let link = self
            .description()
            .agent
            .and_then(|link| Some((cotter_agents::named(&link.name)?, link.folders)));
        link.into_iter()
            .flat_map(|(agent, folders)| folders.into_iter().map(move |folder| (agent, folder)))
            .collect()
    }

    pub fn occupant(&self) -> Option<Arc<Occupant>> {
        self.state(|state| state.occupant.clone())
    }

    /// Says that it runs no agent, and why, before what to do `instead`.
    pub fn lacks_agent(&self, lacking: &str, instead: &str) -> Problem {
        let Description { name, unbound, .. } = self.description();
        let why =
            unbound.unwrap_or_else(|| "it does not run an agent that cotter knows".to_owned());
        Problem::new(Code::Conflict, format!("session {name} {lacking}: {why}; {instead}"))
    }

    pub async fn until(&self, holds: impl Fn(&State) -> bool) {
        let mut changes = self.changes();
        while !self.state(&holds) && changes.changed().await.is_ok() {}
    }

    /// Waits for the first word from its holder and its transcript.
    pub async fn known(&self) {
        // It may have been woken the moment that it fell asleep.
        let _ = timeout(watch::PATIENCE, self.until(|state| !state.is_asleep || state.is_settled))
            .await;
        if timeout(watch::PATIENCE, self.until(|state| state.life != Life::Connecting))
            .await
            .is_err()
        {
            self.update(|state| state.life = Life::silent());
        }
        let _ = timeout(watch::PATIENCE, self.until(State::has_read_transcript)).await;
    }

    /// Makes sure that all that has happened up to this moment is known.
    pub async fn catch_up(&self) {
        self.look().await;
        self.read_transcript().await;
    }

    pub async fn ended(&self) {
        self.until(|state| state.life == Life::Ended).await;
    }

    fn checkout(&self, cwd: &str) -> Checkout {
        let mut known = locked(&self.checkout);
        known.take_if(|(of, _)| of != cwd);
        known.get_or_insert_with(|| (cwd.to_owned(), Checkout::around(cwd))).1.clone()
    }

    pub fn view(&self) -> cotter_api::Session {
        let (status, queued) = (self.status(), self.queue.pending().len());
        let state = locked(&self.state);
        let Description { name, cwd, group, ephemeral, created_at, parent, unbound, notes, .. } =
            &state.description;
        let (info, exit) = (state.info.as_ref(), state.info.as_ref().and_then(|info| info.exit));
        let note = match &state.life {
            Life::Unreachable(why) => Some(why.clone()),
            Life::Ended if state.is_asleep => match exit.map(|exit| exit.code) {
                None => Some("its holder was killed, or the machine lost power".to_owned()),
                Some(0) => None,
                Some(code) => {
                    Some(format!("it exited with {code} on waking; `cotter screen` shows why"))
                }
            },
            Life::Ended if let Some(departure) = &state.description.departure => {
                Some(format!("moved to {}", departure.host))
            }
            Life::Running if !notes.is_empty() => Some(notes.join("; ")),
            _ => unbound.clone(),
        };
        let title = info.map_or("", |info| &info.title);
        // A spinner that has stopped would pass for work.
        let is_spinner = |sign| state.life == Life::Ended && matches!(sign, '⠀'..='⣿' | ' ');
        let title = title.trim_start_matches(is_spinner);
        cotter_api::Session {
            id: self.folder.id.clone(),
            name: name.clone(),
            host: None,
            pid: info.map(|info| info.pid).filter(|_| !state.is_asleep),
            cwd: cwd.clone(),
            worktree: self.checkout(cwd).worktree,
            argv: self.argv.clone(),
            agent: state.occupant.as_ref().map(|occupant| occupant.name.clone()),
            conversation: state.current_lead().map(|lead| lead.id.clone()),
            viewers: if status.activity.is_awake() { state.viewers } else { 0 },
            status,
            usage: state.usage,
            queued,
            parent: parent.clone(),
            exit_code: exit.filter(|exit| exit.cause != Cause::Rest).map(|exit| exit.code),
            group: group.clone(),
            ephemeral: *ephemeral,
            title: title.to_owned(),
            cols: info.map(|info| info.size.cols),
            rows: info.map(|info| info.size.rows),
            created_at: timestamp(*created_at),
            active_at: timestamp(info.map_or(*created_at, |info| info.active_at)),
            note,
        }
    }

    /// Keeps the state true, and prompts moving, until the program has ended.
    pub async fn follow(&self, herald: &Herald) -> Result<()> {
        if self.folder.holder().is_some() {
            tokio::select! {
                () = async { tokio::join!(self.follow_holder(), notifier::run(self, herald)); } => {}
                never = self.follow_conversation() => match never {},
                never = self.follow_clock() => match never {},
                never = drive::run(self) => match never {},
                never = self.sleep_when_idle() => match never {},
                never = self.follow_typed_agent() => match never {},
            }
        } else {
            self.follow_holder().await;
        }
        *self.leases.lock().await = Default::default();
        let settled = drive::settle_after_exit(self).await;
        self.settle_ending().await;
        settled
    }

    async fn follow_clock(&self) -> std::convert::Infallible {
        let (mut changes, mut settings) = (self.changes(), self.settings.clone());
        loop {
            tokio::select! {
                () = sleep_till(self.assessment().changes_at) => self.update(|_| {}),
                Ok(()) = settings.changed() => self.stirred.notify_one(),
                _ = changes.changed() => {}
            }
        }
    }
}
