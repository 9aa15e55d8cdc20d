//! Reads any part of a conversation, in memory that does not grow with it.
//!
//! Events are never stored. Each read takes the parser's state from the nearest mark and folds the
//! records from there, so a read from a cursor cannot disagree with a read of the whole.

mod files;
mod images;
mod marks;
mod skim;

use std::collections::VecDeque;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cotter_conversation::{
    Cursor, Emission, Event, Key, Kind, Kinds, Place, Prices, Recorder, Selection, Tally, merge,
};
pub(crate) use files::Segment;
pub(crate) use files::{FileChain, find_map};
pub use files::{LONGEST_RECORD, Tail};
use jiff::Timestamp;
pub use marks::sweep_index;
use marks::{Mark, Marks, SPACING};
use serde::{Deserialize, Serialize};
pub use skim::{Bookmark, Skim, skim};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::{AGENTS, Agent, Binding, Parser, json};

/// A saved state only means something to the parsers that wrote it. Count up when they change.
pub const FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), "/5");

/// A batch ends after the record that takes it past either of these.
const BATCH_EVENTS: usize = 2000;
const BATCH_BYTES: usize = 2 << 20;

/// A record that changes the meaning of the one before it has followed within milliseconds.
const SECOND_THOUGHTS: Duration = Duration::from_millis(300);

/// Where records come from: files, or the rows of a database.
pub trait Source: Send {
    /// Those whose change is news.
    fn files(&self) -> Vec<PathBuf>;

    /// Whether its file holds more than this conversation, so that its bytes must not be shown.
    fn is_private(&self) -> bool {
        false
    }

    /// Comes before each read.
    fn look(&mut self) -> io::Result<Version>;

    /// How soon to look again, if it may change with no file event.
    fn unsettled_for(&self) -> Option<Duration> {
        None
    }
    /// A sample of what lies before `offset`, to notice a rewrite that also made the source longer.
    fn fingerprint(&self, offset: u64) -> io::Result<u64>;
    /// Visits the records that end after `from`, in order.
    fn scan(
        &self,
        from: u64,
        visit: &mut dyn FnMut(Record<'_>) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>>;
}

pub struct Record<'a> {
    pub end: u64,
    pub bytes: &'a [u8],
    /// It is from an earlier conversation, which this one goes on from.
    pub is_inherited: bool,
}

/// Changes whenever a source does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub identity: (u64, u64),
    pub length: u64,
    pub modified: (i64, i64),
}

impl Version {
    fn may_extend(self, earlier: Self) -> bool {
        self.identity == earlier.identity && self.length > earlier.length
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot read {0}: {1}")]
    Io(PathBuf, io::Error),
    #[error("{0} is not a regular file; give the path of an agent's transcript")]
    NotAFile(PathBuf),
    #[error("{0} is not a transcript of an agent that cotter knows ({known}), which has one JSON record a line, ended by a line feed", known = crate::names().join(", "))]
    Unrecognised(PathBuf),
}

/// Tells from its content which agent wrote a file, and which conversation it is.
///
/// A file with no whole record yet has neither.
pub fn identify(path: &Path) -> Result<Option<(&'static dyn Agent, Binding)>, OpenError> {
    /// Enough to get past damage, and the snapshots and summaries that some files open with.
    const RECORDS: usize = 1000;
    let failed = |error| OpenError::Io(path.to_owned(), error);
    // Opening a FIFO would wait for ever.
    if !path.metadata().map_err(failed)?.is_file() {
        return Err(OpenError::NotAFile(path.to_owned()));
    }
    let path = &std::path::absolute(path).map_err(failed)?;
    if let Some(claimed) = AGENTS.into_iter().find_map(|agent| Some((agent, agent.claim(path)?))) {
        return Ok(Some(claimed));
    }
    let (mut author, mut is_empty) = (None, true);
    let id = find_map(path, RECORDS, |record| {
        is_empty = false;
        let (agent, id) =
            AGENTS.into_iter().find_map(|agent| Some((agent, agent.recognise(record)?)))?;
        author = Some(agent);
        Some(id).filter(|id| !id.is_empty())
    });
    let id = id
        .map_err(failed)?
        .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());

