use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::response::{IntoResponse, Response};
use cotter_api::{
    HostQuery, Kill, ListQuery, NewSession, Problem, Rename, Session, Startable, Wake,
};
use cotter_conversation::status::Activity;
use cotter_session::environment::Environment;
use cotter_session::{SessionId, programs};
use futures_util::{StreamExt, stream};

use super::streams::{Manner, Message};
use super::{Body, Caller, Named, Params, Result, Shared, Who};
use crate::{login, session};

/// Lists sessions, oldest first, and then those of each host.
///
/// As a stream: each session, and each again whenever its name, status or
/// conversation changes.
#[utoipa::path(get, path = "/v1/sessions", params(ListQuery), responses((status = 200, body = Vec<Session>)))]
pub async fn list_sessions(
    State(daemon): Shared,
    caller: Who,
    manner: Manner,
    query: Params<ListQuery>,
) -> Result<Response> {
    let query = query?.0;
    if manner.is_once() {
        let (own, mut views) = tokio::join!(caller.sessions(), caller.far_sessions());
        views.retain(|view| query.shows(view));
        for session in
            own.iter().filter(|session| query.all || !session.state(session::State::has_exited))
        {
            views.extend(Some(session.full_view().await).filter(|view| query.shows(view)));
        }
        views.sort_by(|a, b| (&a.host, a.created_at, &a.id).cmp(&(&b.host, b.created_at, &b.id)));
        return Ok(Json(views).into_response());
    }
    let follower =
        Follower { news: daemon.news(), caller: caller.0, query, last: None, far: HashMap::new() };
    let changes = stream::unfold(follower, |mut follower| async {
        Some((stream::iter(follower.next().await), follower))
    });
    Ok(manner.respond(changes.flatten().map(|session| Message::of(&session))).await)
}

struct Follower {
    caller: Caller,
    news: crate::News,
    far: HashMap<String, Session>,
    query: ListQuery,
    last: Option<HashMap<SessionId, (Arc<session::Session>, Session)>>,
}

impl Follower {
    fn is_wanted(&self, view: &Session, is_first: bool) -> bool {
        self.query.in_group(view) && (!is_first || self.query.shows(view))
    }

    async fn next(&mut self) -> Vec<Session> {
        let is_first = self.last.is_none();
        if !is_first {
            self.news.changed().await;
        }
        let mut last = self.last.take().unwrap_or_default();
        let mut present = self.caller.sessions().await;
        // One that has been forgotten since is still owed its last word.
        let forgotten = last
            .values()
            .filter(|(old, _)| !present.iter().any(|session| Arc::ptr_eq(session, old)));
        let forgotten: Vec<_> = forgotten.map(|(session, _)| session.clone()).collect();
        present.extend(forgotten);

        let (mut changed, mut now) = (Vec::new(), HashMap::new());
        for session in present {
            let view = session.view();
            let is_new =
                last.remove(&view.id).is_none_or(|(_, before)| view.is_news_since(&before));
            if is_new && self.is_wanted(&view, is_first) {
                changed.push(view.clone());
            }
            if view.status.activity != Activity::Exited || session.folder.exists() {
                now.insert(view.id.clone(), (session, view));
            }
        }
        let mut before = std::mem::take(&mut self.far);
        for view in self.caller.far_cards().into_iter().map(|card| card.session) {
            let is_new =
                before.remove(&view.address()).is_none_or(|before| view.is_news_since(&before));
            changed.extend((is_new && self.is_wanted(&view, is_first)).then(|| view.clone()));
            self.far.insert(view.address(), view);
        }
        self.last = Some(now);
        changed.sort_by_key(|view| view.created_at);
        changed
    }
}

/// Starts a session.
#[utoipa::path(
    post, path = "/v1/sessions", params(HostQuery), request_body = NewSession,
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn create_session(State(daemon): Shared, new: Body<NewSession>) -> Result<Json<Session>> {
    Ok(Json(daemon.sessions.create(new?.0).await?.view()))
}

/// One session, by its id, its name or the start of its id.
#[utoipa::path(
    get, path = "/v1/sessions/{session}", params(("session" = String, Path)),
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn show_session(session: Named) -> Json<Session> {
    Json(session.full_view().await)
}

/// Renames a session.
#[utoipa::path(
    patch, path = "/v1/sessions/{session}", params(("session" = String, Path)), request_body = Rename,
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn rename_session(
    State(daemon): Shared,
    session: Named,
    rename: Body<Rename>,
) -> Result<Json<Session>> {
    daemon.sessions.rename(&session, rename?.0.name).await?;
    Ok(Json(session.view()))
}

/// Forgets a session that has ended.
#[utoipa::path(
    delete, path = "/v1/sessions/{session}", params(("session" = String, Path)),
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn forget(State(daemon): Shared, session: Named) -> Result<Json<Session>> {
    daemon.sessions.forget(session.0.clone()).await?;
    Ok(Json(session.view()))
}

/// Ends a session's processes, and answers once they are gone.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/kill", params(("session" = String, Path)), request_body = Kill,
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn kill(
    State(daemon): Shared,
    session: Named,
    kill: Result<Option<Json<Kill>>, JsonRejection>,
) -> Result<Json<Session>> {
    daemon.sessions.kill(&session, kill?.and_then(|kill| kill.signal)).await?;
    Ok(Json(session.view()))
}

/// Ends an idle agent's or shell's processes, and keeps all that it takes to wake it.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/sleep", params(("session" = String, Path)),
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn sleep(session: Named) -> Result<Json<Session>> {
    session.sleep().await?;
    Ok(Json(session.view()))
}

/// Starts a sleeping session again. A prompt does so too.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/wake", params(("session" = String, Path)), request_body = Wake,
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn wake(
    State(daemon): Shared,
    caller: Who,
    session: Named,
    wake: Result<Option<Json<Wake>>, JsonRejection>,
) -> Result<Json<Session>> {
    let wake = wake?.unwrap_or_default().0;
    // A token for one session does not choose the program that holds it.
    let wake =
        if caller.scope().is_some() { Wake { rerun: wake.rerun, ..Wake::default() } } else { wake };
    drop(daemon.sessions.wake(&session, wake).await?);
    if session.status().activity == Activity::Exited {
        return Err(Problem::from(cotter_session::Error::Ended(
            session.description().name.to_string(),
        ))
        .into());
    }
    Ok(Json(session.view()))
}

/// The agents that a session with no `env` can be started with.
#[utoipa::path(get, path = "/v1/agents", params(HostQuery), responses((status = 200, body = Vec<Startable>), (status = "4XX", body = Problem)))]
pub async fn list_agents() -> Json<Vec<Startable>> {
    let environment = Environment::new(&login::variables().await);
    let startable = |agent: &dyn cotter_agents::Agent| {
        let command = agent.usual_command();
        let is_there = agent.verb().is_some()
            || programs::find(command[0].as_ref(), environment.get("PATH"), "/".as_ref()).is_ok();
        is_there.then(|| Startable {
            name: agent.name().to_owned(),
            command: command.into_iter().map(Into::into).collect(),
        })
    };
    let mut all: Vec<_> = cotter_agents::AGENTS.into_iter().filter_map(startable).collect();
    // The built-in one last: whoever has installed another means to use it.
    all.sort_by_key(|agent| (agent.command.len(), agent.name.clone()));
    Json(all)
}
