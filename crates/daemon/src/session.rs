//! What the daemon knows of one session, and the tasks that keep it true.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use cotter_agents::spool::{self, Spool};
use cotter_agents::{Agent, Binding, Process};
use cotter_api::{Code, Problem};
use cotter_conversation::Progress;
use cotter_conversation::status::{Activity, Attention, AttentionKind, Evidence, Reported, Status};
use cotter_os::process::{children, open_files};
use cotter_session::{Description, Error, Folder};
use cotter_wire::{Answer, Event, Info, Message, Millis, Notice, Reply, Report, Verb};
use futures_util::future::{OptionFuture, select_all};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::feed::{Feeds, Lease};
use crate::link::Link;
use crate::{Result, blocking, locked};

/// A holder that has not greeted by now is shown as unreachable, until it does.
const GREETING: Duration = Duration::from_secs(1);

pub struct Session {
    pub folder: Folder,
    agent: Option<&'static dyn Agent>,
    state: Mutex<State>,
    spool: Mutex<Spool>,
    /// Marked when its name, status or conversation changes, but not by mere output.
    news: watch::Sender<()>,
    /// The same, for all sessions at once.
    all_news: watch::Sender<()>,
}

struct State {
    description: Description,
    standing: Standing,
    info: Option<Info>,
    viewers: usize,
    last_report: u64,
    /// Of the transcript, kept only while the agent reports nothing itself.
    progress: Option<Progress>,
}

/// All that a session's status and conversation depend on, but its transcript.
#[derive(Clone, PartialEq)]
pub struct Standing {
    pub binding: Option<Binding>,
    life: Life,
    evidence: Evidence,
    started_at: Timestamp,
}

#[derive(Clone, PartialEq)]
enum Life {
    Connecting,
    Running,
    Unreachable(String),
    Ended,
}

fn timestamp(Millis(millis): Millis) -> Timestamp {
    Timestamp::from_millisecond(millis.cast_signed()).unwrap_or_default()
}

impl Standing {
    pub fn has_ended(&self) -> bool {
        self.life == Life::Ended
    }

    pub fn status(&self, transcript: Progress) -> Status {
        match self.life {
            Life::Ended => Activity::Exited.into(),
            Life::Unreachable(_) => Activity::Unreachable.into(),
            Life::Connecting | Life::Running => self.evidence.status(transcript, self.started_at),
        }
    }

    fn needs_transcript(&self) -> bool {
        self.life == Life::Running && self.binding.is_some() && self.evidence.needs_transcript()
    }
}

impl State {
    fn report(&mut self, Report { number, at, notice }: Report) {
        if number <= self.last_report {
            return;
        }
        self.last_report = number;
        let Notice::Status { state, id: None, mut details } = notice else { return };
        self.standing.evidence.report(match state.as_str() {
            "idle" => Reported::Idle,
            "working" => Reported::Working,
            "done" => Reported::Done,
            "error" => Reported::Error,
            "clear" => Reported::Nothing,
            "blocked" => {
                let kind = details.remove("kind").unwrap_or_else(|| "dialog".to_owned());
                Reported::Blocked(Attention {
                    kind: if kind == "permission" {
                        AttentionKind::Approval
                    } else {
                        AttentionKind::Input
                    },
                    reason: details.remove("msg").unwrap_or(kind),
                    request_id: format!("r{number}"),
                    since: timestamp(at),
                })
            }
            _ => return,
        });
    }

    fn hear(&mut self, event: Event) {
        match (event, &mut self.info) {
            (Event::Report(report), _) => self.report(report),
            (Event::Title { title }, Some(info)) => info.title = title,
            (Event::Active { at }, Some(info)) => info.active_at = at,
            (Event::View { size, viewers }, Some(info)) => {
                (info.size, self.viewers) = (size, viewers)
            }
            (Event::Exit(exit), Some(info)) => {
                (info.exit, self.standing.life) = (Some(exit), Life::Ended)
            }
            _ => {}
        }
    }
}

