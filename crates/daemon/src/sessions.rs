//! All sessions: finding their folders, and what can be done to one.

use std::collections::{HashMap, HashSet};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cotter_api::{Code, NewSession, Problem, Wake};
use cotter_conversation::status::Activity;
use cotter_os::process;
use cotter_os::signals::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};
use cotter_session::{Error, Folder, Home, Name, SessionId};
use cotter_wire::Verb;
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::{MutexGuard, Notify, watch};
use tokio::time::{sleep, timeout};

use crate::archive::Archive;
use crate::feed::Feeds;
use crate::launch::Heritage;
use crate::notifier::Herald;
use crate::session::{Session, timestamp};
use crate::settings::Settings;
use crate::{Result, blocking, launch, locked, login};

/// Well past the holder's own last resort.
const CLOSING: Duration = Duration::from_secs(15);
/// How long a program is given to act on a signal that it may well survive.
const SIGNALLED: Duration = Duration::from_secs(1);

const LAST_PAGE: Duration = Duration::from_secs(30);
/// How long output waits for a caller who is about to attach.
const ATTACHING: Duration = Duration::from_secs(5);

const MOST_ENDED: usize = 1000;
/// Many may end at once.
const PRUNING: Duration = Duration::from_secs(1);

/// Lets the output of a holder that the daemon has started flow, and collects it in the end.
async fn see_off(
    session: Arc<Session>,
    mut holder: Child,
    launcher: Option<cotter_session::Client>,
) {
    let _ = timeout(ATTACHING, session.ended()).await;
    drop(launcher);
    session.ended().await;
    let _ = blocking(move || holder.wait()).await;
}

pub struct Sessions {
    home: Home,
    feeds: Arc<Feeds>,
    settings: Settings,
    archive: Arc<Archive>,
    herald: Herald,
    known: Mutex<HashMap<SessionId, Arc<Session>>>,
    /// Found by id for a while after their folders have gone: followers are owed the last page.
    ephemeral: Mutex<HashMap<SessionId, Arc<Session>>>,
    /// Marked when a session appears, or its name, status or conversation changes.
    news: watch::Sender<()>,
    /// A session has ended for good.
    untidy: Notify,
}

impl Sessions {
    pub fn start(
        home: Home,
        feeds: Arc<Feeds>,
        settings: Settings,
        archive: Arc<Archive>,
        herald: Herald,
    ) -> Arc<Self> {
        let names = feeds.watches.subscribe(vec![home.names_folder()]);

        let sessions = Arc::new(Self {
            home,
            feeds,
            settings,
            archive,
            herald,
            known: Mutex::default(),
            ephemeral: Mutex::default(),
            news: watch::Sender::new(()),
            untidy: Notify::new(),
        });
        tokio::spawn(sessions.clone().prune());
        let scanning = sessions.clone();
        tokio::spawn(async move {
            let mut changes = names.changes();
            loop {
                scanning.scan();
                let _ = changes.changed().await;
            }
        });
        sessions
    }

    pub fn config(&self) -> Arc<cotter_session::Config> {
        self.settings.borrow().clone()
    }

    pub fn news(&self) -> watch::Receiver<()> {
        self.news.subscribe()
    }

    /// Every answer starts with this: a session that a command has just started must be in it.
    fn scan(self: &Arc<Self>) -> Vec<Arc<Session>> {
        let listed: HashSet<_> = self.home.ids().into_iter().collect();
        listed.iter().for_each(|id| drop(self.adopt(self.home.folder(id.clone()))));
        let mut known = locked(&self.known);
        // With no descriptor to spare, nothing is listed.
        known.retain(|id, session| listed.contains(id) || session.folder.path().exists());
        known.values().cloned().collect()
    }