    match author {
        Some(agent) => Ok(Some((agent, Binding::new(id, path)))),
        None if is_empty && files::is_unfinished(path).map_err(failed)? => Ok(None),
        None => Err(OpenError::Unrecognised(path.to_owned())),
    }
}

pub struct Batch {
    pub events: Vec<Event>,
    /// Just after the last record read.
    pub end: Place,
    /// It stopped because it was full.
    pub is_full: bool,
}

pub struct Transcript {
    agent: &'static dyn Agent,
    binding: Binding,
    source: Box<dyn Source>,
    /// How much longer the last record has to wait for one that may change its meaning.
    undecided_for: Option<Duration>,
    marks: Marks,
    /// The fold at the furthest point read.
    tally: Tally,
    titles: Option<Tail>,
    outside_title: Option<String>,
    prices: Option<Arc<Prices>>,
}

struct Fold {
    place: Place,
    recorder: Recorder,
    parser: Box<dyn Parser>,
}

impl Fold {
    fn mark(&self) -> Option<Mark> {
        let (tally, parser) =
            (serde_json::to_string(&self.recorder.tally).ok()?, self.parser.save().ok()?);
        Some(Mark { offset: self.place.offset, digest: self.place.digest, tally, parser })
    }

    /// Shows the parser what follows a record that is undecided; or says how long to wait for that.
    fn look_ahead(&mut self, record: &str, end: u64, source: &dyn Source) -> Option<Duration> {
        let written = self.parser.is_undecided(record)?;
        let mut show = |later: Record<'_>| match self
            .parser
            .look_ahead(record, &json::readable(later.bytes))
        {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        source.scan(end, &mut show).ok()?.continue_value()?;
        SECOND_THOUGHTS.checked_sub(Timestamp::now().duration_since(written).try_into().ok()?)
    }

    fn step(&mut self, record: &Record<'_>, text: &str, wanted: Kinds) {
        self.place = Place {
            offset: record.end,
            digest: xxh3_64_with_seed(record.bytes, self.place.digest),
            unread: 0,
        };
        self.recorder.emitted.clear();
        (self.recorder.wanted, self.recorder.is_inherited) = (wanted, record.is_inherited);
        if self.parser.record(text, &mut self.recorder).is_err() {
            self.recorder.tally.unread += 1;
        }
    }

    /// The events of the last record, each with the place just after it.
    fn drain(&mut self) -> impl Iterator<Item = (Place, Emission)> {
        let (place, count) = (self.place, self.recorder.emitted.len() as u32);
        (0..count)
            .rev()
            .map(move |unread| Place { unread, ..place })
            .zip(self.recorder.emitted.drain(..))
    }
}

impl Transcript {
    /// Keeps marks in a folder for later processes, and prices its requests.
    pub fn indexed(
        agent: &'static dyn Agent,
        binding: Binding,
        folder: &Path,
        prices: Arc<Prices>,
    ) -> Self {
        let name = xxh3_128(format!("{binding:?}").as_bytes());
        let marks = Marks::load(
            folder.join(format!("{name:032x}.jsonl")),
            marks::Origin { agent: agent.name().to_owned(), binding: binding.clone() },
            prices.stamp(),
        );
        Self { marks, prices: Some(prices), ..Self::new(agent, binding) }
    }

    pub fn is_priced_by(&self, prices: &Arc<Prices>) -> bool {
        self.prices.as_ref().is_some_and(|own| Arc::ptr_eq(own, prices))
    }

    /// For a caller who knows of a rewrite, which may not show at its ends.
    pub fn forget_marks(&mut self) {
        self.marks.clear();
    }

    pub fn new(agent: &'static dyn Agent, binding: Binding) -> Self {
        Self {
            agent,
            source: agent.source(&binding),
            undecided_for: None,
            marks: Marks::default(),
            prices: None,
            tally: Tally::default(),
            titles: agent.title_file(&binding.path).map(Tail::new),
            outside_title: None,
            binding,
        }
    }

