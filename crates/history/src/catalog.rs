//! All sources, kept in step with the agents' folders and with the store.

use std::cmp::Reverse;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use cotter_agents::Agent;
use cotter_agents::survey::{Survey, Watch};
use cotter_agents::transcript::{LONGEST_RECORD, Tail};
use cotter_conversation::{Charge, Prices, Tokens};
use foldhash::{HashMap, HashSet};
use rayon::ThreadPool;
use rayon::prelude::*;

use crate::database::Health;
use crate::job::{self, Job};
use crate::ledger::{self, Forks, Ledger};
use crate::source::{Change, Earlier, Facts, Reading, Source, SourceKey, Surveyed};
use crate::store::{Names, Packed, Store};
use crate::threads::Threads;
use crate::{Caller, Error, Result};

/// Bytes of transcripts between commits, which is the most that a crash makes it read again.
const COMMIT_EVERY: u64 = 256 << 20;
/// Each writes most of a table anew, so a longer read has longer stretches between them.
const MOST_COMMITS: u64 = 6;
/// With more sources than this changed, the ledger is made anew.
const FEW: usize = 64;
/// How many requests are held at once while it is.
const PRICED_AT_ONCE: usize = 8192;

pub struct Catalog {
    store: Store,
    workers: Arc<ThreadPool>,
    sources: HashMap<SourceKey, Source>,
    /// The last caller's folders. Sources elsewhere are kept, and not counted.
    scope: Vec<PathBuf>,
    ledger: Option<Ledger>,
    names: Names,
    /// From the agents that keep them outside their transcripts, by id.
    titles: HashMap<String, String>,
    title_files: Vec<(&'static dyn Agent, Tail)>,
    watches: HashMap<PathBuf, Watch>,
    /// Told once.
    repair: Option<String>,
    obstacles: Vec<(PathBuf, String)>,
    has_changed: bool,
    has_lost: bool,
}

/// What the threads that read have in common.
struct Desk<'a> {
    store: &'a mut Store,
    obstacles: &'a mut Vec<(PathBuf, String)>,
    read: Vec<(Source, Option<Vec<Change>>)>,
    uncommitted: u64,
    commit_every: u64,
}

impl Desk<'_> {
    fn recall<'a>(&self, key: SourceKey, facts: &'a Facts) -> Result<Earlier<'a>> {
        Ok(Earlier {
            facts: Some(facts),
            bookmark: self.store.bookmark(key)?,
            requests: self.store.requests(key)?.unpack()?,
        })
    }

    fn commit_now_and_then(&mut self, bytes_read: u64) -> Result<()> {
        self.uncommitted += bytes_read;
        if self.uncommitted > self.commit_every {
            self.uncommitted = 0;
            self.store.commit()?;
        }
        Ok(())
    }
}

fn is_in(scope: &[PathBuf], source: &Source) -> bool {
    scope.iter().any(|folder| folder.as_os_str() == source.root.as_os_str())
}

impl Catalog {
    pub fn open(folder: &Path, health: Health) -> Result<Self> {
        let (store, repair) = Store::open(folder, health)?;
        Ok(Self {
            sources: store.sources()?.into_iter().map(|source| (source.key, source)).collect(),
            names: store.names()?,
            store,
            workers: job::workers()?,
            scope: Vec::new(),
            ledger: None,
            titles: HashMap::default(),
            title_files: Vec::new(),
            watches: HashMap::default(),
            repair,
            obstacles: Vec::new(),
            has_changed: false,
            has_lost: false,
        })
    }

    pub fn is_current(&self) -> bool {
        self.store.is_current()
    }

    fn in_scope(&self) -> impl Iterator<Item = &Source> {
        self.sources.values().filter(|source| is_in(&self.scope, source))
    }

    pub fn refresh(&mut self, caller: &Caller, job: &Job<'_>) -> Result<()> {
        if std::mem::replace(&mut self.scope, caller.scope()) != self.scope {
            self.ledger = None;
        }
        let (mut found, watches) = self.survey(caller);
        let present: HashSet<_> = found.iter().map(|found| found.key).collect();
        self.follow_titles(&found);
        found.retain(|found| {
            self.sources
                .get(&found.key)
                .is_none_or(|known| known.facts.stamp != Some(found.stored.stamp))
        });
        let surveyed: Vec<_> = watches.iter().map(|(folder, _)| folder.clone()).collect();
        let read =
            self.read_all(found, job).and_then(|()| self.note_deletions(&surveyed, &present));
        for (folder, mut watch) in watches {
            if read.is_err() || self.obstacles.iter().any(|(path, _)| path.starts_with(&folder)) {
                watch.go_blind();
            }
            self.watches.insert(folder, watch);
        }
        self.store.commit().and(read)
    }

