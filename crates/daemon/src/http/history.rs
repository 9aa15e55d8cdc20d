use std::collections::{HashMap, HashSet};

use axum::Json;
use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use cotter_api::{
    AllHosts, Code, HistoryQuery, HostQuery, NewSession, Problem, Rename, SearchQuery, Session,
    UsageQuery,
};
use cotter_conversation::status::Activity;
use cotter_history::{Filter, Found, Hit, Progress, Report, Summary};

use super::{Body, Caller, Params, Result, Shared, Wanted, Who, fleet};
use crate::moving::arriving::new_folders;
use crate::resume::Plan;
use crate::{archive, blocking};

const USUAL_HITS: usize = 100;
const MOST_HITS: usize = 10_000;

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
    /// With whether that session is awake.
    in_sessions: HashMap<String, (String, bool)>,
    elsewhere: HashSet<String>,
    new_folders: HashMap<String, String>,
}

impl Running {
    async fn now(caller: &Caller) -> Result<Self> {
        let (sessions, folders) = (caller.sessions().await, caller.asker().await.folders);
        let mut views: Vec<_> = sessions
            .iter()
            .map(|session| session.view())
            .filter(|view| view.status.activity != Activity::Exited)
            .collect();
        views.sort_by_key(|view| view.status.activity.is_awake());
        let in_sessions = views
            .into_iter()
            .filter_map(|session| {
                Some((
                    session.conversation?,
                    (session.id.to_string(), session.status.activity.is_awake()),
                ))
            })
            .collect();
        let home = caller.daemon.home.clone();
        let (elsewhere, new_folders) =
            blocking(move || (archive::in_use(&folders), new_folders(&home))).await?;
        Ok(Self { in_sessions, elsewhere, new_folders })
    }

    fn mark(&self, summary: &mut Summary) {
        let (session, is_awake) = self.in_sessions.get(&summary.id).cloned().unzip();
        summary.session = session;
        summary.cwd = self.new_folders.get(&summary.id).cloned().or(summary.cwd.take());
        summary.running = is_awake == Some(true) || self.elsewhere.contains(&summary.id);
    }
}

async fn describe(caller: &Caller, wanted: String) -> Result<Summary> {
    let mut summary = caller.ask(move |history, asker| history.describe(asker, &wanted)).await?;
    Running::now(caller).await?.mark(&mut summary);
    Ok(summary)
}

/// Every conversation, newest first, with subagents under their parents.
#[utoipa::path(get, path = "/v1/conversations", params(Filter, HistoryQuery, AllHosts, HostQuery), responses((status = 200, body = Found<Vec<Summary>>), (status = "4XX", body = Problem)))]
pub async fn list_conversations(
    State(daemon): Shared,
    caller: Who,
    filter: Params<Filter>,
    query: Params<HistoryQuery>,
    hosts: Params<AllHosts>,
    uri: Uri,
) -> Result<Response> {
    let (filter, limit) = (checked(filter)?, query?.limit.unwrap_or(usize::MAX));
    daemon.archive.expect_prices();
    let listed = caller.ask(move |history, asker| history.list(asker, &filter, limit));
    let (listed, running, others) =
        tokio::join!(listed, Running::now(&caller), caller.ask_hosts(hosts, uri.path(), &uri));
    let (mut listed, running) = (caller.shown(listed?), running?);
    listed.found.iter_mut().for_each(|summary| running.mark(summary));
    fleet::merge_lists(&mut listed, others?, limit);
    Ok(blocking(|| Json(listed).into_response()).await?)
}

/// One conversation, by its id, its name or the start of its id.
#[utoipa::path(
    get, path = "/v1/conversations/{conversation}", params(("conversation" = String, Path)),
    responses((status = 200, body = Summary), (status = "4XX", body = Problem))
)]
pub async fn show_conversation(caller: Who, wanted: Wanted) -> Result<Json<Summary>> {
    describe(&caller, wanted.0.0).await.map(Json)
}

/// Names a conversation.
#[utoipa::path(
    patch, path = "/v1/conversations/{conversation}", params(("conversation" = String, Path)), request_body = Rename,
    responses((status = 200, body = Summary), (status = "4XX", body = Problem))
)]
pub async fn rename_conversation(
    caller: Who,
    wanted: Wanted,
    rename: Body<Rename>,
) -> Result<Json<Summary>> {
    let (wanted, name) = (wanted.0.0, rename?.0.name);
    let id =
        caller.ask(move |history, asker| history.rename(asker, &wanted, name.as_str())).await?;
    describe(&caller, id).await.map(Json)
}

