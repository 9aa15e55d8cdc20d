//! One host: how it stands, and requests to its daemon.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::{HOST, HeaderValue};
use axum::http::{Request, Response};
use cotter_api::{Card, Code, Grant, Inbox, Problem, RELAY_HEADER, Session};
use cotter_conversation::status::{Activity, Status};
use cotter_hosts::{Fault, Link, Route, Service, Stream};
use cotter_session::SessionId;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{Result, locked};

const SEEN: &str = "seen.json";
const LARGEST_ANSWER: usize = 512 << 20;
/// How long a request waits for a link that is being made.
const RECONNECTING: Duration = Duration::from_secs(4);
/// How long a list waits for a host.
const AT_ONCE: Duration = Duration::from_millis(50);
/// Just after a request or a start it waits until this has passed, so that it shows what came of that.
const AFTERMATH: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub(super) enum Standing {
    Connecting,
    Up(Link),
    /// Its link is kept, in case it speaks again.
    Silent,
    Down(Fault),
}

pub struct Host {
    pub name: String,
    pub(super) folder: PathBuf,
    pub(super) route: Route,
    pub(super) standing: watch::Sender<Standing>,
    /// Somebody is waiting for it, so the next attempt is due.
    pub(super) wanted: Notify,
    cards: Mutex<HashMap<SessionId, Card>>,
    used_at: Mutex<Instant>,
    news: watch::Sender<()>,
}

impl Host {
    pub(super) fn new(
        name: String,
        folder: PathBuf,
        route: Route,
        news: watch::Sender<()>,
    ) -> Self {
        let seen = std::fs::read(folder.join(SEEN))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        Self {
            name,
            folder,
            route,
            news,
            standing: watch::Sender::new(Standing::Connecting),
            wanted: Notify::new(),
            cards: Mutex::new(seen.unwrap_or_default()),
            used_at: Instant::now().into(),
        }
    }

    pub(super) fn stand(&self, standing: Standing) {
        self.standing.send_replace(standing);
        self.news.send_replace(());
    }

    pub async fn settled(&self, patience: Duration) {
        let mut standing = self.standing.subscribe();
        let _ =
            timeout(patience, standing.wait_for(|now| !matches!(now, Standing::Connecting))).await;
    }

    pub async fn falls_silent(&self) {
        let _ = self.standing.subscribe().wait_for(|now| matches!(now, Standing::Silent)).await;
    }

    fn link(&self) -> Result<Link, String> {
        match &*self.standing.borrow() {
            Standing::Up(link) => Ok(link.clone()),
            Standing::Connecting => Err("it is being connected".to_owned()),
            Standing::Silent => Err(Fault::Silent.to_string()),
            Standing::Down(fault @ Fault::NeedsPerson(_)) => {
                Err(format!("{fault}; `cotter host connect {}` logs in", self.name))
            }
            Standing::Down(fault) => Err(fault.to_string()),
        }
    }

    pub fn is_reachable(&self) -> bool {
        self.link().is_ok()
    }

    fn down(&self, why: &str) -> Problem {
        Problem::new(Code::HostDown, format!("host {} is unreachable: {why}", self.name))
    }

    pub fn lost(&self) -> Problem {
        Problem::new(
            Code::LinkLost,
            format!(
                "host {} was lost before it had answered, so that may or may not have been done",
                self.name
            ),
        )
    }

    pub fn view(&self) -> cotter_api::Host {
        let link = self.link();
        cotter_api::Host {
            name: self.name.clone(),
            way: self.route.way.to_string(),
            reachable: link.is_ok(),
            version: link.as_ref().ok().map(|link| link.version.clone()),
            problem: link.err(),
            sessions: locked(&self.cards)
                .values()
                .filter(|card| card.session.status.activity != Activity::Exited)
                .count(),
        }
    }

    /// Returns the cards that have something new to tell a person.
    pub(super) fn take_in(&self, Inbox { cards, gone }: Inbox, is_whole: bool) -> Vec<Card> {
        let (mut known, mut told) = (locked(&self.cards), Vec::new());
        let is_first_sight = is_whole && !self.folder.join(SEEN).exists();
        let before = if is_whole { std::mem::take(&mut *known) } else { HashMap::new() };
        known.retain(|id, _| !gone.contains(id));
        for mut card in cards {
            card.session.host = Some(self.name.clone());
            let earlier = known.get(&card.session.id).or(before.get(&card.session.id));
            if card.notice.is_some()
                && !is_first_sight
                && earlier.is_none_or(|earlier| earlier.notice != card.notice)
            {
                told.push(card.clone());
            }
            known.insert(card.session.id.clone(), card);
        }
        self.news.send_replace(());
        told
    }

    /// For the next daemon, should it find the host gone.
    pub(super) fn save(&self) {
        let mut cards = locked(&self.cards).clone();
        cards.retain(|_, card| !card.session.ephemeral);
        let _ = cotter_os::file::replace(
            &self.folder.join(SEEN),
            &serde_json::to_vec(&cards).unwrap_or_default(),
        );
    }