impl Session {
    pub fn new(folder: Folder, description: Description, all_news: watch::Sender<()>) -> Self {
        let agent = description.agent.as_ref().and_then(|link| cotter_agents::named(&link.name));
        let first = description.agent.as_ref().and_then(|link| link.conversation.clone());
        let standing = Standing {
            binding: first.map(|(id, path)| Binding::new(id, path)),
            life: Life::Connecting,
            evidence: if agent.is_some() { Evidence::default() } else { Evidence::started() },
            started_at: timestamp(description.created_at),
        };
        let state =
            State { description, standing, info: None, viewers: 0, last_report: 0, progress: None };
        let (spool, news) = (Spool::new(&folder.spool()).into(), watch::Sender::new(()));
        Self { folder, agent, state: state.into(), spool, news, all_news }
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = locked(&self.state);
        let summary = |state: &State| {
            (state.standing.clone(), state.progress, state.description.name.clone())
        };
        let before = summary(&state);
        change(&mut state);
        if summary(&state) != before {
            self.news.send_replace(());
            self.all_news.send_replace(());
        }
    }

    pub fn news(&self) -> watch::Receiver<()> {
        self.news.subscribe()
    }

    /// With what the hooks have written up to this moment.
    pub fn standing(&self) -> Standing {
        if let Some(binding) = self.agent.and_then(|_| locked(&self.spool).binding().cloned()) {
            self.update(|state| state.standing.binding = Some(binding));
        }
        locked(&self.state).standing.clone()
    }

    pub fn description(&self) -> Description {
        locked(&self.state).description.clone()
    }

    pub fn set_description(&self, description: Description) {
        self.update(|state| state.description = description);
    }