/// Reopens a conversation in its agent and folder, unless a session is in it, and gives that session.
#[utoipa::path(
    post, path = "/v1/conversations/{conversation}/resume", params(("conversation" = String, Path)),
    responses((status = 200, body = Session), (status = "4XX", body = Problem))
)]
pub async fn resume(State(daemon): Shared, caller: Who, wanted: Wanted) -> Result<Json<Session>> {
    let mut summary = describe(&caller, wanted.0.0).await?;
    if let Some(parent) = summary.parent {
        summary = describe(&caller, parent).await?;
    }
    let namesake = daemon.sessions.find(crate::resume::session_name(&summary)?.as_str()).await.ok();
    let config = daemon.home.config().map_err(Problem::from)?;
    let session =
        match crate::resume::plan(&summary, namesake.map(|found| found.view()), None, &config)? {
            Plan::Join(session) => {
                let session = daemon.sessions.find(&session).await?;
                drop(daemon.sessions.wake(&session, Default::default()).await?);
                session
            }
            Plan::Start { name, cwd, command } => {
                let command = command.into_iter().map(Into::into).collect();
                daemon.sessions.create(NewSession::of(name, command, cwd.into())).await?
            }
        };
    Ok(Json(session.view()))
}

/// Messages and tool calls that hold some words, best first.
#[utoipa::path(get, path = "/v1/search", params(Filter, SearchQuery, AllHosts), responses((status = 200, body = Found<Vec<Hit>>), (status = "4XX", body = Problem)))]
pub async fn search(
    caller: Who,
    filter: Params<Filter>,
    query: Params<SearchQuery>,
    hosts: Params<AllHosts>,
    uri: Uri,
) -> Result<Json<Found<Vec<Hit>>>> {
    let (filter, SearchQuery { q, limit }) = (checked(filter)?, query?.0);
    let limit = limit.unwrap_or(USUAL_HITS);
    if limit > MOST_HITS {
        return Err(Problem::new(
            Code::Invalid,
            format!("a search gives {MOST_HITS} hits at most; narrow it by more words, an agent or a time"),
        )
        .into());
    }
    let own = caller.ask(move |history, asker| history.search(asker, &filter, &q, limit));
    let (own, others) = tokio::join!(own, caller.ask_hosts(hosts, uri.path(), &uri));
    let mut hits = caller.shown(own?);
    fleet::merge_hits(&mut hits, others?, limit);
    Ok(Json(hits))
}

/// Tokens, and what they cost.
#[utoipa::path(get, path = "/v1/usage", params(Filter, UsageQuery, AllHosts), responses((status = 200, body = Found<Report>), (status = "4XX", body = Problem)))]
pub async fn usage(
    State(daemon): Shared,
    caller: Who,
    filter: Params<Filter>,
    query: Params<UsageQuery>,
    hosts: Params<AllHosts>,
    uri: Uri,
) -> Result<Json<Found<Report>>> {
    let (filter, query) = (checked(filter)?, query?.0);
    let zone = query.zone().map_err(|error| Problem::new(Code::Invalid, error))?;
    daemon.archive.expect_prices();
    let Found { found, notes } = caller.ask_hosts(hosts, "/v1/books", &uri).await?;
    let others: Vec<_> = found.into_iter().map(|(_, books)| books).collect();
    let mut report = caller.shown(
        caller
            .ask(move |history, asker| history.usage(asker, &filter, query.by, &zone, &others))
            .await?,
    );
    report.notes.extend(notes);
    Ok(Json(report))
}

/// Usage by conversation and minute, from which another machine's daemon makes a report over all.
#[utoipa::path(get, path = "/v1/books", params(Filter, UsageQuery), responses((status = 200, body = Object), (status = "4XX", body = Problem)))]
pub async fn books(
    caller: Who,
    filter: Params<Filter>,
    query: Params<UsageQuery>,
) -> Result<Response> {
    let (filter, by) = (checked(filter)?, query?.by);
    Ok(Json(caller.ask(move |history, asker| history.books(asker, &filter, by)).await?)
        .into_response())
}

/// How far the reading has got that a question waits for.
#[utoipa::path(get, path = "/v1/index", responses((status = 200, body = Progress)))]
pub async fn progress(State(daemon): Shared) -> Json<Progress> {
    Json(daemon.archive.history.progress())
}
