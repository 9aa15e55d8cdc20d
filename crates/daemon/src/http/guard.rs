//! The one place that decides who is calling, what they can see and what they may do.
//!
//! Every route passes through [`admit`]. A route that [`Need::of`] does not name needs full access.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, FromRequestParts, MatchedPath, RawPathParams, Request, State};
use axum::http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use axum::middleware::Next;
use axum::response::Response;
use axum::serve::IncomingStream;
use cotter_agents::Setting;
use cotter_api::{Card, Code, FOLDERS_HEADER, Grant, GrantKind, Problem, RELAY_HEADER};
use cotter_history::{Found, History};
use cotter_session::SessionId;
use futures_util::StreamExt;
use tokio::net::UnixListener;

use super::{Result, Shared};
use crate::Daemon;
use crate::archive::{Asker, Folders};
use crate::session::{Session, State as SessionState};
use crate::web::Connection;

/// How long a request that is under way may go on after its token's session has ended.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Peer {
    /// On the Unix socket, with its process.
    Local(Option<u32>),
    Network(Arc<Connection>),
}

impl Connected<IncomingStream<'_, UnixListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, UnixListener>) -> Self {
        Self::Local(stream.io().peer_cred().ok().and_then(|peer| peer.pid()?.try_into().ok()))
    }
}

#[derive(Clone)]
pub struct Caller {
    pub(super) daemon: Arc<Daemon>,
    /// Its request has come from another machine's daemon.
    pub(super) is_relayed: bool,
    pub peer: Peer,
    /// `None` on the Unix socket, where all is allowed.
    pub grant: Option<Grant>,
    /// The agents' folders that its request names.
    folders: Option<Folders>,
}

/// The conversation that a path names, as the caller may ask for it.
#[derive(Clone)]
pub struct Wanted(pub String);

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Nothing,
    /// Any grant: the answer is about a session that it sees, or holds only what it sees.
    Sight,
    /// To act on a session that it sees.
    Hands,
    /// To see every session.
    Overview,
    Everything,
    /// To hand out or take away access, which no token may.
    Owner,
    Local,
}

impl Need {
    fn of(method: &Method, route: &str) -> Self {
        let reads = [Method::GET, Method::HEAD].contains(method);
        match (reads, &route.split('/').skip(2).collect::<Vec<_>>()[..]) {
            (_, ["login"]) => Self::Nothing,
            (_, ["access"]) => Self::Sight,
            (
                true,
                ["openapi.json" | "sessions" | "inbox" | "conversations" | "search" | "usage"],
            ) => Self::Sight,
            (true, [_, "{session}" | "{conversation}", ..]) => Self::Sight,
            (
                false,
                [
                    _,
                    "{session}",
                    "prompts" | "answer" | "interrupt" | "keys" | "uploads" | "kill" | "sleep"
                    | "wake",
                    ..,
                ],
            ) => Self::Hands,
            (true, ["daemon" | "index" | "hosts" | "books"]) => Self::Overview,
            (_, ["grants" | "invitations" | "push", ..]) => Self::Owner,
            (_, ["web" | "tokens" | "hosts", ..]) => Self::Local,
            _ => Self::Everything,
        }
    }

    /// Why that grant falls short, if it does.
    fn lacking_in(self, grant: &Grant) -> Option<&'static str> {
        match self {
            Self::Local => Some("only the command line on that machine can do this"),
            Self::Owner if grant.kind != GrantKind::Device => {
                Some("a token cannot manage access; use a device that is logged in")
            }
            Self::Hands | Self::Everything if grant.read_only => Some("this token may only read"),
            Self::Overview | Self::Everything if grant.session.is_some() => {
                Some("this token is limited to one session")
            }
            _ => None,
        }
    }
}

