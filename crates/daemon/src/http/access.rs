//! Logging in, tokens, and whether the web is served.

use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use cotter_api::{
    Access, Code, Grant, GrantKind, Invitation, Login, NewToken, Problem, Serving, Subscription,
    Token, Web,
};

use super::{Body, Id, Result, Shared, Who};
use crate::web::Limits;

/// Trades the code of an invitation for a device's token. It is the one route that needs none.
#[utoipa::path(post, path = "/v1/login", request_body = Login, security(()), responses((status = 200, body = Token), (status = "4XX", body = Problem)))]
pub async fn log_in(State(daemon): Shared, request: Request) -> Result<Json<Token>> {
    let body = tokio::time::timeout(
        Duration::from_secs(10),
        axum::body::to_bytes(request.into_body(), 4096),
    )
    .await;
    let login = body.ok().and_then(|body| serde_json::from_slice(&body.ok()?).ok());
    let Login { code, name } = login.ok_or_else(|| {
        Problem::new(Code::Invalid, "send {code, name} as JSON, in 4 KiB at most")
    })?;
    Ok(Json(daemon.web.keyring.log_in(&code, name)?))
}

/// What the caller is, and may do.
#[utoipa::path(get, path = "/v1/access", responses((status = 200, body = Access), (status = "4XX", body = Problem)))]
pub async fn show_access(State(daemon): Shared, caller: Who) -> Result<Json<Access>> {
    let (keyring, device) = (
        &daemon.web.keyring,
        caller.grant.as_ref().filter(|grant| grant.kind == GrantKind::Device),
    );
    Ok(Json(Access {
        grant: caller.grant.clone(),
        home: std::env::home_dir()
            .filter(|_| caller.scope().is_none())
            .map(|home| home.to_string_lossy().into_owned()),
        push_key: device.map(|_| keyring.push_key()).transpose()?,
        is_subscribed: keyring
            .read(|stored| stored.entry(&device?.id)?.subscription.clone())?
            .is_some(),
    }))
}

/// The devices and tokens, oldest first.
#[utoipa::path(get, path = "/v1/grants", responses((status = 200, body = Vec<Grant>), (status = "4XX", body = Problem)))]
pub async fn list_grants(State(daemon): Shared) -> Result<Json<Vec<Grant>>> {
    Ok(Json(daemon.web.keyring.grants()?))
}

/// Ends a device's or a token's access, and closes its streams.
#[utoipa::path(delete, path = "/v1/grants/{grant}", params(("grant" = String, Path)), responses((status = 200, body = Grant), (status = "4XX", body = Problem)))]
pub async fn revoke(State(daemon): Shared, grant: Id) -> Result<Json<Grant>> {
    Ok(Json(daemon.web.keyring.revoke(&grant?)?))
}

/// Makes a token. Only on the Unix socket.
#[utoipa::path(post, path = "/v1/tokens", request_body = NewToken, responses((status = 200, body = Token), (status = "4XX", body = Problem)))]
pub async fn create_token(State(daemon): Shared, new: Body<NewToken>) -> Result<Json<Token>> {
    let NewToken { name, session, read_only, expires_at } = new?.0;
    let session = match session.as_deref().map(cotter_hosts::split) {
        None => None,
        Some((None | Some(cotter_hosts::LOCAL), wanted)) => {
            Some(daemon.home.find(wanted).map_err(Problem::from)?.id)
        }
        Some((Some(host), wanted)) => {
            let (host, wanted) = (
                daemon.hosts.find(host)?,
                percent_encoding::utf8_percent_encode(wanted, percent_encoding::NON_ALPHANUMERIC),
            );
            Some(host.get::<cotter_api::Session>(&format!("/v1/sessions/{wanted}")).await?.id)
        }
    };
    let limits = Limits { session, read_only, expires_at };
    Ok(Json(daemon.web.keyring.create_token(name, limits)?))
}

/// Makes a code with which one device can log in, for five minutes.
#[utoipa::path(post, path = "/v1/invitations", responses((status = 200, body = Invitation), (status = "4XX", body = Problem)))]
pub async fn invite(State(daemon): Shared) -> Result<Json<Invitation>> {
    Ok(Json(daemon.web.invite()?))
}

/// Has notifications pushed to the calling device or, given null, no longer.
#[utoipa::path(put, path = "/v1/push", request_body = Option<Subscription>, responses((status = 200, body = Access), (status = "4XX", body = Problem)))]
pub async fn subscribe(
    daemon: Shared,
    caller: Who,
    subscription: Body<Option<Subscription>>,
) -> Result<Json<Access>> {
    let device = caller.grant.as_ref().ok_or_else(|| {
        Problem::new(Code::Invalid, "only a device that is logged in can subscribe")
    })?;
    daemon.web.keyring.subscribe(&device.id, subscription?.0)?;
    show_access(daemon, caller).await
}

/// Whether the web is served. Only on the Unix socket.
#[utoipa::path(get, path = "/v1/web", responses((status = 200, body = Web), (status = "4XX", body = Problem)))]
pub async fn show_web(State(daemon): Shared) -> Json<Web> {
    Json(daemon.web.status())
}

/// Serves it, also after restarts. Only on the Unix socket.
#[utoipa::path(put, path = "/v1/web", request_body = Serving, responses((status = 200, body = Web), (status = "4XX", body = Problem)))]
pub async fn start_web(daemon: Shared, serving: Body<Serving>) -> Result<Json<Web>> {
    daemon.web.start(&daemon, serving?.0)?;
    Ok(show_web(daemon).await)
}

/// Closes its port and its connections. Only on the Unix socket.
#[utoipa::path(delete, path = "/v1/web", responses((status = 200, body = Web), (status = "4XX", body = Problem)))]
pub async fn stop_web(daemon: Shared) -> Result<Json<Web>> {
    daemon.web.stop()?;
    Ok(show_web(daemon).await)
}
