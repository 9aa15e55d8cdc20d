use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use cotter_api::{
    Answer, Explained, KEY_PREFIX, NewPrompt, Problem, PromptQuery, Receipt, Session, WaitQuery,
    Waited,
};
use futures_util::stream;

use super::streams::{Manner, Message};
use super::{Body, Named, Params, Result, Shared};
use crate::drive;

const STREAMED: usize = 20;

type PromptId = Result<Path<(String, String)>, PathRejection>;

/// A session as it is at this moment, with the evidence for its status.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/status", params(("session" = String, Path)),
    responses((status = 200, body = Explained), (status = "4XX", body = Problem))
)]
pub async fn status(session: Named) -> Result<Json<Explained>> {
    session.catch_up().await;
    Ok(Json(session.explain()))
}

/// Queues a prompt, and is held until it is delivered, or for 20 seconds.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/prompts", request_body = NewPrompt,
    params(
        ("session" = String, Path), PromptQuery,
        ("Idempotency-Key" = Option<String>, Header, description = "A second request with this key gets the first one's receipt.")
    ),
    responses((status = 200, body = Receipt), (status = "4XX", body = Problem))
)]
pub async fn send(
    State(daemon): Shared,
    session: Named,
    headers: HeaderMap,
    query: Params<PromptQuery>,
    prompt: Body<NewPrompt>,
) -> Result<Json<Receipt>> {
    let query = query?;
    let key = headers
        .get("idempotency-key")
        .map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let prompt = prompt?.0.into();
    let own = session.0.clone();
    let submitted = async move {
        let _awake = daemon.sessions.wake(&own, Default::default()).await?;
        drive::submit(&own, prompt, key).await
    };
    let prompt = crate::seen_through(submitted).await?;
    Ok(Json(drive::receipt(&session, &prompt.id, &query).await?))
}

/// The prompts that are not yet delivered, oldest first.
///
/// As a stream: those and the last twenty, whenever one moves.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/prompts", params(("session" = String, Path)),
    responses((status = 200, body = Vec<Receipt>), (status = "4XX", body = Problem))
)]
pub async fn queue(session: Named, manner: Manner) -> Response {
    let settled = if manner.is_once() { 0 } else { STREAMED };
    let lists = stream::unfold((session.0, None), move |(session, sent)| async move {
        let mut changes = session.changes();
        loop {
            let receipts = drive::receipts(&session, settled);
            let states = Some(
                receipts
                    .iter()
                    .map(|receipt| (receipt.id.clone(), receipt.state))
                    .collect::<Vec<_>>(),
            );
            if states != sent {
                return Some((Message::of(&receipts), (session, states)));
            }
            changes.changed().await.ok()?;
        }
    });
    manner.respond(lists).await
}

/// A prompt's receipt, by its id or by `key:` and its key. It is held for up to 20 seconds while its verdict is pending.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/prompts/{prompt}", params(("session" = String, Path), ("prompt" = String, Path), PromptQuery),
    responses((status = 200, body = Receipt), (status = "4XX", body = Problem))
)]
pub async fn receipt(
    session: Named,
    ids: PromptId,
    query: Params<PromptQuery>,
) -> Result<Json<Receipt>> {
    let (_, prompt) = ids?.0;
    if prompt.starts_with(KEY_PREFIX) {
        // It may still be on its way into the queue.
        drop(session.turnover.lock().await);
    }
    Ok(Json(drive::receipt(&session, &prompt, &query?.0).await?))
}

/// Cancels a prompt that is still queued.
#[utoipa::path(
    delete, path = "/v1/sessions/{session}/prompts/{prompt}", params(("session" = String, Path), ("prompt" = String, Path)),
    responses((status = 200, body = Receipt), (status = "4XX", body = Problem))
)]
pub async fn cancel(session: Named, ids: PromptId) -> Result<Json<Receipt>> {
    let (_, prompt) = ids?.0;
    Ok(Json(drive::cancel(&session, &prompt).await?))
}

/// Held for up to 20 seconds while its verdict is pending.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/wait", params(("session" = String, Path), WaitQuery),
    responses((status = 200, body = Waited), (status = "4XX", body = Problem))
)]
pub async fn wait(session: Named, query: Params<WaitQuery>) -> Result<Json<Waited>> {
    Ok(Json(drive::wait(&session, &query?.0).await?))
}

/// Approves, denies or answers the request with this id, if it is the one that is open.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/answer", params(("session" = String, Path)), request_body = Answer,
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn answer(session: Named, answer: Body<Answer>) -> Result<Json<Session>> {
    let answer = answer?.0;
    let answered = async move { drive::answer(&session, answer).await.map(|()| session.view()) };
    Ok(Json(crate::seen_through(answered).await?))
}

/// Stops the running turn, and empties the input box of a prompt that comes back.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/interrupt", params(("session" = String, Path)),
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn interrupt(session: Named) -> Result<Json<Session>> {
    drive::interrupt(&session).await?;
    Ok(Json(session.view()))
}
