use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use cotter_api::{Kill, ListQuery, NewSession, Problem, Rename, Session};
use cotter_conversation::status::Activity;
use cotter_session::SessionId;
use futures_util::{StreamExt, stream};

use super::{Body, Id, Params, Result, Shared, data, wants_stream};
use crate::session;
use crate::sessions::Sessions;

/// Lists sessions, oldest first.
///
/// With `Accept: text/event-stream`: each session, and each again whenever its name, status or
/// conversation changes.
#[utoipa::path(get, path = "/v1/sessions", params(ListQuery), responses((status = 200, body = Vec<Session>)))]
pub async fn list(
    State(daemon): Shared,
    headers: HeaderMap,
    query: Params<ListQuery>,
) -> Result<Response> {
    let query = query?.0;
    if !wants_stream(&headers) {
        return Ok(Json(daemon.sessions.list(&query).await).into_response());
    }
    let follower = Follower {
        news: daemon.sessions.news(),
        sessions: daemon.sessions.clone(),
        query,
        last: None,
    };
    let changes = stream::unfold(follower, |mut follower| async {
        Some((stream::iter(follower.next().await), follower))
    });
    Ok(super::stream(changes.flatten().map(|session| data(&session))))
}

struct Follower {
    sessions: Arc<Sessions>,
    news: tokio::sync::watch::Receiver<()>,
    query: ListQuery,
    last: Option<HashMap<SessionId, (Arc<session::Session>, Session)>>,
}

impl Follower {
    async fn next(&mut self) -> Vec<Session> {
        let is_first = self.last.is_none();
        if !is_first {
            let _ = self.news.changed().await;
        }
        let mut last = self.last.take().unwrap_or_default();
        let mut present = self.sessions.all().await;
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
            if is_new && self.query.in_group(&view) && (!is_first || self.query.shows(&view)) {
                changed.push(view.clone());
            }
            if view.status.activity != Activity::Exited || session.folder.exists() {
                now.insert(view.id.clone(), (session, view));
            }
        }
        self.last = Some(now);
        changed.sort_by_key(|view| view.created_at);
        changed
    }
}

/// Starts a session.
#[utoipa::path(
    post, path = "/v1/sessions", request_body = NewSession,
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn create(State(daemon): Shared, new: Body<NewSession>) -> Result<Json<Session>> {
    Ok(Json(daemon.sessions.create(new?.0).await?.view()))
}

/// One session, by its id, its name or the start of its id.
#[utoipa::path(
    get, path = "/v1/sessions/{session}", params(("session" = String, Path)),
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn show(State(daemon): Shared, session: Id) -> Result<Json<Session>> {
    Ok(Json(daemon.sessions.find(&session?).await?.view()))
}

/// Renames a session.
#[utoipa::path(
    patch, path = "/v1/sessions/{session}", params(("session" = String, Path)), request_body = Rename,
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn rename(
    State(daemon): Shared,
    session: Id,
    rename: Body<Rename>,
) -> Result<Json<Session>> {
    let session = daemon.sessions.find(&session?).await?;
    daemon.sessions.rename(&session, rename?.0.name).await?;
    Ok(Json(session.view()))
}

/// Forgets a session that has ended.
#[utoipa::path(
    delete, path = "/v1/sessions/{session}", params(("session" = String, Path)),
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn forget(State(daemon): Shared, session: Id) -> Result<Json<Session>> {
    let session = daemon.sessions.find(&session?).await?;
    daemon.sessions.forget(session.clone()).await?;
    Ok(Json(session.view()))
}

/// Ends a session's processes, and answers once they are gone.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/kill", params(("session" = String, Path)), request_body = Kill,
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn kill(
    State(daemon): Shared,
    session: Id,
    kill: Result<Option<Json<Kill>>, JsonRejection>,
) -> Result<Json<Session>> {
    let session = daemon.sessions.find(&session?).await?;
    daemon.sessions.kill(&session, kill?.and_then(|kill| kill.signal)).await?;
    Ok(Json(session.view()))
}
