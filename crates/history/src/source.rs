//! One transcript, as the catalog knows it, and reading what is new in it.

use std::collections::hash_map::Entry;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cotter_agents::checkout::Checkout;
use cotter_agents::survey::{Role, Stored};
use cotter_agents::transcript::{self, Bookmark, FORMAT, Skim};
use cotter_agents::{Agent, Binding};
use cotter_conversation::{About, Charge, Identity, Sighting};
use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::job::Job;

/// Made from where a source lies, so it is the same in both databases whichever is rebuilt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceKey(pub i64);

#[derive(Clone)]
pub struct Source {
    pub key: SourceKey,
    pub agent: &'static dyn Agent,
    /// The agent's folder that it was found in.
    pub root: Arc<Path>,
    pub binding: Binding,
    pub facts: Facts,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub id: String,
    /// Of the transcript and the parsers when it was read. `None` once it has been deleted.
    pub stamp: Option<u64>,
    /// Changes when it is rewritten.
    pub generation: u64,
    pub bytes: u64,
    pub is_spare: bool,
    pub born_at: Timestamp,
    pub updated_at: Timestamp,
    pub about: About,
    pub checkout: Option<Checkout>,
    pub title: Option<String>,
    pub first_prompt: Option<String>,
    pub turns: u32,
    pub requests: usize,
    pub overlong: u32,
    pub uncounted: u32,
}

/// A request that is new, or has grown from an earlier charge.
pub type Change = (Sighting, Option<Charge>);

/// What was known of a source.
#[derive(Default)]
pub struct Earlier<'a> {
    pub facts: Option<&'a Facts>,
    pub bookmark: Option<Bookmark>,
    pub requests: Vec<Sighting>,
}

pub struct Reading {
    pub source: Source,
    pub requests: Vec<Sighting>,
    /// `None` if it was read from its start.
    pub changes: Option<Vec<Change>>,
    pub bookmark: Bookmark,
}

/// A transcript that a survey has found.
pub struct Surveyed {
    pub key: SourceKey,
    pub agent: &'static dyn Agent,
    pub root: Arc<Path>,
    pub stored: Stored,
}

impl Source {
    pub fn new(
        key: SourceKey,
        agent: &'static dyn Agent,
        root: Arc<Path>,
        path: PathBuf,
        facts: Facts,
    ) -> Self {
        Self { key, agent, root, binding: Binding::new(&facts.id, path), facts }
    }

    pub fn exists(&self) -> bool {
        self.facts.stamp.is_some()
    }

    /// Some files hold only bookkeeping.
    pub fn has_content(&self) -> bool {
        self.facts.about.messages > 0 || self.facts.turns > 0 || self.facts.requests > 0
    }

    pub fn started_at(&self) -> Timestamp {
        self.facts.about.started_at.unwrap_or(self.facts.born_at)
    }

    /// Its figures stay, and its words go.
    pub fn deleted(&self) -> Self {
        let facts = Facts {
            stamp: None,
            bytes: 0,
            title: None,
            first_prompt: None,
            overlong: 0,
            uncounted: 0,
            ..self.facts.clone()
        };
        Self { facts, ..self.clone() }
    }
}

impl Surveyed {
    pub fn new(agent: &'static dyn Agent, root: Arc<Path>, mut stored: Stored) -> Self {
        let Binding { id, path, .. } = &stored.binding;
        let parts = [
            agent.name().as_bytes(),
            root.as_os_str().as_bytes(),
            path.as_os_str().as_bytes(),
            id.as_bytes(),
        ];
        let key = parts.into_iter().fold(0, |seed, part| xxh3_64_with_seed(part, seed));
        stored.stamp = xxh3_64_with_seed(FORMAT.as_bytes(), stored.stamp);
        Self { key: SourceKey(key.cast_signed()), agent, root, stored }
    }

    pub fn read(&self, earlier: Earlier<'_>, job: &Job<'_>) -> io::Result<Reading> {
        let Stored { binding, role, stamp, bytes, born } = &self.stored;
        let Earlier { facts: before, bookmark, mut requests } = earlier;
        let Skim { bookmark, requests: sighted, is_continued } =
            transcript::skim(self.agent, binding, bookmark, &|bytes| job.advance(bytes))?;
        // A file that was emptied is as good as deleted.
        if !is_continued && !sighted.is_empty() {
            requests.clear();
        }
        let born_at =
            before.map_or(Timestamp::try_from(*born).unwrap_or_default(), |before| before.born_at);
        let changes = merge(&mut requests, sighted, born_at);

        let (tally, kept) = (&bookmark.tally, before.filter(|_| is_continued));
        let mut about = tally.about.clone();
        about.cwd = about.cwd.or_else(|| self.agent.working_folder(binding));
        if let Role::WorkerOf(parent) = role {
            about.parent = Some(parent.clone());
        }
        let same_place = before.filter(|before| before.about.cwd == about.cwd);
        let facts = Facts {
            id: self.id(),
            stamp: Some(*stamp),
            generation: kept.map_or(*stamp, |kept| kept.generation),
            bytes: *bytes,
            is_spare: *role == Role::Spare,
            born_at,
            updated_at: tally.progress.time.unwrap_or(born_at),
            checkout: same_place.map_or_else(
                || about.cwd.as_deref().map(Checkout::around),
                |before| before.checkout.clone(),
            ),
            about,
            title: tally.title.clone(),
            first_prompt: tally.first_prompt.clone().map(|first| first.what),
            turns: tally.progress.turn.0,
            requests: requests.len(),
            overlong: bookmark.overlong,
            uncounted: bookmark.uncounted,
        };
        let source =
            Source::new(self.key, self.agent, self.root.clone(), binding.path.clone(), facts);
        Ok(Reading {
            source,
            requests,
            changes: (is_continued || before.is_none()).then_some(changes),
            bookmark,
        })
    }

    fn id(&self) -> String {
        let Binding { id, path, .. } = &self.stored.binding;
        let told = || transcript::identify(path).ok().flatten().map(|(_, told)| told.id);
        Some(id.clone()).filter(|id| !id.is_empty()).or_else(told).unwrap_or_default()
    }
}

/// Leaves one entry for each request of a file, however many records speak of it.
fn merge(requests: &mut Vec<Sighting>, sighted: Vec<Sighting>, fallback: Timestamp) -> Vec<Change> {
    let (kept, mut grown) = (requests.len(), HashMap::default());
    let mut places: HashMap<_, _> =
        requests.iter().map(|request| request.identity).zip(0..).collect();
    // How far each repeated identity has been counted up.
    let mut repeats = HashMap::default();
    for mut sighting in sighted {
        if let Identity::Local(first) = sighting.identity {
            let next = repeats.entry(first).or_insert(first);
            while places.contains_key(&Identity::Local(*next)) {
                *next = next.wrapping_add(1);
            }
            sighting.identity = Identity::Local(*next);
        }
        match places.entry(sighting.identity) {
            Entry::Occupied(place) => {
                let known = &mut requests[*place.get()];
                let before = std::mem::replace(&mut known.charge, sighting.charge);
                known.charge = before.max(sighting.charge);
                if *place.get() < kept && known.charge != before {
                    grown.entry(*place.get()).or_insert(before);
                }
            }
            Entry::Vacant(place) => {
                place.insert(requests.len());
                requests.push(Sighting { time: sighting.time.or(Some(fallback)), ..sighting });
            }
        }
    }
    let grown = grown.into_iter().map(|(place, before)| (requests[place].clone(), Some(before)));
    grown.chain(requests[kept..].iter().map(|request| (request.clone(), None))).collect()
}
