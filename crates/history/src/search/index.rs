//! `search.db`: the words of each message, and where it lies. The text stays in the transcripts.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};

use cotter_agents::transcript::Transcript;
use cotter_conversation::{Cursor, Event, Place};
use foldhash::HashMap;
use rayon::ThreadPool;
use rayon::prelude::*;
use rusqlite::params;
use rusqlite_migration::M;

use super::{Document, SEARCHED, text_of, weight_of, words};
use crate::database::{self, Database, Health};
use crate::job::{self, Job};
use crate::source::SourceKey;
use crate::{Caller, Error, Result};

const FILE: &str = "search.db";
/// Bytes of text.
const COMMIT_EVERY: usize = 64 << 20;

const SCHEMA: [M<'_>; 1] = [M::up(
    "CREATE TABLE document (
        key INTEGER PRIMARY KEY, root BLOB NOT NULL, generation INTEGER NOT NULL, stamp INTEGER,
        cursor TEXT NOT NULL, last_seq INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE entry (
        id INTEGER PRIMARY KEY, document INTEGER NOT NULL, seq INTEGER NOT NULL, weight INTEGER NOT NULL,
        time INTEGER NOT NULL, offset INTEGER NOT NULL, digest INTEGER NOT NULL, unread INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX entry_of_document ON entry (document, seq);
    -- Has a row while deleted words are still somewhere in the file.
    CREATE TABLE stale (only INTEGER PRIMARY KEY) STRICT;
    CREATE VIRTUAL TABLE text USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'ascii');
    -- Merging early took a quarter of the time, and a query hardly minds how many segments there are.
    INSERT INTO text (text, rank) VALUES ('hashsize', 8000000), ('pgsz', 16000), ('automerge', 0), ('crisismerge', 64);",
)];

pub struct Index {
    pub(super) database: Database,
    pub(super) workers: Arc<ThreadPool>,
    marks: PathBuf,
    indexed: HashMap<SourceKey, Indexed>,
    has_grown: bool,
}

/// How far a document has been read.
#[derive(Clone)]
struct Indexed {
    root: Vec<u8>,
    generation: u64,
    /// Of the source, once it has been read to its end.
    stamp: Option<u64>,
    cursor: Cursor,
    last_seq: u64,
}

struct Batch {
    key: SourceKey,
    /// What was indexed of it before is void.
    is_restart: bool,
    /// Each with its words.
    events: Vec<(Event, String)>,
    reached: Indexed,
}

impl Index {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn open(folder: &Path, marks: &Path, health: Health) -> Result<Self> {
        let path = folder.join(FILE);
        if health == Health::Damaged || !path.exists() {
            database::displace(&path, None)?;
        }
        let database = Database::open(path, &SCHEMA).map_err(|error| match error {
            Error::Newer(_) => Error::Damaged(error.to_string()),
            error => error,
        })?;

        let mut query = database
            .connection
            .prepare("SELECT key, root, generation, stamp, cursor, last_seq FROM document")?;
        let rows = query.query_and_then([], |row| {
            let (key, root, generation, stamp, cursor, last_seq) =
                <(i64, _, i64, Option<i64>, String, i64)>::try_from(row)?;
            let cursor =
                cursor.parse().map_err(|_| Error::Damaged("a cursor is broken".to_owned()))?;
            let [generation, last_seq] = [generation, last_seq].map(i64::cast_unsigned);
            Ok((
                SourceKey(key),
                Indexed {
                    root,
                    generation,
                    stamp: stamp.map(i64::cast_unsigned),
                    cursor,
                    last_seq,
                },
            ))
        });
        let indexed = rows?.collect::<Result<_>>()?;
        drop(query);
        Ok(Self {
            database,
            workers: job::workers()?,
            marks: marks.to_owned(),
            indexed,
            has_grown: false,
        })
    }

    pub fn is_current(&self) -> bool {
        self.database.is_current()
    }

