//! Every conversation on the machine: a catalog of them, what they cost, and a search index.
//!
//! Each question starts with a look at the agents' folders, and only what has changed is read. The
//! catalog and the search index have a file and a lock each, so the first never waits for the second.

mod books;
mod catalog;

mod database;
mod job;
mod ledger;
mod listing;
mod search;
mod source;
mod store;
mod threads;
mod usage;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use books::Books;
use catalog::Catalog;
use cotter_agents::{Agent, Binding};
use cotter_conversation::Prices;
pub use cotter_os::Cancel;
pub use job::Progress;
use job::{Job, Meter};
pub use listing::{Filter, Summary, WorkerSummary};
pub use search::Hit;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
pub use usage::{Grouping, Limit, Report, Row};
use utoipa::ToSchema;

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "no session, conversation or file is called {0:?}; `cotter history` lists conversations"
    )]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0} was written by a newer cotter, and is left as it is; upgrade cotter")]
    Newer(PathBuf),
    #[error("cotter's record of past conversations is damaged ({0}); ask again")]
    Damaged(String),
    #[error(
        "cannot update cotter's record of past conversations: {0}; check the state folder's free space and permissions"
    )]
    Store(String),
    #[error("it was interrupted; what was read so far is kept")]
    Interrupted,
}

/// Who asks: their agents' folders, their prices, and whether they still wait.
#[derive(Clone)]
pub struct Caller {
    pub folders: Vec<(&'static dyn Agent, PathBuf)>,
    /// The one conversation that they can see, with its subagents.
    pub only: Option<String>,
    pub prices: Arc<Prices>,
    pub cancel: Cancel,
}

impl Caller {
    fn scope(&self) -> Vec<PathBuf> {
        self.folders.iter().map(|(_, folder)| folder.clone()).collect()
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Found<T> {
    pub found: T,
    /// What the answer leaves out, and why.
    pub notes: Vec<String>,
}

pub struct History {
    folder: PathBuf,
    /// Where transcripts' marks are kept.
    marks: PathBuf,
    catalog: Mutex<Option<Catalog>>,
    index: Mutex<Option<search::Index>>,
    meters: [Meter; 2],
}

/// All that is guarded can be rebuilt, and a failure drops it.
fn locked<T>(mutex: &Mutex<Option<T>>) -> MutexGuard<'_, Option<T>> {
    mutex.lock().unwrap_or_else(|poisoned| {
        mutex.clear_poison();
        let mut guard = PoisonError::into_inner(poisoned);
        *guard = None;
        guard
    })
}

/// Runs `work` on what `open` gives, and once more after a repair if that turns out to be damaged.
fn with_repair<S, T>(
    slot: &Mutex<Option<S>>,
    open: impl Fn(database::Health) -> Result<S>,
    is_current: impl Fn(&S) -> bool,
    mut work: impl FnMut(&mut S) -> Result<T>,
) -> Result<T> {
    let mut slot = locked(slot);
    let mut attempt = |health| {
        let mut opened = slot.take().filter(&is_current).map_or_else(|| open(health), Ok)?;
        let result = work(&mut opened);
        // After a failed write, memory may be ahead of the file.
        *slot =
            Some(opened).filter(|_| !matches!(result, Err(Error::Damaged(_) | Error::Store(_))));
        result
    };
    match attempt(database::Health::Unknown) {
        Err(Error::Damaged(_)) => attempt(database::Health::Damaged),
        result => result,
    }
}

impl History {
    /// Nothing is opened before the first question.
    pub fn new(folder: PathBuf, marks: PathBuf) -> Self {
        Self { folder, marks, catalog: None.into(), index: None.into(), meters: Default::default() }
    }

    pub fn progress(&self) -> Progress {
        self.meters.iter().map(Meter::read).find(|progress| progress.total > 0).unwrap_or_default()
    }

    fn with_catalog<T>(
        &self,
        caller: &Caller,
        work: impl Fn(&mut Catalog) -> Result<T>,
    ) -> Result<T> {
        let open = |health| Catalog::open(&self.folder, health);
        with_repair(&self.catalog, open, Catalog::is_current, |catalog| {
            catalog.refresh(caller, &Job::new(&self.meters[0], &caller.cancel))?;
            work(catalog)
        })
    }

    fn ask<T>(
        &self,
        caller: &Caller,
        question: impl Fn(&mut Catalog) -> Result<T>,
    ) -> Result<Found<T>> {
        self.with_catalog(caller, |catalog| {
            Ok(Found { found: question(catalog)?, notes: catalog.take_notes() })
        })
    }

