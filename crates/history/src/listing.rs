//! Conversations as `history` lists them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use cotter_agents::checkout::Checkout;
use cotter_conversation::Spend;
use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::ledger::Ledger;
use crate::source::Source;
use crate::threads::{Thread, Threads};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only conversations in this folder, below it, or in a worktree of its repository.
    pub folder: Option<String>,
    pub agent: Option<String>,
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// Up to, but not including.
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
}

fn real(path: &str) -> PathBuf {
    Path::new(path).canonicalize().unwrap_or_else(|_| path.into())
}

impl Filter {
    /// By its agent and its folder.
    pub(crate) fn chooser<'a>(&self) -> impl Fn(&'a Source) -> bool {
        let (here, known) = (self.folder.as_deref().map(real), RefCell::new(HashMap::default()));
        let checkout = here.as_ref().and_then(|here| here.to_str()).map(Checkout::around);
        let repository =
            checkout.filter(|around| around.worktree.is_some()).map(|around| real(&around.project));
        let here = repository.or(here);
        move |source| {
            let is_below = |here: &PathBuf| {
                let project = source.facts.checkout.as_ref().map(|checkout| &checkout.project);
                let mut folders = source.facts.about.cwd.iter().chain(project);
                folders.any(|folder| {
                    *known
                        .borrow_mut()
                        .entry(folder)
                        .or_insert_with(|| real(folder).starts_with(here))
                })
            };
            self.agent.as_ref().is_none_or(|agent| agent == source.agent.name())
                && here.as_ref().is_none_or(is_below)
        }
    }

    pub(crate) fn overlaps(&self, first: Timestamp, last: Timestamp) -> bool {
        self.since.is_none_or(|since| last >= since) && self.until.is_none_or(|until| first < until)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    /// The agent's own.
    pub id: String,
    pub agent: String,
    /// Null for this machine.
    pub host: Option<String>,
    /// Given by `cotter rename`.
    pub name: Option<String>,
    /// The agent's own, or else the first prompt.
    pub title: Option<String>,
    pub cwd: Option<String>,
    /// The main folder of its repository, or else `cwd`.
    pub project: Option<String>,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    /// Of its last request.
    pub model: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    /// Prompts and answers.
    pub messages: u32,
    /// With its subagents', and without what it copied from another conversation.
    #[serde(flatten)]
    pub spend: Spend,
    pub running: bool,
    /// The session that it runs or sleeps in.
    pub session: Option<String>,
    /// Of a subagent.
    pub parent: Option<String>,
    pub workers: Vec<WorkerSummary>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkerSummary {
    pub id: String,
    pub model: Option<String>,
    pub messages: u32,
    #[serde(flatten)]
    pub spend: Spend,
}

fn spend_of(thread: &Thread<'_>, ledger: &Ledger) -> Spend {
    thread.sources.iter().map(|source| ledger.account(source).total).sum()
}

pub fn summarise<'a>((threads, ledger): &(Threads<'a>, &Ledger), thread: &Thread<'a>) -> Summary {
    let (source, facts) = (thread.source, &thread.source.facts);
    let mut workers: Vec<_> = threads.workers_of(thread).collect();
    workers.sort_by_key(|worker| (worker.source.started_at(), &worker.source.facts.id));
    let worker = |worker: &&Thread<'a>| WorkerSummary {
        id: worker.source.facts.id.clone(),
        model: worker.source.facts.about.model.clone(),
        messages: worker.source.facts.about.messages,
        spend: spend_of(worker, ledger),
    };
    Summary {
        id: facts.id.clone(),
        agent: source.agent.name().to_owned(),
        name: threads.name(source).map(Into::into),
        title: threads.title(source).map(Into::into),
        cwd: facts.about.cwd.clone(),
        project: facts.checkout.as_ref().map(|checkout| checkout.project.clone()),
        branch: facts.about.branch.clone(),
        worktree: facts.checkout.as_ref().and_then(|checkout| checkout.worktree.clone()),
        model: facts.about.model.clone(),
        created_at: thread
            .sources
            .iter()
            .map(|source| source.started_at())
            .min()
            .unwrap_or_default(),
        updated_at: facts.updated_at,
        messages: facts.about.messages,
        spend: workers.iter().copied().chain([thread]).map(|thread| spend_of(thread, ledger)).sum(),
        running: false,
        host: None,
        session: None,
        parent: thread.is_worker().then(|| thread.top.to_owned()),
        workers: workers.iter().filter(|worker| worker.source.exists()).map(worker).collect(),
    }
}

pub fn list(priced: &(Threads<'_>, &Ledger), filter: &Filter, limit: usize) -> Vec<Summary> {
    let is_chosen = filter.chooser();
    let is_listed = |thread: &&Thread<'_>| {
        !thread.is_worker()
            && filter.overlaps(thread.source.started_at(), thread.source.facts.updated_at)
    };
    let mut listed: Vec<_> =
        priced.0.existing().filter(is_listed).filter(|thread| is_chosen(thread.source)).collect();
    listed.sort_by_key(|thread| {
        std::cmp::Reverse((thread.source.facts.updated_at, &thread.source.facts.id))
    });
    listed.into_iter().take(limit).map(|thread| summarise(priced, thread)).collect()
}