    pub(super) fn transcripts(
        &self,
        caller: &Caller,
    ) -> impl Fn(&Document) -> Transcript + Sync + use<> {
        let (marks, prices) = (self.marks.clone(), caller.prices.clone());
        move |document| {
            Transcript::indexed(document.agent, document.binding.clone(), &marks, prices.clone())
        }
    }

    fn forget(&self, SourceKey(key): SourceKey, seqs: [i64; 2]) -> Result<()> {
        let entries = "FROM entry WHERE document = ? AND seq BETWEEN ? AND ?";
        for statement in [
            format!("DELETE FROM text WHERE rowid IN (SELECT id {entries})"),
            format!("DELETE {entries}"),
        ] {
            self.database
                .connection
                .prepare_cached(&statement)?
                .execute([key, seqs[0], seqs[1]])?;
        }
        Ok(())
    }

    fn remove(&mut self, key: SourceKey) -> Result<()> {
        self.forget(key, [0, i64::MAX])?;
        self.database.connection.execute("DELETE FROM document WHERE key = ?", [key.0])?;
        self.indexed.remove(&key);
        Ok(self.database.connection.execute_batch("REPLACE INTO stale VALUES (0)")?)
    }

    /// Removes what is in these folders and is not among the documents as they now are.
    pub fn prune(&mut self, folders: &[PathBuf], documents: &[Document]) -> Result<()> {
        let current: HashMap<_, _> =
            documents.iter().map(|document| (document.key, document.generation)).collect();
        let is_void = |(key, indexed): &(&SourceKey, &Indexed)| {
            current.get(key) != Some(&indexed.generation)
                && folders.iter().any(|folder| folder.as_os_str().as_bytes() == indexed.root)
        };
        let void: Vec<_> = self.indexed.iter().filter(is_void).map(|(key, _)| *key).collect();
        if void.is_empty() {
            return Ok(());
        }
        self.database.connection.execute_batch("BEGIN")?;
        void.into_iter().try_for_each(|key| self.remove(key))?;
        Ok(self.database.connection.execute_batch("COMMIT")?)
    }