    /// Of those folders in which anything may have changed.
    fn survey(&mut self, caller: &Caller) -> (Vec<Surveyed>, Vec<(PathBuf, Watch)>) {
        self.watches.retain(|folder, _| self.scope.contains(folder));
        let mut surveys = Vec::new();
        for (agent, folder) in &caller.folders {
            if !self.watches.get(folder).is_some_and(Watch::is_quiet) {
                surveys.push((
                    *agent,
                    folder,
                    Survey::after(self.watches.remove(folder).unwrap_or_default()),
                ));
            }
        }
        self.workers.install(|| {
            surveys.par_iter_mut().for_each(|(agent, folder, survey)| agent.survey(folder, survey))
        });
        self.obstacles.clear();
        let (mut found, mut watches) = (Vec::new(), Vec::new());
        for (agent, folder, survey) in surveys {
            let root = Arc::<Path>::from(folder.as_path());
            found.extend(
                survey.found.into_iter().map(|stored| Surveyed::new(agent, root.clone(), stored)),
            );
            self.obstacles.extend(survey.obstacles);
            watches.push((folder.clone(), survey.watch));
        }
        (found, watches)
    }

    fn follow_titles(&mut self, found: &[Surveyed]) {
        for of_one_folder in found.chunk_by(|a, b| Arc::ptr_eq(&a.root, &b.root)) {
            let Surveyed { agent, stored, .. } = &of_one_folder[0];
            if let Some(file) = agent.title_file(&stored.binding.path)
                && !self.title_files.iter().any(|(_, known)| known.path() == file)
            {
                self.title_files.push((*agent, Tail::new(file)));
            }
        }
        for (agent, file) in &mut self.title_files {
            file.read(&mut |record| self.titles.extend(agent.title_in(record)));
        }
    }

    fn read_all(&mut self, mut changed: Vec<Surveyed>, job: &Job<'_>) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let known = |found: &Surveyed| self.sources.get(&found.key).map(|source| &source.facts);
        let unread = |found: &Surveyed| {
            found.stored.bytes.saturating_sub(known(found).map_or(0, |facts| facts.bytes))
        };
        let total = changed.iter().map(unread).sum();
        job.expect(total);
        // So that no core is left with a large one at the end.
        changed.sort_by_cached_key(|found| Reverse(unread(found)));
        let has_ledger = changed.len() <= FEW && self.ledger.is_some();

        let desk = Mutex::new(Desk {
            store: &mut self.store,
            obstacles: &mut self.obstacles,
            read: Vec::new(),
            uncommitted: 0,
            commit_every: COMMIT_EVERY.max(total / MOST_COMMITS),
        });
        let lock = || desk.lock().unwrap_or_else(PoisonError::into_inner);
        let read_one = |found: &Surveyed| {
            job.check()?;
            let earlier = known(found).map(|facts| lock().recall(found.key, facts)).transpose()?;
            match found.read(earlier.unwrap_or_default(), job) {
                Ok(Reading { source, requests, changes, bookmark }) => {
                    let (requests, bookmark) =
                        (Packed::of(&requests), serde_json::to_string(&bookmark).ok());
                    let mut desk = lock();
                    desk.store.put(&source, &requests, bookmark.as_deref())?;
                    desk.read.push((source, changes.filter(|_| has_ledger)));
                    desk.commit_now_and_then(unread(found))?;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {
                    return Err(Error::Interrupted);
                }
                Err(error) => {
                    lock().obstacles.push((found.stored.binding.path.clone(), error.to_string()))
                }
            }
            Ok(())
        };
        let outcome = self.workers.install(|| changed.iter().par_bridge().try_for_each(read_one));
        let read = std::mem::take(&mut lock().read);
        read.into_iter().for_each(|(source, changes)| self.take_in(source, changes));
        outcome
    }

    /// The ledger takes what is plainly added. Anything else may change who is charged for a copy.
    fn take_in(&mut self, source: Source, changes: Option<Vec<Change>>) {
        let key = source.key;
        let before = self.sources.insert(key, source);
        let source = &self.sources[&key];
        self.has_changed = true;
        self.has_lost |= before
            .as_ref()
            .is_some_and(|before| before.facts.generation != source.facts.generation);
        let was_fork_of = before.and_then(|before| before.facts.about.forked_from);
        let changes = changes.filter(|_| was_fork_of == source.facts.about.forked_from);
        self.ledger = self.ledger.take().zip(changes).and_then(|(mut ledger, changes)| {
            let family = Forks::among(self.in_scope()).family(source);
            let is_plain = changes.iter().all(|(request, before)| {
                let (charge, spend) =
                    (request.charge, ledger::price(&ledger.prices, request, &request.charge));
                let with_its_output = |before: Charge| Charge {
                    tokens: Tokens { output: charge.tokens.output, ..before.tokens },
                    ..before
                };
                ledger.count(key, family, request, spend)
                    || before.map(with_its_output) == Some(charge)
            });
            is_plain.then_some(ledger)
        });
    }

    fn note_deletions(&mut self, surveyed: &[PathBuf], present: &HashSet<SourceKey>) -> Result<()> {
        let is_hidden = |source: &Source| {
            self.obstacles.iter().any(|(path, _)| source.binding.path.starts_with(path))
        };
        let gone = self.sources.values().filter(|source| {
            is_in(surveyed, source)
                && source.exists()
                && !present.contains(&source.key)
                && !is_hidden(source)
        });
        for source in gone.map(Source::deleted).collect::<Vec<_>>() {
            self.store.put(&source, &self.store.requests(source.key)?, None)?;
            self.sources.insert(source.key, source);
            self.has_lost = true;
        }
        Ok(())
    }

    /// A request is charged to the oldest conversation that holds it.
    fn add_up(&self, prices: &Arc<Prices>) -> Result<Ledger> {
        let mut sources: Vec<_> =
            self.in_scope().filter(|source| source.facts.requests > 0).collect();
        sources.sort_by_key(|source| {
            (source.started_at(), source.facts.born_at, &source.binding.path)
        });
        let forks = Forks::among(self.in_scope());
        let mut ledger =
            Ledger::new(prices.clone(), sources.iter().map(|source| source.facts.requests).sum());
        let priced = |packed: &Packed| {
            let requests = packed.unpack()?;
            let spends: Vec<_> = requests
                .par_iter()
                .map(|request| ledger::price(prices, request, &request.charge))
                .collect();
            Ok((requests, spends))
        };
        let mut rest = &sources[..];
        while !rest.is_empty() {
            let mut held = 0;
            let fit = rest.iter().take_while(|source| {
                held += source.facts.requests;
                held - source.facts.requests < PRICED_AT_ONCE
            });
            let some = rest.split_off(..fit.count()).unwrap_or_default();
            let packed = some
                .iter()
                .map(|source| self.store.requests(source.key))
                .collect::<Result<Vec<_>>>()?;
            let all = self
                .workers
                .install(|| packed.par_iter().map(priced).collect::<Result<Vec<_>>>())?;
            for (source, (requests, spends)) in some.iter().zip(all) {
                let family = forks.family(source);
                requests.iter().zip(spends).for_each(|(request, spend)| {
                    _ = ledger.count(source.key, family, request, spend)
                });
                ledger.shrink(source.key);
            }
        }
        Ok(ledger)
    }

    /// With no usage.
    pub fn threads(&self) -> Threads<'_> {
        Threads::new(self.in_scope(), &self.names, &self.titles)
    }

