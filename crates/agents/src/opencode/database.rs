//! One conversation in OpenCode's SQLite file, as a run of records.
//!
//! Rows change in place, but `event` logs each change, and that log is what is read. Messages that
//! are older than the log are put into its form. The file also holds credentials: it is opened
//! read-only, and no other table is touched.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OpenFlags, OptionalExtension, params};

use crate::Binding;
use crate::survey::{Role, Stored, stamp};
use crate::transcript::{Record, Source, Version};

/// Rows are given offsets as if each were this long, which spaces the marks.
pub const ROW: u64 = 4096;
/// A commit shows only once it is in shared memory, which is after the last file event.
const COMMIT: Duration = Duration::from_millis(150);

/// The session, then each message that is older than the log: opened, its parts, and as it ended.
const UNLOGGED: &str = "
    WITH old AS (
        SELECT * FROM message WHERE session_id = ?1 AND time_created < ?2
    )
    SELECT record FROM (
        SELECT 0 AS time, '' AS message, 0 AS step, '' AS part,
            json_object('info', json_object(
                'time', json_object('created', time_created), 'directory', directory, 'parentID', parent_id
            )) AS record
        FROM session WHERE id = ?1
        UNION ALL
        SELECT time_created, id, 1, '',
            json_object('info', json_set(json_remove(data, '$.time.completed', '$.error'), '$.id', id))
        FROM old
        UNION ALL
        SELECT old.time_created, old.id, 2, part.id,
            json_object('part', json_set(part.data, '$.id', part.id, '$.messageID', old.id))
        FROM old JOIN part ON part.message_id = old.id
        UNION ALL
        SELECT time_created, id, 3, '', json_object('info', json_set(data, '$.id', id)) FROM old
        UNION ALL
        SELECT ?2, '', 4, '', json_object('info', json_object('title', title))
        FROM session WHERE id = ?1 AND ?3
    )
    ORDER BY time, message, step, part LIMIT -1 OFFSET ?4";

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_timeout(Duration::from_secs(5))?;
    Ok(connection)
}

pub fn conversations(path: &Path, prefix: &str) -> rusqlite::Result<Vec<String>> {
    let connection = open(path)?;
    let mut query =
        connection.prepare("SELECT id FROM session WHERE id >= ?1 AND id < ?1 || char(1114111)")?;
    query.query_map([prefix], |row| row.get(0))?.collect()
}

pub fn survey(path: &Path) -> rusqlite::Result<Vec<Stored>> {
    let connection = open(path)?;
    let progress = match connection.table_exists(None, "event")? {
        true => "coalesce((SELECT max(seq) FROM event WHERE aggregate_id = session.id), 0)",
        false => {
            "(SELECT coalesce(sum(time_updated), 0) FROM message WHERE session_id = session.id)"
        }
    };
    let stored = |row: &rusqlite::Row<'_>| {
        let (id, updated, progress) = <(String, i64, i64)>::try_from(row)?;
        Ok(Stored {
            binding: Binding::new(id, path),
            role: Role::Main,
            stamp: stamp(&[updated, progress].map(i64::cast_unsigned)),
            bytes: ROW,
            born: SystemTime::UNIX_EPOCH,
        })
    };
    connection
        .prepare(&format!("SELECT id, time_updated, {progress} FROM session"))?
        .query_map([], stored)?
        .collect()
}

/// The conversation that a person last had, if this is such a database.
pub fn latest(path: &Path) -> Option<String> {
    let mut magic = [0; 16];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).ok()?;
    let connection = open(path).ok().filter(|_| magic == *b"SQLite format 3\0")?;
    let query = "SELECT id FROM session WHERE parent_id IS NULL ORDER BY time_updated DESC LIMIT 1";
    connection.query_row(query, [], |row| row.get(0)).optional().ok().map(Option::unwrap_or_default)
}

pub struct Database {
    binding: Binding,
    /// With the file's identity when it was opened.
    connection: Option<(u64, Connection)>,
    log: Log,
}

#[derive(Default)]
struct Log {
    /// The number of the last event, plus one.
    length: u64,
    /// Messages from before this time are not in it. `None` if it has the whole conversation.
    starts_at: Option<i64>,
    /// How many records those make.
    unlogged: u64,
}

impl Database {
    pub fn new(binding: &Binding) -> Self {
        Self { binding: binding.clone(), connection: None, log: Log::default() }
    }

    fn write_ahead_log(&self) -> PathBuf {
        let mut path = self.binding.path.clone().into_os_string();
        path.push("-wal");
        path.into()
    }

