use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use cotter_agents::Setting;
use cotter_api::{Code, FOLDERS_HEADER, HistoryQuery, Problem, Rename, SearchQuery, UsageQuery};
use cotter_history::{Filter, Found, Hit, Progress, Report, Summary};

use super::{Body, Id, Params, Result, Shared};
use crate::archive::{self, Folders};
use crate::{Daemon, blocking};

const USUAL_HITS: usize = 100;
const MOST_HITS: usize = 10_000;

pub fn folders(headers: &HeaderMap) -> Result<Folders, Problem> {
    let Some(header) = headers.get(FOLDERS_HEADER) else { return Ok(Setting::own().all_folders()) };
    let unsound = || {
        Problem::new(
            Code::Invalid,
            format!("{FOLDERS_HEADER} holds agents and absolute paths, as claude=/a&codex=/b"),
        )
    };
    cotter_api::folders_in(header.as_bytes()).ok_or_else(unsound)
}

fn checked(filter: Params<Filter>) -> Result<Filter> {
    let filter = filter?.0;
    if let Some(unknown) =
        filter.agent.as_ref().filter(|agent| cotter_agents::named(agent).is_none())
    {
        let message = format!(
            "there is no agent {unknown:?}; cotter knows {}",
            cotter_agents::names().join(", ")
        );
        return Err(Problem::new(Code::Invalid, message).into());
    }
    Ok(filter)
}

/// Which conversations are running, by their ids.
struct Running {
    in_sessions: HashMap<String, String>,
    elsewhere: HashSet<String>,
}

impl Running {
    async fn now(daemon: &Arc<Daemon>, folders: Folders) -> Result<Self> {
        let sessions = daemon.sessions.list(&Default::default()).await.into_iter();
        let in_sessions = sessions
            .filter_map(|session| Some((session.conversation?, session.id.to_string())))
            .collect();
        Ok(Self { in_sessions, elsewhere: blocking(move || archive::in_use(&folders)).await? })
    }

    fn mark(&self, summary: &mut Summary) {
        summary.session = self.in_sessions.get(&summary.id).cloned();
        summary.running = summary.session.is_some() || self.elsewhere.contains(&summary.id);
    }
}

/// Every conversation, newest first, with subagents under their parents.
#[utoipa::path(get, path = "/v1/conversations", params(Filter, HistoryQuery), responses((status = 200, body = Found<Vec<Summary>>)))]
pub async fn list(
    State(daemon): Shared,
    headers: HeaderMap,
    filter: Params<Filter>,
    query: Params<HistoryQuery>,
) -> Result<Response> {
    let (folders, filter, limit) =
        (folders(&headers)?, checked(filter)?, query?.limit.unwrap_or(usize::MAX));
    daemon.archive.expect_prices();
    let listed = daemon
        .archive
        .ask(folders.clone(), move |history, caller| history.list(caller, &filter, limit));
    let (listed, running) = tokio::join!(listed, Running::now(&daemon, folders));
    let (mut listed, running) = (listed?, running?);
    listed.found.iter_mut().for_each(|summary| running.mark(summary));
    Ok(blocking(|| Json(listed).into_response()).await?)
}

/// One conversation, by its id, its name or the start of its id.
#[utoipa::path(
    get, path = "/v1/conversations/{conversation}", params(("conversation" = String, Path)),
    responses((status = 200, body = Summary), (status = "4XX", body = Problem))
)]
pub async fn show(State(daemon): Shared, wanted: Id, headers: HeaderMap) -> Result<Json<Summary>> {
    let (folders, wanted) = (folders(&headers)?, wanted?.0);
    let mut summary = daemon
        .archive
        .ask(folders.clone(), move |history, caller| history.describe(caller, &wanted))
        .await?;
    Running::now(&daemon, folders).await?.mark(&mut summary);
    Ok(Json(summary))
}

/// Names a conversation.
#[utoipa::path(
    patch, path = "/v1/conversations/{conversation}", params(("conversation" = String, Path)), request_body = Rename,
    responses((status = 200, body = Summary), (status = "4XX", body = Problem))
)]
pub async fn rename(
    daemon: Shared,
    wanted: Id,
    headers: HeaderMap,
    rename: Body<Rename>,
) -> Result<Json<Summary>> {
    let (wanted, name) = (wanted?.0, rename?.0.name);
    let id = daemon
        .archive
        .ask(folders(&headers)?, move |history, caller| {
            history.rename(caller, &wanted, name.as_str())
        })
        .await?;
    show(daemon, Ok(axum::extract::Path(id)), headers).await
}

/// Messages and tool calls that hold some words, best first.
#[utoipa::path(get, path = "/v1/search", params(Filter, SearchQuery), responses((status = 200, body = Found<Vec<Hit>>)))]
pub async fn search(
    State(daemon): Shared,
    headers: HeaderMap,
    filter: Params<Filter>,
    query: Params<SearchQuery>,
) -> Result<Json<Found<Vec<Hit>>>> {
    let (filter, SearchQuery { q, limit }) = (checked(filter)?, query?.0);
    let limit = limit.unwrap_or(USUAL_HITS);
    if limit > MOST_HITS {
        return Err(Problem::new(
            Code::Invalid,
            format!("a search gives {MOST_HITS} hits at most"),
        )
        .into());
    }
    Ok(Json(
        daemon
            .archive
            .ask(folders(&headers)?, move |history, caller| {
                history.search(caller, &filter, &q, limit)
            })
            .await?,
    ))
}

/// Tokens, and what they cost.
#[utoipa::path(get, path = "/v1/usage", params(Filter, UsageQuery), responses((status = 200, body = Found<Report>)))]
pub async fn usage(
    State(daemon): Shared,
    headers: HeaderMap,
    filter: Params<Filter>,
    query: Params<UsageQuery>,
) -> Result<Json<Found<Report>>> {
    let (filter, query) = (checked(filter)?, query?.0);
    let zone = query.zone().map_err(|error| Problem::new(Code::Invalid, error))?;
    daemon.archive.expect_prices();
    Ok(Json(
        daemon
            .archive
            .ask(folders(&headers)?, move |history, caller| {
                history.usage(caller, &filter, query.by, &zone)
            })
            .await?,
    ))
}

/// How far the reading has got that a question waits for.
#[utoipa::path(get, path = "/v1/index", responses((status = 200, body = Progress)))]
pub async fn progress(State(daemon): Shared) -> Json<Progress> {
    Json(daemon.archive.history.progress())
}
