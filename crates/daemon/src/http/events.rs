use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::Event;
use axum::response::{IntoResponse, Response};
use cotter_api::{Code, EventsQuery, Page, Problem, Wait};
use futures_util::{StreamExt, stream};

use super::history::folders;
use super::{Id, Params, Result, Shared, data, wants_stream};
use crate::Reader;
use crate::session::State as SessionState;

/// A page of whichever conversation the session is in.
///
/// With `Accept: text/event-stream`: one page after another, each with its cursor as its id.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/events", params(("session" = String, Path), EventsQuery),
    responses((status = 200, body = Page), (status = "4XX", body = Problem))
)]
pub async fn of_session(
    State(daemon): Shared,
    session: Id,
    headers: HeaderMap,
    query: Params<EventsQuery>,
) -> Result<Response> {
    let session = daemon.sessions.find(&session?).await?;
    respond(Reader::of_session(daemon.feeds.clone(), session), &headers, query?.0).await
}

/// A page of one conversation, by its id, its name or the start of its id. It streams in the same way.
#[utoipa::path(
    get, path = "/v1/conversations/{conversation}/events", params(("conversation" = String, Path), EventsQuery),
    responses((status = 200, body = Page), (status = "4XX", body = Problem))
)]
pub async fn of_conversation(
    State(daemon): Shared,
    id: Id,
    headers: HeaderMap,
    query: Params<EventsQuery>,
) -> Result<Response> {
    let (wanted, feeds, sessions) = (id?.0, daemon.feeds.clone(), daemon.sessions.all().await);
    let last_in = |id: &str| {
        let bound = sessions.iter().filter_map(|session| {
            Some((
                session.clone(),
                session.state(SessionState::conversation).filter(|(_, bound)| bound.id == id)?,
            ))
        });
        bound.max_by_key(|(session, _)| (!session.has_ended(), session.view().active_at))
    };
    if let Some((session, (agent, binding))) =
        last_in(&wanted).filter(|(session, _)| !session.has_ended())
    {
        return respond(Reader::of_bound(feeds, agent, binding, Some(session)), &headers, query?.0)
            .await;
    }
    let of_sessions = sessions.iter().flat_map(|session| session.agent_folders());
    let (agent, binding) =
        daemon.archive.locate(folders(&headers)?, of_sessions.collect(), wanted).await?;
    let reader = Reader::of_bound(
        feeds,
        agent,
        binding.clone(),
        last_in(&binding.id).map(|(session, _)| session),
    );
    respond(reader, &headers, query?.0).await
}

async fn respond(
    mut reader: Reader,
    headers: &HeaderMap,
    mut query: EventsQuery,
) -> Result<Response> {
    if !wants_stream(headers) {
        return Ok(Json(reader.page(&query).await?).into_response());
    }
    if let Some(id) = headers.get("last-event-id") {
        let cursor = id
            .to_str()
            .unwrap_or_default()
            .parse()
            .map_err(|error| Problem::new(Code::Invalid, error))?;
        (query.after, query.recent) = (Some(cursor), None);
    }
    // The first page is read now, so that a bad cursor is an HTTP error and not an empty stream.
    let first = reader.page(&EventsQuery { wait: Wait::None, ..query.clone() }).await?;
    let opening = message(&first);
    query.wait = Wait::Hold;
    let rest =
        stream::unfold((reader, query, Some(first)), |(mut reader, mut query, last)| async move {
            query.advance(&last.filter(|page| !page.is_last())?);
            let (event, page) = match reader.page(&query).await {
                // A comment, which finds out whether the client is still there.
                Ok(page) if page.holds => (Event::default().comment(""), Some(page)),
                Ok(page) => (message(&page), Some(page)),
                Err(problem) => (data(&problem).event("error"), None),
            };
            Some((event, (reader, query, page)))
        });
    Ok(super::stream(stream::iter([opening]).chain(rest)))
}

fn message(page: &Page) -> Event {
    data(page).id(page.cursor.to_string())
}
