//! Thin routes over the daemon's parts. Each is in the OpenAPI document, and behind the [`guard`].

mod access;
mod drive;
mod events;
mod files;
mod fleet;
mod guard;
mod history;
mod hosts;
mod inbox;
mod moving;
mod relay;
mod sessions;
mod streams;
mod terminal;

use std::sync::Arc;

use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Extension, Json, Router, middleware};
use cotter_api::{Code, Problem};
use guard::Caller;
pub use guard::Peer;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Daemon;
use crate::session::Session;

type Shared = State<Arc<Daemon>>;
type Result<T, E = Refusal> = std::result::Result<T, E>;
/// These three come from the guard.
type Who = Extension<Caller>;
type Named = Extension<Arc<Session>>;
type Wanted = Extension<guard::Wanted>;

#[derive(OpenApi)]
#[openapi(
    info(title = "cotter", description = "Sessions, and their agents' conversations. Over TCP, a request needs a token."),
    components(schemas(cotter_api::TerminalOrder)),
    security(("token" = []))
)]
struct Api;

fn routes() -> OpenApiRouter<Arc<Daemon>> {
    OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(document))
        .routes(routes!(show_daemon, stop_daemon))
        .routes(routes!(sessions::list_sessions, sessions::create_session))
        .routes(routes!(sessions::show_session, sessions::rename_session, sessions::forget))
        .routes(routes!(sessions::kill))
        .routes(routes!(sessions::sleep))
        .routes(routes!(sessions::wake))
        .routes(routes!(sessions::list_agents))
        .routes(routes!(inbox::inbox))
        .routes(routes!(drive::status))
        .routes(routes!(drive::queue, drive::send))
        .routes(routes!(drive::receipt, drive::cancel))
        .routes(routes!(drive::wait))
        .routes(routes!(drive::answer))
        .routes(routes!(drive::interrupt))
        .routes(routes!(terminal::terminal))
        .routes(routes!(terminal::screen))
        .routes(routes!(terminal::keys))
        .routes(routes!(files::reply))
        .routes(routes!(files::changes))
        .routes(routes!(files::upload))
        .routes(routes!(events::session_events))
        .routes(routes!(events::conversation_events))
        .routes(routes!(events::images))
        .routes(routes!(events::export))
        .routes(routes!(history::list_conversations))
        .routes(routes!(history::show_conversation, history::rename_conversation))
        .routes(routes!(history::resume))
        .routes(routes!(history::search))
        .routes(routes!(history::usage))
        .routes(routes!(history::books))
        .routes(routes!(history::progress))
        .routes(routes!(hosts::list_hosts))
        .routes(routes!(hosts::put_host, hosts::remove_host))
        .routes(routes!(hosts::tunnel))
        .routes(routes!(moving::offer))
        .routes(routes!(moving::berth, moving::receive))
        .routes(routes!(moving::parcel))
        .routes(routes!(moving::depart))
        .routes(routes!(moving::open))
        .routes(routes!(access::log_in))
        .routes(routes!(access::show_access))
        .routes(routes!(access::list_grants))
        .routes(routes!(access::revoke))
        .routes(routes!(access::create_token))
        .routes(routes!(access::invite))
        .routes(routes!(access::subscribe))
        .routes(routes!(access::show_web, access::start_web, access::stop_web))
}

pub async fn unknown_route() -> Refusal {
    Refusal(Problem::new(Code::NotFound, "no such route; /v1/openapi.json lists them"))
}

pub fn router(daemon: Arc<Daemon>) -> Router {
    Router::from(routes())
        .route_layer(middleware::from_fn_with_state(daemon.clone(), guard::admit))
        .fallback(unknown_route)
        .method_not_allowed_fallback(unknown_route)
        .layer(DefaultBodyLimit::max(cotter_wire::MAX_FRAME))
        .with_state(daemon)
}

/// This document.
#[utoipa::path(get, path = "/v1/openapi.json", responses((status = 200, body = Object)))]
async fn document() -> Json<utoipa::openapi::OpenApi> {
    let mut document = routes().into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    Json(document)
}

/// The daemon itself.
#[utoipa::path(get, path = "/v1/daemon", responses((status = 200, body = cotter_api::Daemon)))]
async fn show_daemon(State(daemon): Shared) -> Json<cotter_api::Daemon> {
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
async fn stop_daemon(daemon: Shared) -> Json<cotter_api::Daemon> {
    // On one thread, this response is written before the main task gets its turn.
    daemon.stop.notify_one();
    show_daemon(daemon).await
}

pub struct Refusal(Problem);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, header) = match self.0.error {
            Code::Invalid => (StatusCode::BAD_REQUEST, None),
            Code::Unauthorized => (StatusCode::UNAUTHORIZED, Some((WWW_AUTHENTICATE, "Bearer"))),
            Code::NotFound => (StatusCode::NOT_FOUND, None),
            Code::Forbidden => (StatusCode::FORBIDDEN, None),
            Code::Conflict | Code::NeedsRerun | Code::StaleRequest => (StatusCode::CONFLICT, None),
            Code::StaleCursor => (StatusCode::GONE, None),
            Code::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, None),
            Code::TooMany => (StatusCode::TOO_MANY_REQUESTS, Some((RETRY_AFTER, "60"))),
            Code::Unreachable | Code::LinkLost => (StatusCode::BAD_GATEWAY, None),
            Code::HostDown | Code::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, None),
            Code::Failed => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        (status, AppendHeaders(header), Json(self.0)).into_response()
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
                Self(match rejection.status() {
                    StatusCode::PAYLOAD_TOO_LARGE => Problem::new(Code::TooLarge, "a body may have 8 MiB at most; send a file as an upload"),
                    _ => Problem::new(Code::Invalid, rejection.body_text()),
                })
            }
        }
    )*};
}

refuse_as_invalid!(JsonRejection, PathRejection, QueryRejection);

/// Extractors whose failure is still to be turned into a [`Refusal`].
type Body<T> = Result<Json<T>, JsonRejection>;
type Id = Result<axum::extract::Path<String>, PathRejection>;
type Params<T> = Result<axum::extract::Query<T>, QueryRejection>;
