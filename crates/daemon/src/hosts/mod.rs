//! The other machines: a link to each, and what was last seen of its sessions.

mod host;
mod keeper;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cotter_api::{Card, Code, Problem, Session};
use cotter_hosts::Route;
use cotter_session::{Home, Name, SessionId, cannot};
use futures_util::future::join_all;
pub use host::Host;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::notifier::Herald;
use crate::{Result, blocking, locked};

const MOST: usize = 200;
/// Past the time that a login is given.
const CONNECTING: Duration = Duration::from_secs(25);

/// With the task that keeps its link.
type Kept = (Arc<Host>, AbortOnDropHandle<()>);

pub struct Hosts {
    home: Home,
    herald: Herald,
    known: Mutex<BTreeMap<String, Kept>>,
    /// Marked when any of them, or of their sessions, changes.
    news: watch::Sender<()>,
}

impl Hosts {
    pub fn start(home: Home, herald: Herald) -> Self {
        let hosts = Self { home, herald, known: Mutex::default(), news: watch::Sender::new(()) };
        for name in hosts.home.hosts() {
            match cotter_hosts::load(&hosts.home, &name) {
                Ok(route) => _ = hosts.keep(name, route),
                Err(error) => crate::log(format_args!("host {name}: {error}")),
            }
        }
        hosts
    }

    fn keep(&self, name: String, route: Route) -> Arc<Host> {
        let host = Arc::new(Host::new(
            name.clone(),
            self.home.host_folder(&name),
            route,
            self.news.clone(),
        ));
        let keeping =
            AbortOnDropHandle::new(tokio::spawn(keeper::keep(host.clone(), self.herald.clone())));
        locked(&self.known).insert(name, (host.clone(), keeping));
        self.news.send_replace(());
        host
    }

    pub fn news(&self) -> watch::Receiver<()> {
        self.news.subscribe()
    }

    pub fn all(&self) -> Vec<Arc<Host>> {
        locked(&self.known).values().map(|(host, _)| host.clone()).collect()
    }

    pub fn find(&self, name: &str) -> Result<Arc<Host>> {
        let found = locked(&self.known).get(name).map(|(host, _)| host.clone());
        found.ok_or_else(|| {
            Problem::new(
                Code::NotFound,
                format!("there is no host {name:?}; `cotter host ls` lists them"),
            )
        })
    }

    /// Adds it or connects it anew, and waits for the outcome.
    pub async fn put(&self, name: &Name, route: Route) -> Result<Arc<Host>> {
        if name.as_str() == cotter_hosts::LOCAL {
            return Err(Problem::new(
                Code::Invalid,
                format!("{name} stands for this machine; choose another name"),
            ));
        } else if self.all().len() >= MOST && self.find(name.as_str()).is_err() {
            return Err(Problem::new(
                Code::TooLarge,
                format!("there can be {MOST} hosts at most; `cotter host rm` removes one"),
            ));
        }
        cotter_hosts::save(&self.home, name.as_str(), &route)?;
        let host = self.keep(name.to_string(), route);
        host.settled(CONNECTING).await;
        Ok(host)
    }

    pub async fn remove(&self, name: &str) -> Result<Arc<Host>> {
        let host = self.find(name)?;
        locked(&self.known).remove(name);
        self.news.send_replace(());
        let gone = host.clone();
        blocking(move || {
            gone.route.log_out(&gone.folder);
            std::fs::remove_dir_all(&gone.folder).map_err(cannot("remove", &gone.folder))
        })
        .await??;
        Ok(host)
    }

    /// As last seen.
    pub fn cards(&self) -> Vec<Card> {
        self.all().iter().flat_map(|host| host.cards()).collect()
    }

    /// Fresh from each that answers at once, and otherwise as last seen.
    pub async fn sessions(&self) -> Vec<Session> {
        let all = self.all();
        join_all(all.iter().map(|host| host.sessions())).await.into_iter().flatten().collect()
    }

    /// The one that was last seen to have such a session.
    fn with(&self, is_meant: impl Fn(&Session) -> bool) -> Option<Arc<Host>> {
        self.all().into_iter().find(|host| host.has(&is_meant))
    }

    /// It also finds one that has only just been started.
    pub async fn holding(&self, id: &SessionId) -> Option<Arc<Host>> {
        if let Some(host) = self.with(|session| session.id == *id) {
            return Some(host);
        }
        let found = self.sessions().await.into_iter().find(|session| session.id == *id)?;
        self.find(&found.host?).ok()
    }
}