    pub fn has(&self, is_meant: impl Fn(&Session) -> bool) -> bool {
        locked(&self.cards).values().any(|card| is_meant(&card.session))
    }

    pub fn cards(&self) -> Vec<Card> {
        let mut cards: Vec<_> = locked(&self.cards).values().cloned().collect();
        if let Err(why) = self.link() {
            for Card { session, .. } in
                cards.iter_mut().filter(|card| card.session.status.activity != Activity::Exited)
            {
                session.note = Some(format!(
                    "last seen {}; {}",
                    <&str>::from(session.status.activity),
                    self.down(&why)
                ));
                session.status = Status {
                    activity: Activity::Unreachable,
                    attention: None,
                    ..session.status.clone()
                };
            }
        }
        cards
    }

    pub async fn sessions(&self) -> Vec<Session> {
        let deadline = (Instant::now() + AT_ONCE).max(*locked(&self.used_at) + AFTERMATH);
        let fresh = async {
            self.settled(AFTERMATH).await;
            self.get::<Vec<Session>>("/v1/sessions?all=true").await.ok()
        };
        match timeout_at(deadline, fresh).await.ok().flatten() {
            Some(fresh) => fresh
                .into_iter()
                .map(|session| Session { host: Some(self.name.clone()), ..session })
                .collect(),
            None => self.cards().into_iter().map(|card| card.session).collect(),
        }
    }

    /// Gives a link that is down one more chance.
    async fn reach(&self) -> Result<Link> {
        let mut standing = self.standing.subscribe();
        let is_hopeless = |now: &Standing| matches!(now, Standing::Down(Fault::NeedsPerson(_)));
        if self.link().is_err() && !is_hopeless(&standing.borrow()) {
            self.wanted.notify_one();
            let _ = timeout(RECONNECTING, standing.changed()).await;
        }
        self.link().map_err(|why| self.down(&why))
    }

    pub async fn stream(&self, service: &Service) -> Result<Stream> {
        self.reach().await?.stream(service).await.map_err(|_| self.lost())
    }

    pub(super) async fn send(
        &self,
        link: &Link,
        mut request: Request<Body>,
        grant: Option<&Grant>,
    ) -> Result<Response<Incoming>> {
        // A name may hold anything, and only the limits count there.
        let grant = serde_json::to_string(
            &grant.map(|grant| Grant { name: String::new(), ..grant.clone() }),
        );
        let grant = grant
            .ok()
            .and_then(|json| HeaderValue::try_from(json).ok())
            .ok_or_else(|| self.lost())?;
        request.headers_mut().insert(RELAY_HEADER, grant);
        request.headers_mut().insert(HOST, HeaderValue::from_static("cotter"));
        let stream = link.stream(&Service::Api).await.map_err(|_| self.lost())?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
            .await
            .map_err(|_| self.lost())?;
        tokio::spawn(connection.with_upgrades());
        sender.send_request(request).await.map_err(|_| self.lost())
    }

    /// In the name of a caller with that grant.
    pub async fn relay(
        &self,
        request: Request<Body>,
        grant: Option<&Grant>,
    ) -> Result<Response<Incoming>> {
        let response = self.send(&self.reach().await?, request, grant).await?;
        *locked(&self.used_at) = Instant::now();
        Ok(response)
    }

    pub async fn whole(&self, body: Incoming) -> Result<Bytes> {
        let too_large = || {
            let message =
                format!("the answer of host {} has over 512 MiB; ask for less", self.name);
            Problem::new(Code::TooLarge, message)
        };
        if hyper::body::Body::size_hint(&body).lower() > LARGEST_ANSWER as u64 {
            return Err(too_large());
        }
        match Limited::new(body, LARGEST_ANSWER).collect().await {
            Ok(whole) => Ok(whole.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
            Err(_) => Err(self.lost()),
        }
    }

    /// It waits for no link.
    pub async fn get<T: DeserializeOwned>(&self, target: &str) -> Result<T> {
        let request = Request::get(target)
            .body(Body::empty())
            .map_err(|error| Problem::new(Code::Invalid, error))?;
        let response =
            self.send(&self.link().map_err(|why| self.down(&why))?, request, None).await?;
        let (status, body) = (response.status(), self.whole(response.into_body()).await?);
        let unreadable = |error| {
            Problem::new(
                Code::Failed,
                format!("the answer of host {} cannot be read: {error}", self.name),
            )
        };
        match status.is_success() {
            true => serde_json::from_slice(&body).map_err(unreadable),
            false => Err(self.own(serde_json::from_slice(&body).map_err(unreadable)?)),
        }
    }

    /// As this machine tells it.
    pub fn own(&self, problem: Problem) -> Problem {
        Problem::new(problem.error, format!("on {}: {}", self.name, problem.message))
    }
}