/// A browser can set no header on a WebSocket, so there it names the token as a subprotocol.
fn token_in(headers: &HeaderMap) -> Option<&str> {
    let header = |name| headers.get(name)?.to_str().ok();
    let bearer = header(AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let offered = || {
        header(SEC_WEBSOCKET_PROTOCOL)?
            .split(',')
            .find_map(|protocol| protocol.trim().strip_prefix("bearer."))
    };
    bearer.map(|(_, token)| token.trim()).or_else(offered)
}

fn folders_in(headers: &HeaderMap) -> Result<Option<Folders>, Problem> {
    let unsound = || {
        Problem::new(
            Code::Invalid,
            format!("{FOLDERS_HEADER} holds agents and absolute paths, as claude=/a&codex=/b"),
        )
    };
    headers
        .get(FOLDERS_HEADER)
        .map(|header| cotter_api::folders_in(header.as_bytes()).ok_or_else(unsound))
        .transpose()
}

pub async fn admit(
    State(daemon): Shared,
    ConnectInfo(peer): ConnectInfo<Peer>,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let need = Need::of(&parts.method, route.as_str());
    let relayed = parts.headers.get(RELAY_HEADER).filter(|_| matches!(peer, Peer::Local(_)));
    let grant: Option<Grant> = match (&peer, token_in(&parts.headers)) {
        _ if need == Need::Nothing => return Ok(next.run(Request::from_parts(parts, body)).await),
        (Peer::Local(_), _) => relayed
            .map(|grant| serde_json::from_slice(grant.as_bytes()))
            .transpose()
            .map_err(|error| Problem::new(Code::Invalid, error))?
            .flatten(),
        (_, Some(token)) => Some(daemon.web.keyring.authenticate(token)?),
        (_, None) => {
            return Err(Problem::new(
                Code::Unauthorized,
                "send a token as `Authorization: Bearer …`; `cotter token create` makes one",
            )
            .into());
        }
    };
    let may_choose_folders =
        grant.as_ref().is_none_or(|grant| Need::Everything.lacking_in(grant).is_none());
    let folders = if may_choose_folders { folders_in(&parts.headers)? } else { None };
    let caller = Caller { is_relayed: relayed.is_some(), daemon, peer, grant, folders };

    if caller.has_outlived_session().await {
        return Err(Problem::new(
            Code::Unauthorized,
            "this token's session has ended; `cotter token create` makes another",
        )
        .into());
    }
    // Before the permission, so that a refusal never tells that something is there.
    let destination = caller.destination(&mut parts).await?;
    if destination.is_none() {
        caller.resolve(&mut parts).await?;
    }
    if let Some(why) = caller.grant.as_ref().and_then(|grant| need.lacking_in(grant)) {
        return Err(Problem::new(Code::Forbidden, why).into());
    }
    if route.as_str().ends_with("/answer") {
        caller.check_is_person().await?;
    }
    parts.extensions.insert(caller.clone());
    let request = Request::from_parts(parts, body);
    let answer = async {
        match destination {
            Some(destination) => destination.forward(&caller, request).await,
            None => Ok(next.run(request).await),
        }
    };
    let response = tokio::select! {
        biased;
        response = answer => response?,
        () = caller.dismissed() => return Err(Problem::new(Code::Unauthorized, "this token has been revoked, or has expired").into()),
    };
    Ok(response.map(|body| match body.size_hint().exact() {
        None if caller.grant.is_some() => Body::from_stream(
            body.into_data_stream().take_until(async move { caller.dismissed().await }),
        ),
        _ => body,
    }))
}

impl Caller {
    /// Returns once its access has ended.
    pub async fn dismissed(&self) {
        let lapsed = async {
            let (Peer::Network(connection), Some(grant)) = (&self.peer, &self.grant) else {
                return std::future::pending().await;
            };
            connection.closing.run_until_cancelled(self.daemon.web.keyring.lapse_of(grant)).await;
        };
        let outlived = async {
            let Some(own) = self.own_session().await else { return std::future::pending().await };
            own.until(SessionState::has_exited).await;
            tokio::time::sleep(LAST_WORDS).await;
        };
        tokio::select! {
         () = lapsed => {}
         () = outlived => {}
        }
    }

    async fn own_session(&self) -> Option<Arc<Session>> {
        let id = self.scope()?;
        self.daemon.sessions.find(id.as_str()).await.ok().filter(|found| found.folder.id == *id)
    }

    /// Its conversation may go on in another, which is none of its business.
    async fn has_outlived_session(&self) -> bool {
        self.own_session().await.is_some_and(|own| own.state(SessionState::has_exited))
    }

    async fn check_is_person(&self) -> Result<(), Problem> {
        if let Peer::Local(peer) = self.peer
            && !self.is_relayed
            && !self.daemon.sessions.config().agents_may_answer
            && self.daemon.sessions.is_an_agents_command(peer).await
        {
            let message = "this request comes from an agent's own command, and a person should answer; `agents_may_answer = true` in the config allows it";
            return Err(Problem::new(Code::Forbidden, message));
        }
        Ok(())
    }

    /// The sessions on hosts that it can see, as they were last seen.
    pub fn far_cards(&self) -> Vec<Card> {
        let mut cards = if self.is_relayed { Vec::new() } else { self.daemon.hosts.cards() };
        cards.retain(|card| self.scope().is_none_or(|own| *own == card.session.id));
        cards
    }

    /// The same, but fresh where a host answers at once.
    pub async fn far_sessions(&self) -> Vec<cotter_api::Session> {
        match self.is_relayed || self.scope().is_some() {
            true => self.far_cards().into_iter().map(|card| card.session).collect(),
            false => self.daemon.hosts.sessions().await,
        }
    }

    pub fn may_type(&self) -> bool {
        self.grant.as_ref().is_none_or(|grant| Need::Hands.lacking_in(grant).is_none())
    }

    /// The one session that it is limited to.
    pub fn scope(&self) -> Option<&SessionId> {
        self.grant.as_ref()?.session.as_ref()
    }

    /// All that it can see.
    pub async fn sessions(&self) -> Vec<Arc<Session>> {
        match self.scope() {
            Some(_) => self.own_session().await.into_iter().collect(),
            None => self.daemon.sessions.all().await,
        }
    }

    async fn session(&self, wanted: &str) -> Result<Arc<Session>, Problem> {
        if self.scope().is_none() {
            return self.daemon.sessions.find(wanted).await;
        }
        let is_meant = |own: &Arc<Session>| {
            own.folder.id.as_str().starts_with(wanted) || own.description().name.as_str() == wanted
        };
        Ok(self
            .sessions()
            .await
            .into_iter()
            .find(is_meant)
            .ok_or_else(|| cotter_session::Error::NotFound(wanted.to_owned()))?)
    }

    /// How the history is asked in its name.
    pub async fn asker(&self) -> Asker {
        let folders = self.folders.clone().unwrap_or_else(|| Setting::own().all_folders());
        if self.scope().is_none() {
            return Asker { folders, only: None };
        }
        let own = self.own_session().await;
        let conversation = own.as_ref().and_then(|own| own.state(SessionState::followed));
        let only = Some(conversation.map(|(_, binding)| binding.id).unwrap_or_default());
        Asker { folders, only }.with(own.map(|own| own.agent_folders()).unwrap_or_default())
    }

    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&History, &cotter_history::Caller) -> Result<T, cotter_history::Error>
        + Send
        + 'static,
    ) -> Result<T, Problem> {
        self.daemon.archive.ask(self.asker().await, question).await
    }

    /// The notes are about all files, its own or not.
    pub fn shown<T>(&self, found: Found<T>) -> Found<T> {
        if self.scope().is_some() { Found { notes: Vec::new(), ..found } } else { found }
    }

    /// Gives the route what its path names, if the caller can see that.
    async fn resolve(&self, parts: &mut Parts) -> Result<()> {
        let parameters = RawPathParams::from_request_parts(parts, &()).await;
        for (name, wanted) in
            &parameters.map_err(|error| Problem::new(Code::Invalid, error.body_text()))?
        {
            match name {
                "session" => _ = parts.extensions.insert(self.session(wanted).await?),
                "conversation" => {
                    let mut wanted = wanted.to_owned();
                    if self.scope().is_some()
                        && self.asker().await.only.is_some_and(|own| own != wanted)
                    {
                        wanted = self
                            .ask(move |history, caller| history.locate(caller, &wanted))
                            .await?
                            .1
                            .id;
                    }
                    parts.extensions.insert(Wanted(wanted));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
