//! The steps of `cotter move`, in their order.

use std::io::Seek;

use axum::Json;
use axum::extract::State;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use cotter_api::{Arrival, Berth, Code, HostQuery, Offer, Problem, Session};
use cotter_session::Departure;
use futures_util::TryStreamExt;
use tokio_util::io::{ReaderStream, StreamReader};

use super::{Body, Id, Named, Result, Shared};
use crate::moving::{arriving, leaving};

/// Says what moving a session would take, or why it cannot be moved. It changes nothing.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/offer", params(("session" = String, Path)),
    responses((status = 200, body = Offer), (status = "4XX", body = Problem))
)]
pub async fn offer(session: Named) -> Result<Json<Offer>> {
    Ok(Json(leaving::offer(&session).await?))
}

/// Says where a session would go on this machine, or why it cannot come. It changes nothing.
#[utoipa::path(
    post, path = "/v1/arrivals", params(HostQuery), request_body = Offer,
    responses((status = 200, body = Berth), (status = "4XX", body = Problem))
)]
pub async fn berth(State(daemon): Shared, offer: Body<Offer>) -> Result<Json<Berth>> {
    Ok(Json(arriving::berth(&daemon, offer?.0).await?))
}

/// Puts a session to sleep, and gives its conversation and its checkout as a tar file.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/parcel", params(("session" = String, Path)), request_body = Berth,
    responses((status = 200, body = String, content_type = "application/octet-stream"), (status = "4XX", body = Problem))
)]
pub async fn parcel(session: Named, berth: Body<Berth>) -> Result<Response> {
    let mut parcel = leaving::pack(&session, berth?.0).await?;
    let length = parcel
        .stream_position()
        .and_then(|end| parcel.rewind().map(|()| end))
        .map_err(Problem::from)?;
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_LENGTH, length.to_string()),
    ];
    let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(parcel), 256 << 10);
    Ok((headers, axum::body::Body::from_stream(chunks)).into_response())
}

/// Lays out a parcel's files, and starts nothing.
#[utoipa::path(
    put, path = "/v1/arrivals", params(HostQuery), request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Arrival), (status = "4XX", body = Problem))
)]
pub async fn receive(State(daemon): Shared, body: axum::body::Body) -> Result<Json<Arrival>> {
    let failed = |error| Problem::new(Code::Failed, format!("cannot take the parcel in: {error}"));
    let parcel = tempfile::tempfile_in(arriving::folder(&daemon)?).map_err(failed)?;
    let (mut file, mut chunks) = (
        tokio::fs::File::from_std(parcel),
        StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)),
    );
    tokio::io::copy_buf(&mut chunks, &mut file).await.map_err(failed)?;
    let parcel = file.into_std().await;
    Ok(Json(crate::seen_through(async move { arriving::unpack(&daemon, parcel).await }).await?))
}

/// Gives up a session that has not changed since it was packed. With null, it takes that back.
#[utoipa::path(
    put, path = "/v1/sessions/{session}/departure", params(("session" = String, Path)), request_body = Object,
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn depart(
    State(daemon): Shared,
    session: Named,
    departure: Body<Option<Departure>>,
) -> Result<Json<Session>> {
    leaving::depart(&daemon, &session, departure?.0).await?;
    Ok(Json(session.view()))
}

/// Starts what has arrived, unless a session is in its conversation, and gives that session.
#[utoipa::path(
    post, path = "/v1/arrivals/{arrival}", params(("arrival" = String, Path), HostQuery),
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn open(State(daemon): Shared, arrival: Id) -> Result<Json<Session>> {
    let id = arrival?.0;
    Ok(Json(crate::seen_through(async move { arriving::open(&daemon, &id).await }).await?.view()))
}