    fn measure(&self, connection: &Connection) -> rusqlite::Result<Log> {
        let id = &self.binding.id;
        let mut log = Log { starts_at: Some(i64::MAX), ..Log::default() };
        if connection.table_exists(None, "event")? {
            let query = "
                SELECT (SELECT max(seq) + 1 FROM event WHERE aggregate_id = ?1), type LIKE 'session.created%',
                    (SELECT min(data ->> '$.info.time.created') FROM (
                        SELECT data FROM event WHERE aggregate_id = ?1 AND type = 'message.updated.1' ORDER BY seq LIMIT 1))
                FROM event WHERE aggregate_id = ?1 ORDER BY seq LIMIT 1";
            let row = connection
                .prepare_cached(query)?
                .query_row([id], |row| <(i64, bool, Option<i64>)>::try_from(row));
            if let Some((length, is_whole, first)) = row.optional()? {
                (log.length, log.starts_at) =
                    (length.cast_unsigned(), (!is_whole).then_some(first.unwrap_or(i64::MAX)));
            }
        }
        if let Some(start) = log.starts_at {
            let query = format!("SELECT count(*) FROM ({UNLOGGED})");
            let count: i64 = connection
                .prepare_cached(&query)?
                .query_row(params![id, start, log.length == 0, 0], |row| row.get(0))?;
            log.unlogged = count.cast_unsigned();
        }
        Ok(log)
    }

    fn rows(
        &self,
        from: u64,
        visit: &mut dyn FnMut(Record<'_>) -> ControlFlow<()>,
    ) -> rusqlite::Result<ControlFlow<()>> {
        let Some((_, connection)) = &self.connection else { return Ok(ControlFlow::Continue(())) };
        let (id, Log { length, starts_at, unlogged }, done) =
            (&self.binding.id, &self.log, from / ROW);
        let mut visit = |number: u64, row: &rusqlite::Row<'_>| -> rusqlite::Result<_> {
            let bytes = row.get_ref(0)?.as_bytes().unwrap_or_default();
            Ok(visit(Record { end: (number + 1) * ROW, bytes, is_inherited: false }))
        };
        if done < *unlogged {
            let mut query = connection.prepare_cached(UNLOGGED)?;
            let mut rows = query.query(params![id, starts_at, *length == 0, done.cast_signed()])?;
            for number in done..*unlogged {
                if rows
                    .next()?
                    .map(|row| visit(number, row))
                    .transpose()?
                    .is_some_and(|flow| flow.is_break())
                {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        if *length > 0 {
            let mut query = connection.prepare_cached(
                "SELECT data, seq FROM event WHERE aggregate_id = ?1 AND seq >= ?2 ORDER BY seq",
            )?;
            let mut rows =
                query.query(params![id, done.saturating_sub(*unlogged).cast_signed()])?;
            while let Some(row) = rows.next()? {
                if visit(unlogged + row.get::<_, i64>(1)?.cast_unsigned(), row)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Source for Database {
    fn files(&self) -> Vec<PathBuf> {
        vec![self.binding.path.clone(), self.write_ahead_log()]
    }

    fn is_private(&self) -> bool {
        true
    }

    fn look(&mut self) -> io::Result<Version> {
        let Ok(identity) = self.binding.path.metadata().map(|file| file.ino()) else {
            self.connection = None;
            return Ok(Version::default());
        };
        let kept =
            self.connection.take().filter(|(opened, _)| *opened == identity).map(|(_, kept)| kept);
        let connection =
            kept.map_or_else(|| open(&self.binding.path), Ok).map_err(io::Error::other)?;
        self.log = self.measure(&connection).map_err(io::Error::other)?;
        self.connection = Some((identity, connection));
        Ok(Version {
            identity: (identity, self.log.unlogged),
            length: self.log.length,
            modified: (0, 0),
        })
    }

    fn unsettled_for(&self) -> Option<Duration> {
        let written = crate::modified(&self.write_ahead_log())?;
        let age = SystemTime::now().duration_since(written).ok()?;
        // Twice as long each time: most commits show within a few milliseconds.
        (age < COMMIT).then_some(age.max(Duration::from_millis(2)))
    }

    /// A log is never rewritten.
    fn fingerprint(&self, _: u64) -> io::Result<u64> {
        Ok(0)
    }

    fn scan(
        &self,
        from: u64,
        visit: &mut dyn FnMut(Record<'_>) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        self.rows(from, visit).map_err(io::Error::other)
    }
}