    fn adopt(self: &Arc<Self>, folder: Folder) -> Result<Arc<Session>> {
        let mut known = locked(&self.known);
        if let Some(session) = known.get(&folder.id) {
            session.notice_waking();
            return Ok(session.clone());
        }
        let session = Arc::new(Session::new(
            self.home.clone(),
            folder.clone(),
            folder.description()?,
            self.feeds.clone(),
            self.settings.clone(),
            self.news.clone(),
        )?);
        known.insert(folder.id, session.clone());
        let (sessions, followed) = (self.clone(), session.clone());
        tokio::spawn(async move {
            if !followed.description().ephemeral {
                loop {
                    let _ = followed.follow(&sessions.herald).await;
                    if followed.state(|state| state.usage.is_some()) {
                        let (archive, folders) =
                            (sessions.archive.clone(), followed.agent_folders());
                        tokio::spawn(async move { archive.note_usage(folders).await });
                    }
                    while !followed.await_waking().await {
                        sessions.untidy.notify_one();
                        // A move may yet be taken back.
                        if followed.description().departure.is_none() {
                            return;
                        }
                        followed.until(|state| state.is_asleep).await;
                    }
                }
            }
            // Its holder removes the folder a moment before the exit is heard of.
            locked(&sessions.ephemeral).insert(followed.folder.id.clone(), followed.clone());
            let _ = followed.follow(&sessions.herald).await;
            let _ = sessions.forget(followed.clone()).await;
            sleep(LAST_PAGE).await;
            locked(&sessions.ephemeral).remove(&followed.folder.id);
        });
        Ok(session)
    }

    pub async fn all(self: &Arc<Self>) -> Vec<Arc<Session>> {
        let sessions = self.scan();
        join_all(sessions.iter().map(|session| session.known())).await;
        sessions
    }

    pub fn running(self: &Arc<Self>) -> usize {
        self.scan().iter().filter(|session| session.folder.holder().is_some()).count()
    }

    pub async fn find(self: &Arc<Self>, wanted: &str) -> Result<Arc<Session>> {
        let ephemeral =
            SessionId::parse(wanted).and_then(|id| locked(&self.ephemeral).get(&id).cloned());
        let session = ephemeral.map_or_else(|| self.adopt(self.home.find(wanted)?), Ok)?;
        session.known().await;
        Ok(session)
    }

    pub async fn create(self: &Arc<Self>, new: NewSession) -> Result<Arc<Session>> {
        self.create_with(new, None).await
    }

    pub async fn create_with(
        self: &Arc<Self>,
        mut new: NewSession,
        heritage: Option<Heritage>,
    ) -> Result<Arc<Session>> {
        if new.env.is_none() {
            new.env = Some(login::variables().await);
        }
        let (home, will_attach) = (self.home.clone(), new.will_attach);
        let launched = blocking(move || launch::launch(&home, new, heritage)).await??;
        // Adopted while its output still waits, so that not even a brief life is missed.
        let session = self.adopt(launched.folder)?;
        session.known().await;
        tokio::spawn(see_off(
            session.clone(),
            launched.holder,
            will_attach.then_some(launched.client),
        ));
        Ok(session)
    }