    pub fn priced_threads(&mut self, caller: &Caller) -> Result<(Threads<'_>, &Ledger)> {
        let kept =
            self.ledger.take().filter(|ledger| ledger.prices.stamp() == caller.prices.stamp());
        let ledger = kept.map_or_else(|| self.add_up(&caller.prices), Ok)?;
        let in_scope = self.sources.values().filter(|source| is_in(&self.scope, source));
        let threads =
            Threads::new(in_scope, &self.names, &self.titles).limited_to(caller.only.as_deref());
        Ok((threads, self.ledger.insert(ledger)))
    }

    /// Returns the conversation's id.
    pub fn rename(&mut self, wanted: &str, name: &str) -> Result<String> {
        let threads = self.threads();
        let named = threads.find(wanted)?.source;
        let is_taken = |other: &&Source| {
            other.facts.id != named.facts.id
                && (other.facts.id == name || threads.name(other) == Some(name))
        };
        if let Some(other) = threads.existing().map(|thread| thread.source).find(is_taken) {
            return Err(Error::Invalid(format!(
                "conversation {} is called {name:?} already; choose another name, or rename that first",
                other.facts.id
            )));
        }
        let id = named.facts.id.clone();
        self.store.name(&id, name)?;
        self.names.insert(id.clone(), name.to_owned());
        Ok(id)
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        const MOST: usize = 20;
        let overlong = self.in_scope().filter(|source| source.facts.overlong > 0).map(|source| {
            format!(
                "{}: skipped a line of over {} MiB",
                source.binding.path.display(),
                LONGEST_RECORD >> 20
            )
        });
        let unreadable = self
            .obstacles
            .iter()
            .map(|(path, why)| format!("cannot read {}: {why}", path.display()));
        let mut notes: Vec<_> = unreadable.chain(overlong).collect();
        if notes.len() > MOST {
            notes[MOST] = format!("and {} more like that", notes.len() - MOST);
            notes.truncate(MOST + 1);
        }
        self.repair.take().into_iter().chain(notes).collect()
    }

    /// Whether anything has been stored since the last call.
    pub fn take_changes(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    /// Whether a transcript has been deleted or rewritten since the last call. If so, the store is
    /// rid of its words, and backed up.
    pub fn take_losses(&mut self) -> Result<bool> {
        let has_lost = std::mem::take(&mut self.has_lost);
        if has_lost {
            self.store.secure()?;
        }
        Ok(has_lost)
    }

    pub fn scope(&self) -> &[PathBuf] {
        &self.scope
    }
}
