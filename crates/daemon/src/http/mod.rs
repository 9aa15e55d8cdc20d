//! Thin routes over [`crate::sessions`] and [`crate::reader`].

mod drive;
mod events;
mod history;
mod sessions;

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::connect_info::Connected;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::IncomingStream;
use axum::{Json, Router};
use cotter_api::{Code, Problem};
use futures_util::{Stream, StreamExt};
use tokio::net::UnixListener;
use utoipa::OpenApi;

use crate::Daemon;

type Shared = State<Arc<Daemon>>;
type Result<T, E = Refusal> = std::result::Result<T, E>;

/// The process at the other end of a connection.
#[derive(Clone)]
pub struct Peer(Option<u32>);

impl Connected<IncomingStream<'_, UnixListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, UnixListener>) -> Self {
        Self(stream.io().peer_cred().ok().and_then(|peer| peer.pid()?.try_into().ok()))
    }
}

#[derive(OpenApi)]
#[openapi(
    info(title = "cotter", description = "Sessions, and their agents' conversations."),
    paths(
        status,
        stop,
        sessions::list,
        sessions::create,
        sessions::show,
        sessions::rename,
        sessions::forget,
        sessions::kill,
        drive::status,
        drive::send,
        drive::queue,
        drive::receipt,
        drive::cancel,
        drive::wait,
        drive::answer,
        drive::interrupt,
        events::of_session,
        events::of_conversation,
        history::list,
        history::show,
        history::rename,
        history::search,
        history::usage,
        history::progress
    )
)]
struct Api;

pub fn router(daemon: Arc<Daemon>) -> Router {
    let unknown = || async {
        Refusal(Problem::new(Code::NotFound, "no such route; /v1/openapi.json lists them"))
    };
    Router::new()
        .route("/v1/openapi.json", get(|| async { Json(Api::openapi()) }))
        .route("/v1/daemon", get(status).delete(stop))
        .route("/v1/sessions", get(sessions::list).post(sessions::create))
        .route(
            "/v1/sessions/{session}",
            get(sessions::show).patch(sessions::rename).delete(sessions::forget),
        )
        .route("/v1/sessions/{session}/kill", post(sessions::kill))
        .route("/v1/sessions/{session}/status", get(drive::status))
        .route("/v1/sessions/{session}/prompts", get(drive::queue).post(drive::send))
        .route("/v1/sessions/{session}/prompts/{prompt}", get(drive::receipt).delete(drive::cancel))
        .route("/v1/sessions/{session}/wait", get(drive::wait))
        .route("/v1/sessions/{session}/answer", post(drive::answer))
        .route("/v1/sessions/{session}/interrupt", post(drive::interrupt))
        .route("/v1/sessions/{session}/events", get(events::of_session))
        .route("/v1/conversations/{conversation}/events", get(events::of_conversation))
        .route("/v1/conversations", get(history::list))
        .route("/v1/conversations/{conversation}", get(history::show).patch(history::rename))
        .route("/v1/search", get(history::search))
        .route("/v1/usage", get(history::usage))
        .route("/v1/index", get(history::progress))
        .fallback(unknown)
        .method_not_allowed_fallback(unknown)
        .layer(DefaultBodyLimit::max(cotter_wire::MAX_FRAME))
        .with_state(daemon)
}

/// The daemon itself.
#[utoipa::path(get, path = "/v1/daemon", responses((status = 200, body = cotter_api::Daemon)))]
async fn status(State(daemon): Shared) -> Json<cotter_api::Daemon> {
    Json(cotter_api::Daemon {
        pid: std::process::id(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        socket: cotter_api::socket::path(&daemon.home).to_string_lossy().into_owned(),
        sessions: daemon.sessions.running(),
        feeds: daemon.feeds.count(),
    })
}

/// Stops the daemon. Sessions keep running.
#[utoipa::path(delete, path = "/v1/daemon", responses((status = 200, body = cotter_api::Daemon)))]
async fn stop(daemon: Shared) -> Json<cotter_api::Daemon> {
    // On one thread, this response is written before the main task gets its turn.
    daemon.stop.notify_one();
    status(daemon).await
}

fn wants_stream(headers: &HeaderMap) -> bool {
    headers
        .get_all(ACCEPT)
        .iter()
        .any(|accept| accept.to_str().is_ok_and(|types| types.contains("text/event-stream")))
}

fn stream(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    Sse::new(events.map(Ok::<_, Infallible>)).into_response()
}

fn data(value: &impl serde::Serialize) -> Event {
    Event::default().json_data(value).unwrap_or_default()
}

struct Refusal(Problem);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.error {
            Code::Invalid => StatusCode::BAD_REQUEST,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::Conflict | Code::StaleRequest => StatusCode::CONFLICT,
            Code::StaleCursor => StatusCode::GONE,
            Code::Unreachable => StatusCode::BAD_GATEWAY,
            Code::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(self.0)).into_response()
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

macro_rules! refuse_as_invalid {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Refusal {
            fn from(rejection: $rejection) -> Self {
                Self(Problem::new(Code::Invalid, rejection.body_text()))
            }
        }
    )*};
}

refuse_as_invalid!(JsonRejection, PathRejection, QueryRejection);

/// Extractors whose failure is still to be turned into a [`Refusal`].
type Body<T> = Result<Json<T>, JsonRejection>;
type Id = Result<axum::extract::Path<String>, PathRejection>;
type Params<T> = Result<axum::extract::Query<T>, QueryRejection>;
