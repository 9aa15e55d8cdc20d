use std::time::Duration;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use cotter_api::{Host, NewHost, Problem};
use futures_util::future::join_all;
use hyper_util::rt::TokioIo;

use super::{Body, Id, Result, Shared};

/// The other machines.
#[utoipa::path(get, path = "/v1/hosts", responses((status = 200, body = Vec<Host>), (status = "4XX", body = Problem)))]
pub async fn list_hosts(State(daemon): Shared) -> Json<Vec<Host>> {
    let all = daemon.hosts.all();
    join_all(all.iter().map(|host| host.settled(Duration::from_secs(1)))).await;
    Json(all.iter().map(|host| host.view()).collect())
}

/// Adds a host or connects it anew. Only on the Unix socket.
#[utoipa::path(
    put, path = "/v1/hosts/{host}", params(("host" = String, Path)), request_body = NewHost,
    responses((status = 200, body = Host), (status = "4XX", body = Problem))
)]
pub async fn put_host(State(daemon): Shared, name: Id, new: Body<NewHost>) -> Result<Json<Host>> {
    let name = name?.parse().map_err(Problem::from)?;
    Ok(Json(daemon.hosts.put(&name, new?.0.0).await?.view()))
}

/// Forgets a host, whose sessions go on. Only on the Unix socket.
#[utoipa::path(
    delete, path = "/v1/hosts/{host}", params(("host" = String, Path)),
    responses((status = 200, body = Host), (status = "4XX", body = Problem))
)]
pub async fn remove_host(State(daemon): Shared, name: Id) -> Result<Json<Host>> {
    Ok(Json(daemon.hosts.remove(&name?).await?.view()))
}

/// Upgrades to a plain stream: to the holder of the session with that id, or to `tools`. Only on the Unix socket.
#[utoipa::path(
    get, path = "/v1/hosts/{host}/tunnels/{service}", params(("host" = String, Path), ("service" = String, Path)),
    responses((status = 101), (status = "4XX", body = Problem))
)]
pub async fn tunnel(
    State(daemon): Shared,
    names: Result<Path<(String, String)>, PathRejection>,
    request: Request,
) -> Result<Response> {
    let (host, service) = names?.0;
    let (host, service) = (daemon.hosts.find(&host)?, service.parse().map_err(Problem::from)?);
    let stream = host.stream(&service).await?;
    tokio::spawn(async move {
        if let Ok(socket) = hyper::upgrade::on(request).await {
            tokio::select! {
             () = cotter_hosts::bridge::join(TokioIo::new(socket), stream) => {}
             // A key that waited in a silent link could answer a dialog that nobody has seen.
             () = host.falls_silent(), if service != cotter_hosts::Service::Tools => {}
            }
        }
    });
    Ok((StatusCode::SWITCHING_PROTOCOLS, [("connection", "upgrade"), ("upgrade", "cotter")])
        .into_response())
}