    /// It is not put to sleep while what is returned is held.
    pub async fn wake<'a>(
        &self,
        session: &'a Arc<Session>,
        asked: Wake,
    ) -> Result<MutexGuard<'a, ()>> {
        let turnover = session.turnover.lock().await;
        if session.state(|state| state.is_asleep) {
            if let Some(launched) = crate::wake(&self.home, session.folder.clone(), asked).await? {
                session.notice_waking();
                tokio::spawn(see_off(session.clone(), launched.holder, None));
            }
            session.notice_waking();
            session.known().await;
        }
        Ok(turnover)
    }

    /// Forgets the sessions that ended long ago, and the oldest of too many. One that sleeps always stays.
    async fn prune(self: Arc<Self>) {
        loop {
            self.untidy.notified().await;
            sleep(PRUNING).await;
            let (now, kept) = (
                Timestamp::now(),
                self.settings.borrow().keep_ended.max(SignedDuration::from_secs(1)),
            );
            let ended_at = |session: &Session| {
                let exit =
                    session.state(|state| state.info.as_ref()?.exit).map(|exit| timestamp(exit.at));
                let described = session
                    .folder
                    .path()
                    .metadata()
                    .and_then(|folder| folder.modified())
                    .ok()
                    .and_then(|at| at.try_into().ok());
                exit.filter(|_| {
                    !session.description().is_dismissed && session.description().departure.is_none()
                })
                .or(described)
                .unwrap_or(now)
            };
            let all = self
                .all()
                .await
                .into_iter()
                .filter(|session| session.status().activity == Activity::Exited);
            let mut ended: Vec<_> = all.map(|session| (ended_at(&session), session)).collect();
            ended.sort_by_key(|&(at, _)| std::cmp::Reverse(at));
            for (index, (at, session)) in ended.into_iter().enumerate() {
                if index >= MOST_ENDED || now.duration_since(at) > kept {
                    self.forget(session).await.unwrap_or_else(crate::log);
                }
            }
        }
    }

    /// By its variables, or by its being below a session's agent.
    pub async fn is_an_agents_command(self: &Arc<Self>, pid: Option<u32>) -> bool {
        let variables =
            pid.and_then(process::surroundings).map(|found| found.variables).unwrap_or_default();
        let mut marks = cotter_agents::AGENTS.iter().flat_map(|agent| agent.identity_variables());
        if marks.any(|mark| variables.iter().any(|(name, _)| name == mark)) {
            return true;
        }
        // The daemon may itself have been started by one, and the holders that it started are its children.
        let ancestors: Vec<_> = pid.into_iter().flat_map(process::lineage).collect();
        self.all().await.iter().any(|session| {
            session.state(|state| {
                let agent = state.occupant.as_ref().filter(|_| state.is_running());
                agent
                    .and_then(|agent| agent.pid.or(Some(state.info.as_ref()?.pid)))
                    .is_some_and(|pid| ancestors.contains(&pid))
            })
        })
    }

    pub async fn kill(&self, session: &Session, signal: Option<i32>) -> Result<()> {
        if let Some(number) =
            signal.filter(|number| cotter_os::signals::number(&number.to_string()).is_none())
        {
            return Err(Problem::new(Code::Invalid, format!("there is no signal {number}")));
        }
        let folder = session.folder.clone();
        let signalled = blocking(move || {
            folder.with_holder(|mut holder| {
                holder.request(signal.map_or(Verb::Close, |signal| Verb::Signal { signal }))?;
                // For whatever was forked while the signal went round.
                signal
                    .filter(|&signal| signal == SIGKILL)
                    .map(|_| holder.request(Verb::Close))
                    .transpose()
            })
        });
        match signalled.await? {
            Ok(_) | Err(Error::Ended(_) | Error::NotFound(_)) => {}
            Err(Error::Asleep(_))
                if signal
                    .is_none_or(|signal| [SIGHUP, SIGINT, SIGTERM, SIGKILL].contains(&signal)) =>
            {
                session.ended().await;
                let (home, folder) = (self.home.clone(), session.folder.clone());
                blocking(move || home.dismiss(&folder)).await??;
                let description = session.folder.description()?;
                session.update(|state| state.description = description);
                session.reread_ending();
            }
            Err(error) => return Err(error.into()),
        }
        match signal {
            None | Some(SIGKILL) => timeout(CLOSING, session.ended()).await.map_err(|_| {
                Problem::new(
                    Code::Failed,
                    "the program survived SIGKILL: it belongs to another user, or waits on a disk",
                )
            })?,
            Some(SIGHUP | SIGINT | SIGQUIT | SIGTERM) => {
                timeout(SIGNALLED, session.ended()).await.unwrap_or_default()
            }
            Some(_) => {}
        }
        Ok(())
    }

    pub async fn rename(&self, session: &Session, name: Name) -> Result<()> {
        let (home, folder) = (self.home.clone(), session.folder.clone());
        let description =
            blocking(move || home.rename(&folder, name).and_then(|()| folder.description()))
                .await??;
        session.update(|state| state.description = description);
        Ok(())
    }

    pub async fn forget(&self, session: Arc<Session>) -> Result<()> {
        let name = session.description().name;
        let (home, folder) = (self.home.clone(), session.folder.clone());
        let running = format!("session {name} is still running; `cotter kill` ends it");
        if !blocking(move || home.forget(&folder, &name)).await?? {
            return Err(Problem::new(Code::Conflict, running));
        }
        locked(&self.known).remove(&session.folder.id);
        session.update(|state| state.is_asleep = false);
        self.news.send_replace(());
        Ok(())
    }
}
