use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use cotter_api::{Code, EventsQuery, ExportQuery, ImagesQuery, Page, Problem, Wait};
use cotter_conversation::{Kinds, Settling};
use cotter_export::{Exporter, Format, Heading, Secrets};
use futures_util::{StreamExt, stream};

use super::streams::{Manner, Message};
use super::{Caller, Named, Params, Result, Shared, Wanted, Who};
use crate::session::State as SessionState;
use crate::{Daemon, Reader, blocking};

/// A page of whichever conversation the session is in.
///
/// As a stream: one page after another, each with its cursor as its id.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/events", params(("session" = String, Path), EventsQuery),
    responses((status = 200, body = Page), (status = "4XX", body = Problem))
)]
pub async fn session_events(
    State(daemon): Shared,
    caller: Who,
    session: Named,
    manner: Manner,
    headers: HeaderMap,
    query: Params<EventsQuery>,
) -> Result<Response> {
    if caller.scope().is_some() && session.occupant().is_none() {
        return Err(session.lacks_agent("has no conversation", "its terminal can be seen").into());
    }
    respond(Reader::of_session(daemon.feeds.clone(), session.0), manner, &headers, query?.0).await
}

/// A page of one conversation, by its id, its name or the start of its id. It streams in the same way.
#[utoipa::path(
    get, path = "/v1/conversations/{conversation}/events", params(("conversation" = String, Path), EventsQuery),
    responses((status = 200, body = Page), (status = "4XX", body = Problem))
)]
pub async fn conversation_events(
    State(daemon): Shared,
    caller: Who,
    wanted: Wanted,
    manner: Manner,
    headers: HeaderMap,
    query: Params<EventsQuery>,
) -> Result<Response> {
    respond(open(&daemon, &caller, wanted).await?, manner, &headers, query?.0).await
}

async fn open(daemon: &Daemon, caller: &Caller, wanted: Wanted) -> Result<Reader> {
    let (wanted, feeds, sessions) = (wanted.0.0, daemon.feeds.clone(), caller.sessions().await);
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
        return Ok(Reader::of_bound(feeds, agent, binding, Some(session)));
    }
    let of_sessions = sessions.iter().flat_map(|session| session.agent_folders()).collect();
    let (agent, binding) = daemon.archive.locate(caller.asker().await, of_sessions, wanted).await?;
    let session = last_in(&binding.id).map(|(session, _)| session);
    Ok(Reader::of_bound(feeds, agent, binding, session))
}

async fn respond(
    mut reader: Reader,
    manner: Manner,
    headers: &HeaderMap,
    mut query: EventsQuery,
) -> Result<Response> {
    if manner.is_once() {
        return Ok(Json(reader.page(&query).await?).into_response());
    }
    if query.upto.is_some() {
        return Err(
            Problem::new(Code::Invalid, "a stream has no end, so it takes no `upto`").into()
        );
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
        stream::unfold((reader, query, Some(first)), async |(mut reader, mut query, mut last)| {
            loop {
                query.advance(&last.filter(|page| !page.is_last())?);
                match reader.page(&query).await {
                    Ok(page) if page.holds => last = Some(page),
                    Ok(page) => return Some((message(&page), (reader, query, Some(page)))),
                    Err(problem) => return Some((Message::error(&problem), (reader, query, None))),
                }
            }
        });
    Ok(manner.respond(stream::iter([opening]).chain(rest)).await)
}

fn message(page: &Page) -> Message {
    Message::of(page).with_id(page.cursor)
}

/// The images that an event's text mentions, as `data:` URLs.
#[utoipa::path(
    get, path = "/v1/conversations/{conversation}/images", params(("conversation" = String, Path), ImagesQuery),
    responses((status = 200, body = Vec<String>), (status = "4XX", body = Problem))
)]
pub async fn images(
    State(daemon): Shared,
    caller: Who,
    wanted: Wanted,
    query: Params<ImagesQuery>,
) -> Result<Json<Vec<String>>> {
    let ImagesQuery { upto, after } = query?.0;
    Ok(Json(
        open(&daemon, &caller, wanted)
            .await?
            .images(after.unwrap_or(upto).place, upto.place)
            .await?,
    ))
}

/// The conversation as a document to share, with obvious secrets masked.
#[utoipa::path(
    get, path = "/v1/conversations/{conversation}/export", params(("conversation" = String, Path), ExportQuery),
    responses((status = 200, body = String, content_type = "application/octet-stream"), (status = "4XX", body = Problem))
)]
pub async fn export(
    State(daemon): Shared,
    caller: Who,
    wanted: Wanted,
    query: Params<ExportQuery>,
) -> Result<Response> {
    let ExportQuery { format, keep_secrets, no_tools } = query?.0;
    let format = format.map_or(Ok(Format::default()), |format| format.parse());
    let format =
        format.map_err(|_| Problem::new(Code::Invalid, "the format is markdown, html or json"))?;
    let mut exporter =
        Exporter::new(format, if keep_secrets { Secrets::Keep } else { Secrets::Mask });
    let (mut reader, types) = (
        open(&daemon, &caller, wanted).await?,
        Kinds::ALL.without(if no_tools { Kinds::TOOLS } else { Kinds::NONE }),
    );
    let query = EventsQuery { wait: Wait::None, types, ..EventsQuery::default() };
    let Page { conversation, title, .. } =
        reader.page(&EventsQuery { recent: Some(0), ..query.clone() }).await?;
    let (id, agent) = conversation.map(|found| (found.id, found.agent)).unwrap_or_default();
    let opening = exporter.open(Heading { id, agent, title });

    let rest =
        stream::try_unfold(Some((reader, query, exporter, Settling::default())), async |state| {
            let Some((mut reader, mut query, mut exporter, mut waiting)) = state else {
                return Ok(None);
            };
            let page = reader.page(&query).await?;
            query.advance(&page);
            blocking(move || {
                let ready = waiting.add(page.events, page.more);
                let text: String = ready.into_iter().map(|event| exporter.add(event)).collect();
                Some(if page.more {
                    (text, Some((reader, query, exporter, waiting)))
                } else {
                    (text + &exporter.close(), None)
                })
            })
            .await
        });
    // It is only ever saved, never shown as one of this site's pages.
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(opening)]).chain(rest))).into_response())
}