    /// The files whose change is news.
    pub fn files(&self) -> Vec<PathBuf> {
        self.source
            .files()
            .into_iter()
            .chain(self.titles.as_ref().map(|titles| titles.path().into()))
            .collect()
    }

    /// How soon after the last read there may be news though no file changes.
    pub fn unsettled_for(&self) -> Option<Duration> {
        self.undecided_for.or_else(|| self.source.unsettled_for())
    }

    /// What the records add up to, as far as the last read that reached the end.
    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    pub fn title(&self) -> Option<&str> {
        self.outside_title.as_deref().or(self.tally.title.as_deref())
    }

    fn check(&mut self) -> io::Result<()> {
        if let Some(titles) = &mut self.titles {
            titles.read(&mut |record| {
                let own = Some(record).filter(|record| record.contains(&self.binding.id));
                if let Some((id, title)) = own.and_then(|record| self.agent.title_in(record))
                    && id == self.binding.id
                {
                    self.outside_title = Some(title);
                }
            });
        }
        self.marks.check(self.source.as_mut())
    }

    /// The fold at the last mark that is not past `offset`.
    fn restore(&self, offset: u64) -> io::Result<Fold> {
        let restored = self.marks.at_or_before(offset).and_then(|mark| {
            let place = mark.place();
            let recorder = Recorder::new(serde_json::from_str(&mark.tally).ok()?);
            Some(Fold {
                place,
                recorder,
                parser: self.agent.parser(&self.binding, Some(&mark.parser))?,
            })
        });
        let fresh = || {
            Some(Fold {
                place: Place::default(),
                recorder: Recorder::new(Tally::default()),
                parser: self.agent.parser(&self.binding, None)?,
            })
        };
        let mut fold = restored.or_else(fresh).ok_or(io::ErrorKind::InvalidData)?;
        fold.recorder.prices.clone_from(&self.prices);
        Ok(fold)
    }

    /// Folds on until `visit` stops it or the records end, and leaves marks on the way.
    fn run(
        &mut self,
        fold: &mut Fold,
        wanted: impl Fn(u64) -> Kinds,
        mut visit: impl FnMut(&mut Fold) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        let (marks, source) = (&mut self.marks, self.source.as_ref());
        let mut undecided_for = None;
        let mut ahead = marks.first_after(fold.place.offset);
        let flow = source.scan(fold.place.offset, &mut |record| {
            let text = json::readable(record.bytes);
            undecided_for = fold.look_ahead(&text, record.end, source);
            if undecided_for.is_some() {
                return ControlFlow::Break(());
            }
            fold.step(&record, &text, wanted(record.end));
            if let Some(expected) = ahead.filter(|place| place.offset <= record.end) {
                // An edit in the middle, such as a secret blacked out, shows only now.
                if expected != fold.place {
                    marks.clear();
                }
                ahead = marks.first_after(record.end);
            }
            if record.end >= marks.next_lasting() {
                fold.mark().into_iter().for_each(|mark| marks.add(mark, source));
            }
            visit(fold)
        })?;
        if marks.at_or_before(fold.place.offset).map_or(0, |mark| mark.offset) < fold.place.offset {
            fold.mark().into_iter().for_each(|mark| marks.add(mark, source));
        }
        let flow = if undecided_for.is_some() { ControlFlow::Continue(()) } else { flow };
        if flow.is_continue() {
            self.undecided_for = undecided_for;
            self.tally.clone_from(&fold.recorder.tally);
        }
        Ok(flow)
    }

    /// Reads to the end, so that [`Self::tally`] is current.
    pub fn refresh(&mut self) -> io::Result<Place> {
        self.check()?;
        let mut fold = self.restore(u64::MAX)?;
        let _ = self.run(&mut fold, |_| Kinds::NONE, |_| ControlFlow::Continue(()))?;
        Ok(fold.place)
    }