    /// Reads on all cores, and writes on one: SQLite has one writer.
    pub fn extend(&mut self, caller: &Caller, documents: &[Document], job: &Job<'_>) -> Result<()> {
        let behind = |document: &'_ Document| {
            let indexed = self.indexed.get(&document.key);
            indexed
                .is_none_or(|indexed| indexed.stamp != Some(document.stamp))
                .then(|| indexed.cloned())
        };
        let work: Vec<_> =
            documents.iter().filter_map(|document| Some((document, behind(document)?))).collect();
        if work.is_empty() {
            return Ok(());
        }
        let done = |indexed: &Option<Indexed>| {
            indexed.as_ref().map_or(0, |indexed| indexed.cursor.place.offset)
        };
        job.expect(
            work.iter()
                .map(|(document, indexed)| document.bytes.saturating_sub(done(indexed)))
                .sum(),
        );
        let (workers, open, (sender, batches)) =
            (self.workers.clone(), self.transcripts(caller), sync_channel(4));
        self.has_grown = true;
        let written = std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                // It has the most to do, so it comes before the readers.
                cotter_os::give_way(3);
                self.write(batches.into_iter())
            });
            let read = |(document, indexed)| read(document, open(document), indexed, &sender, job);
            workers.install(|| work.into_iter().par_bridge().try_for_each(read));
            drop(sender);
            writer.join()
        });
        written.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        job.check()
    }

    fn write(&mut self, batches: impl Iterator<Item = Batch>) -> Result<()> {
        let mut batches = batches.peekable();
        while batches.peek().is_some() {
            self.database.connection.execute_batch("BEGIN")?;
            let (mut bytes, mut touched) = (0, Vec::new());
            while let Some(batch) = batches.next_if(|_| bytes < COMMIT_EVERY) {
                bytes += batch.events.iter().map(|(_, words)| words.len()).sum::<usize>();
                touched.push(batch.key);
                self.add(batch)?;
            }
            // Only now: a statement like this makes FTS5 write out the words that it has gathered.
            let mut record = self
                .database
                .connection
                .prepare_cached("REPLACE INTO document VALUES (?, ?, ?, ?, ?, ?)")?;
            for (key, Indexed { root, generation, stamp, cursor, last_seq }) in
                touched.iter().filter_map(|key| self.indexed.get_key_value(key))
            {
                let (generation, stamp) = (generation.cast_signed(), stamp.map(u64::cast_signed));
                record.execute(params![
                    key.0,
                    root,
                    generation,
                    stamp,
                    cursor.to_string(),
                    last_seq.cast_signed()
                ])?;
            }
            self.database.connection.execute_batch("COMMIT")?;
        }
        Ok(())
    }

    fn add(&mut self, Batch { key, is_restart, events, mut reached }: Batch) -> Result<()> {
        if is_restart {
            self.remove(key)?;
        }
        let last_seq = self.indexed.get(&key).map_or(0, |indexed| indexed.last_seq);
        let connection = &self.database.connection;
        let mut entry =
            connection.prepare_cached("INSERT INTO entry VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?;
        let mut text =
            connection.prepare_cached("INSERT INTO text (rowid, words) VALUES (?, ?)")?;
        reached.last_seq = events.iter().map(|(event, _)| event.seq.0).fold(last_seq, u64::max);
        for (event, words) in events {
            let (Place { offset, digest, unread }, seq) =
                (event.cursor.place, event.seq.0.cast_signed());
            if event.seq.0 <= last_seq {
                self.forget(key, [seq, seq])?;
            }
            let (weight, time) =
                (weight_of(&event.body), event.time.unwrap_or_default().as_second());
            let id = entry.insert(params![
                key.0,
                seq,
                weight,
                time,
                offset.cast_signed(),
                digest.cast_signed(),
                unread
            ])?;
            text.execute(params![id, words])?;
        }
        self.indexed.insert(key, reached);
        Ok(())
    }

    /// Deleted words stay in FTS5's segments until those are merged.
    pub fn tidy(&mut self) -> Result<()> {
        let connection = &self.database.connection;
        if connection.prepare_cached("SELECT 1 FROM stale")?.exists([])? {
            connection.execute_batch("INSERT INTO text (text) VALUES ('optimize')")?;
            self.database.compact()?;
            connection.execute_batch("DELETE FROM stale")?;
        } else if std::mem::take(&mut self.has_grown) {
            self.database.compact()?;
            cotter_os::release_free_memory();
        }
        Ok(())
    }
}

/// `None` stops all reading. A transcript that cannot be read is tried again next time.
fn read(
    document: &Document,
    mut transcript: Transcript,
    indexed: Option<Indexed>,
    sender: &SyncSender<Batch>,
    job: &Job<'_>,
) -> Option<()> {
    if indexed.is_none() {
        transcript.forget_marks();
    }
    let (mut cursor, mut is_restart) =
        (indexed.map(|indexed| indexed.cursor).unwrap_or_default(), false);
    loop {
        let batch = match transcript.read(cursor, &SEARCHED) {
            Ok(Some(batch)) => batch,
            Ok(None) if cursor != Cursor::default() => {
                (cursor, is_restart) = (Cursor::default(), true);
                continue;
            }
            _ => return Some(()),
        };
        let bytes = batch.end.offset.saturating_sub(cursor.place.offset);
        cursor.place = batch.end;
        let is_whole = !batch.is_full && transcript.unsettled_for().is_none();
        let root = document.root.as_os_str().as_bytes().to_vec();
        let reached = Indexed {
            root,
            generation: document.generation,
            stamp: is_whole.then_some(document.stamp),
            cursor,
            last_seq: 0,
        };
        let with_words = |mut event: Event| {
            let words = words::for_index(&text_of(&mut event.body));
            (event, words)
        };
        let events = batch.events.into_iter().map(with_words).collect();
        sender
            .send(Batch {
                key: document.key,
                is_restart: std::mem::take(&mut is_restart),
                events,
                reached,
            })
            .ok()?;
        job.advance(bytes).continue_value()?;
        if !batch.is_full {
            return Some(());
        }
    }
}