    pub fn agent(&self) -> Result<&'static dyn Agent> {
        self.agent.ok_or_else(|| {
            let Description { name, unbound, .. } = self.description();
            let why =
                unbound.unwrap_or_else(|| "it does not run an agent that cotter knows".to_owned());
            Problem::new(
                Code::Conflict,
                format!(
                    "session {name} has no conversation: {why}; `cotter screen` shows its terminal"
                ),
            )
        })
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        let mut news = self.news();
        while !holds(&locked(&self.state)) && news.changed().await.is_ok() {}
    }

    /// Waits for the first word from its holder, and from its transcript where that decides.
    pub async fn known(&self) {
        if timeout(GREETING, self.until(|state| state.standing.life != Life::Connecting))
            .await
            .is_err()
        {
            self.update(|state| {
                state.standing.life = Life::Unreachable("its holder does not answer".to_owned())
            });
        }
        let _ = timeout(
            GREETING,
            self.until(|state| state.progress.is_some() || !state.standing.needs_transcript()),
        )
        .await;
    }

    pub async fn ended(&self) {
        self.until(|state| state.standing.has_ended()).await;
    }

    pub fn view(&self) -> cotter_api::Session {
        let standing = self.standing();
        let state = locked(&self.state);
        let Description { name, argv, cwd, group, ephemeral, created_at, agent, unbound } =
            state.description.clone();
        let Status { activity, attention } = standing.status(state.progress.unwrap_or_default());
        let (info, exit) = (state.info.as_ref(), state.info.as_ref().and_then(|info| info.exit));
        let note = match &standing.life {
            Life::Unreachable(why) => Some(why.clone()),
            Life::Ended if exit.is_none() => {
                Some("its holder was killed, or the machine restarted".to_owned())
            }
            _ => unbound,
        };
        cotter_api::Session {
            id: self.folder.id.clone(),
            name,
            host: None,
            pid: info.map(|info| info.pid),
            cwd,
            argv,
            agent: agent.map(|link| link.name),
            activity,
            attention,
            exit_code: exit.map(|exit| exit.code),
            group,
            ephemeral,
            title: info.map(|info| info.title.clone()).unwrap_or_default(),
            cols: info.map(|info| info.size.cols),
            rows: info.map(|info| info.size.rows),
            viewers: if standing.has_ended() { 0 } else { state.viewers },
            created_at: timestamp(created_at),
            active_at: timestamp(info.map_or(created_at, |info| info.active_at)),
            note,
            conversation: standing.binding.map(|binding| binding.id),
        }
    }

    /// Keeps the state true until the program has ended.
    pub async fn follow(&self, feeds: &Arc<Feeds>) {
        tokio::select! {
            biased;
            () = self.follow_holder() => {}
            Some(()) = OptionFuture::from(self.agent.map(|agent| self.follow_agent(agent, feeds))) => {}
        }
    }

    async fn follow_holder(&self) {
        let mut pause = Duration::from_millis(5);
        while self.folder.holder().is_some() {
            match self.listen().await {
                Ok(()) => return,
                Err(Error::Unreachable(why)) => {
                    self.update(|state| state.standing.life = Life::Unreachable(why))
                }
                Err(Error::Frame(error)) => {
                    self.update(|state| state.standing.life = Life::Unreachable(error.to_string()))
                }
                // It is ending, or it dropped us for falling behind.
                Err(_) if pause < GREETING => {}
                Err(error) => {
                    self.update(|state| state.standing.life = Life::Unreachable(error.to_string()))
                }
            }
            sleep(pause).await;
            pause = (pause * 2).min(GREETING * 5);
        }
        let saved = self.folder.last_info();
        self.update(|state| {
            (state.info, state.standing.life) = (saved.or(state.info.take()), Life::Ended)
        });
    }

    /// Returns `Ok` at the program's exit.
    async fn listen(&self) -> cotter_session::Result<()> {
        let (mut link, hello) = Link::open(self.folder.clone()).await?;
        self.update(|state| (state.info, state.viewers) = (hello.info, hello.viewers));
        link.send(Verb::Reports { after: 0 }).await?;
        let mut has_backlog = false;
        loop {
            let message = link.next().await?;
            let heard = locked(&self.state).last_report;
            let may_have_moved =
                matches!(message, Message::Reply(_) | Message::Event(Event::Report(_)));
            match message {
                Message::Reply(Reply { answer: Answer::Reports(reports), .. }) => {
                    has_backlog = true;
                    self.update(|state| {
                        reports.into_iter().for_each(|report| state.report(report));
                        state.standing.life = Life::Running;
                    });
                }
                // It is in the backlog too, in its place.
                Message::Event(Event::Report(_)) if !has_backlog => {}
                Message::Event(Event::Report(report)) if report.number > heard + 1 => {
                    has_backlog = false;
                    link.send(Verb::Reports { after: heard }).await?;
                }
                Message::Event(event) => self.update(|state| state.hear(event)),
                Message::Reply(_) => {}
            }
            if locked(&self.state).standing.has_ended() {
                return Ok(());
            }
            if may_have_moved {
                self.discover().await;
            }
        }
    }

    /// Looks at the process itself, for as long as no hook has said which conversation it is in.
    async fn discover(&self) {
        let (Some(agent), known) = (self.agent, self.standing().binding) else { return };
        let program = locked(&self.state).info.as_ref().map(|info| info.pid);
        let (Some(link), Some(program), false) =
            (self.description().agent, program, locked(&self.spool).has_hooks)
        else {
            return;
        };
        let (spool, since) = (self.folder.spool(), timestamp(self.description().created_at).into());
        let _ = blocking(move || {
            // The command may be a script that starts npm's script, which starts the agent.
            let below = |pids: &Vec<u32>| Some(pids.iter().copied().flat_map(children).collect());
            let pids =
                std::iter::successors(Some(vec![program]), below).take(3).flatten().collect();
            let process = Process { pids, since, open_files };
            let found = agent
                .discover(&link.folder, &process)
                .filter(|found| Some(found) != known.as_ref())?;
            spool::append_discovery(&spool, &found).ok()
        })
        .await;
    }

    /// Follows the hooks and, where the agent reports nothing itself, its transcript.
    async fn follow_agent(&self, agent: &'static dyn Agent, feeds: &Arc<Feeds>) {
        let hooks = feeds.watches.subscribe(vec![self.folder.spool()]);
        let mut lease: Option<Lease> = None;
        loop {
            let mut wakers = vec![hooks.changes(), self.news()];
            let standing = self.standing();
            let needed = standing.needs_transcript().then_some(standing.binding).flatten();
            if lease.as_ref().map(|lease| &lease.binding) != needed.as_ref() {
                lease = needed.map(|binding| feeds.lease(agent, binding));
            }
            if let Some(lease) = &lease {
                wakers.push(lease.changes());
                let progress = lease
                    .read(|transcript| transcript.refresh().map(|_| transcript.tally().progress))
                    .await;
                self.update(|state| state.progress = Some(progress.unwrap_or_default()));
            }
            let _ = select_all(wakers.iter_mut().map(|waker| Box::pin(waker.changed()))).await;
        }
    }
}