    /// The place before the last `count` events of these kinds, and before the start of their turn
    /// if that comes just before them.
    pub fn place_before_last(&mut self, count: usize, kinds: Kinds) -> io::Result<Place> {
        self.place_before(count, kinds, None)
    }

    /// The same, counted back from `upto` if that is given.
    pub fn place_before(
        &mut self,
        count: usize,
        kinds: Kinds,
        upto: Option<Place>,
    ) -> io::Result<Place> {
        let end = match upto {
            Some(upto) => self.check().map(|()| upto)?,
            None => self.refresh()?,
        };
        if count == 0 {
            return Ok(end);
        }
        let mut distance = SPACING / 16;
        loop {
            let mut fold = self.restore(end.offset.saturating_sub(distance))?;
            let is_whole = fold.place.offset == 0;
            // One more than is needed shows that the first one's place is exact.
            let mut starts = VecDeque::new();
            let (mut previous, mut before_turn) = (fold.place, None);
            let _ = self.run(
                &mut fold,
                |_| Kinds::NONE,
                |fold| {
                    for (place, emission) in fold.drain() {
                        if upto.is_some_and(|upto| place.is_after(upto)) {
                            return ControlFlow::Break(());
                        }
                        let start = before_turn.take().unwrap_or(previous);
                        if kinds.contains(emission.kind) && !emission.is_amendment {
                            starts.push_back(start);
                            starts.drain(..starts.len().saturating_sub(count.saturating_add(1)));
                        } else if emission.kind == Kind::TurnStart {
                            before_turn = Some(previous);
                        }
                        previous = place;
                    }
                    ControlFlow::Continue(())
                },
            )?;
            match starts.len() {
                found if found > count => return Ok(starts[1]),
                _ if is_whole => return Ok(Place::default()),
                _ => distance = distance.saturating_mul(4).max(SPACING),
            }
        }
    }

    /// The events after a cursor; `None` if the source no longer holds what the cursor was made on.
    pub fn read(&mut self, after: Cursor, selection: &Selection) -> io::Result<Option<Batch>> {
        self.read_some(after, selection, BATCH_EVENTS)
    }

    /// The same, but the batch is full at `enough` events.
    pub fn read_some(
        &mut self,
        after: Cursor,
        selection: &Selection,
        enough: usize,
    ) -> io::Result<Option<Batch>> {
        self.check()?;
        let from = after.place;
        let mut fold = self.restore(from.offset.saturating_sub(u64::from(from.unread > 0)))?;
        let is_there =
            |fold: &Fold| (fold.place.offset, fold.place.digest) == (from.offset, from.digest);
        let mut is_found = is_there(&fold);
        let (mut events, mut weight) = (Vec::new(), 0);
        let has_arrived =
            |fold: &Fold| selection.upto.is_some_and(|upto| fold.place.offset >= upto.offset);
        let wanted = |end| if end >= from.offset { selection.kinds } else { Kinds::NONE };
        let flow = self.run(&mut fold, wanted, |fold| {
            is_found |= is_there(fold);
            if !is_found {
                return if fold.place.offset < from.offset {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                };
            }
            for (place, Emission { seq, turn, time, body, .. }) in fold.drain() {
                let is_wanted =
                    place.is_after(from) && selection.upto.is_none_or(|upto| !place.is_after(upto));
                let Some(body) = body.filter(|_| is_wanted) else { continue };
                let cursor = Cursor { place, seen: None, ..after };
                let mut event = Event { seq, cursor, turn, time, body, truncated: false };
                selection.clip(&mut event);
                weight += event.weight();
                merge(&mut events, event);
            }
            if events.len() < enough && weight < BATCH_BYTES && !has_arrived(fold) {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        let end = selection.upto.filter(|_| has_arrived(&fold)).unwrap_or(fold.place);
        Ok(is_found.then_some(Batch {
            events,
            end,
            is_full: flow.is_break() && !has_arrived(&fold),
        }))
    }
}

impl Binding {
    /// How cursors name this conversation.
    pub fn key(&self) -> Key {
        Key::of(&[&self.id])
    }
}