    fn with_index<T>(&self, work: impl FnMut(&mut search::Index) -> Result<T>) -> Result<T> {
        let open = |health| search::Index::open(&self.folder, &self.marks, health);
        with_repair(&self.index, open, search::Index::is_current, work)
    }

    /// Takes note of all usage so far, which then outlives its transcripts.
    pub fn refresh(&self, caller: &Caller) -> Result<()> {
        self.with_catalog(caller, |_| Ok(()))
    }

    /// Newest first.
    pub fn list(
        &self,
        caller: &Caller,
        filter: &Filter,
        limit: usize,
    ) -> Result<Found<Vec<Summary>>> {
        self.ask(caller, |catalog| {
            Ok(listing::list(&catalog.priced_threads(caller)?, filter, limit))
        })
    }

    pub fn describe(&self, caller: &Caller, wanted: &str) -> Result<Summary> {
        self.with_catalog(caller, |catalog| {
            let priced = catalog.priced_threads(caller)?;
            Ok(listing::summarise(&priced, priced.0.find(wanted)?))
        })
    }

    pub fn locate(&self, caller: &Caller, wanted: &str) -> Result<(&'static dyn Agent, Binding)> {
        self.with_catalog(caller, |catalog| {
            let source = catalog.threads().limited_to(caller.only.as_deref()).find(wanted)?.source;
            Ok((source.agent, source.binding.clone()))
        })
    }

    /// Returns its id.
    pub fn rename(&self, caller: &Caller, wanted: &str, name: &str) -> Result<String> {
        self.with_catalog(caller, |catalog| catalog.rename(wanted, name))
    }

    pub fn usage(
        &self,
        caller: &Caller,
        filter: &Filter,
        by: Grouping,
        zone: &jiff::tz::TimeZone,
        others: &[Books<'static>],
    ) -> Result<Found<Report>> {
        self.ask(caller, |catalog| {
            let priced = catalog.priced_threads(caller)?;
            let mut books = Books::of(&priced, filter, by);
            others.iter().for_each(|other| books.absorb(other));
            Ok(usage::report(books, filter, by, zone))
        })
    }

    /// [`Books`] as JSON, for another machine's report.
    pub fn books(
        &self,
        caller: &Caller,
        filter: &Filter,
        by: Grouping,
    ) -> Result<Found<Box<RawValue>>> {
        self.ask(caller, |catalog| {
            to_raw_value(&Books::of(&catalog.priced_threads(caller)?, filter, by))
                .map_err(|error| Error::Store(error.to_string()))
        })
    }

    /// Best first.
    pub fn search(
        &self,
        caller: &Caller,
        filter: &Filter,
        text: &str,
        limit: usize,
    ) -> Result<Found<Vec<Hit>>> {
        let query = search::Query::parse(text)?;
        let Found { found: documents, mut notes } = self.ask(caller, |catalog| {
            Ok(search::documents(&catalog.threads(), filter, caller.only.as_deref()))
        })?;
        let found = self.with_index(|index| {
            index.prune(&caller.scope(), &documents)?;
            index.extend(caller, &documents, &Job::new(&self.meters[1], &caller.cancel))?;
            index.find(caller, &documents, &query, filter, limit)
        })?;
        notes.extend(found.notes);
        Ok(Found { found: found.found, notes })
    }

    /// The chores that no answer has to wait for: a backup, and ridding the disk of deleted text.
    pub fn tidy(&self) -> Result<()> {
        let (mut has_changed, mut remaining) = (false, None);
        if let Some(catalog) = locked(&self.catalog).as_mut() {
            has_changed = catalog.take_changes();
            if catalog.take_losses()? {
                remaining = Some((
                    catalog.scope().to_vec(),
                    search::documents(&catalog.threads(), &Filter::default(), None),
                ));
            }
        }
        if has_changed {
            store::settle(&self.folder)?;
            cotter_os::release_free_memory();
        }
        if let Some((folders, documents)) = remaining {
            cotter_agents::transcript::sweep_index(&self.marks);
            if search::Index::exists(&self.folder) {
                self.with_index(|index| index.prune(&folders, &documents))?;
            }
        }
        // Whoever has it will tidy up after themselves.
        let index = self.index.try_lock().ok();
        index.and_then(|mut index| Some(index.as_mut()?.tidy())).unwrap_or(Ok(()))
    }
}
