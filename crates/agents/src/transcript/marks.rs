//! A parser's state, saved now and then, so that no page, tail or restart rereads the whole.

use std::collections::VecDeque;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use cotter_conversation::{Key, Place};
use serde::{Deserialize, Serialize};

use super::{FORMAT, Source, Version};
use crate::Binding;

/// Bytes of source between the marks that are kept for good.
pub const SPACING: u64 = 1 << 20;
/// Marks where reads lately ended, which is where followers ask from.
const RECENT: usize = 32;

/// The state of the fold after the record that ends at `offset`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    pub digest: u64,
    pub tally: String,
    pub parser: String,
}

impl Mark {
    pub fn place(&self) -> Place {
        Place { offset: self.offset, digest: self.digest, unread: 0 }
    }
}

/// What marks are of.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub agent: String,
    pub binding: Binding,
}

/// A database outlives the conversations that are deleted from it.
fn exists(Origin { agent, binding }: &Origin) -> bool {
    let version = crate::named(agent).and_then(|agent| agent.source(binding).look().ok());
    version.is_some_and(|version| version.length > 0)
}

/// Marks hold titles and plans, which must not outlive their transcript.
pub fn sweep_index(folder: &Path) {
    for file in crate::entries(folder) {
        let first = super::find_map(&file, 1, |line| serde_json::from_str::<Saved>(line).ok());
        if !first
            .ok()
            .flatten()
            .is_some_and(|saved| saved.format == FORMAT && exists(&saved.source))
        {
            let _ = fs::remove_file(file);
        }
    }
}

/// A line of the index file: a mark, and how to tell that its source is still the same.
#[derive(Serialize, Deserialize)]
struct Saved {
    format: String,
    /// Of the prices that its tally was added up by.
    prices: String,
    source: Origin,
    version: Version,
    fingerprint: u64,
    mark: Mark,
}

#[derive(Default)]
pub struct Marks {
    /// Kept on disk too, where there is a file for it.
    lasting: Vec<Mark>,
    recent: VecDeque<Mark>,
    file: Option<(PathBuf, Origin)>,
    prices: Key,
    /// The source when it was last looked at, and its fingerprint at the furthest offset read.
    version: Version,
    furthest: (u64, u64),
}

impl Marks {
    /// The file is only a cache: one that is damaged or from another version is dropped.
    pub fn load(file: PathBuf, source: Origin, prices: Key) -> Self {
        let text = fs::read_to_string(&file);
        let mut marks = Self { file: Some((file, source)), prices, ..Self::default() };
        for line in text.as_deref().map_or("", |text| text).lines() {
            match serde_json::from_str::<Saved>(line) {
                Ok(saved)
                    if saved.format == FORMAT
                        && saved.prices == prices.to_string()
                        && saved.mark.offset > marks.furthest.0 =>
                {
                    (marks.version, marks.furthest) =
                        (saved.version, (saved.mark.offset, saved.fingerprint));
                    marks.lasting.push(saved.mark);
                }
                _ => {
                    marks.clear();
                    break;
                }
            }
        }
        marks
    }

    pub fn clear(&mut self) {
        if let Some((file, _)) = &self.file {
            let _ = fs::remove_file(file);
        }
        *self = Self { file: self.file.take(), prices: self.prices, ..Self::default() };
    }

    /// Drops every mark if the source has been anything but appended to.
    pub fn check(&mut self, source: &mut dyn Source) -> std::io::Result<()> {
        let version = source.look()?;
        let (offset, fingerprint) = self.furthest;
        if version != self.version
            && offset > 0
            && !(version.may_extend(self.version) && source.fingerprint(offset)? == fingerprint)
        {
            self.clear();
        }
        self.version = version;
        Ok(())
    }

    pub fn at_or_before(&self, offset: u64) -> Option<&Mark> {
        let lasting =
            self.lasting[..self.lasting.partition_point(|mark| mark.offset <= offset)].last();
        let recent = self.recent.iter().filter(|mark| mark.offset <= offset);
        recent.chain(lasting).max_by_key(|mark| mark.offset)
    }

    pub fn first_after(&self, offset: u64) -> Option<Place> {
        let lasting = self.lasting.get(self.lasting.partition_point(|mark| mark.offset <= offset));
        let recent = self.recent.iter().filter(|mark| mark.offset > offset);
        recent.chain(lasting).min_by_key(|mark| mark.offset).map(Mark::place)
    }

    pub fn next_lasting(&self) -> u64 {
        self.lasting.last().map_or(0, |mark| mark.offset) + SPACING
    }

    pub fn add(&mut self, mark: Mark, source: &dyn Source) {
        let Ok(fingerprint) = source.fingerprint(mark.offset) else { return };
        // It may have been rewritten since the check, which the next one must still find.
        let (known, sample) = self.furthest;
        if known > 0 && source.fingerprint(known).ok() != Some(sample) {
            return;
        }
        self.furthest = self.furthest.max((mark.offset, fingerprint));
        if mark.offset < self.next_lasting() {
            self.recent.push_back(mark);
            if self.recent.len() > RECENT {
                self.recent.pop_front();
            }
            return;
        }
        if let Some((file, source)) = &self.file {
            let saved = Saved {
                format: FORMAT.to_owned(),
                prices: self.prices.to_string(),
                source: source.clone(),
                version: self.version,
                fingerprint,
                mark: mark.clone(),
            };
            let append = |mut file: fs::File| {
                file.write_all((serde_json::to_string(&saved)? + "\n").as_bytes())
            };
            let _ = cotter_os::file::private().append(true).open(file).and_then(append);
        }
        self.lasting.push(mark);
    }
}
