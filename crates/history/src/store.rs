//! `state.db`: what cannot be rebuilt, since transcripts get deleted and names are in none.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use cotter_agents::transcript::Bookmark;
use cotter_conversation::Sighting;
use foldhash::HashMap;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use rusqlite_migration::M;
use xxhash_rust::xxh3::xxh3_64;

use crate::database::{self, Database, Health};
use crate::source::{Source, SourceKey};
use crate::{Error, Result};

const FILE: &str = "state.db";
const BACKUP: &str = "state.backup.db";
const BACKUP_AGE: Duration = Duration::from_secs(3600);

/// Pages.
const LONG_LOG: i64 = 256;

const SCHEMA: [M<'_>; 1] = [M::up(
    "CREATE TABLE source (
        key INTEGER PRIMARY KEY, agent TEXT NOT NULL, root BLOB NOT NULL, path BLOB NOT NULL, facts TEXT NOT NULL
    ) STRICT;
    CREATE TABLE reading (
        key INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, requests BLOB NOT NULL, bookmark TEXT
    ) STRICT;
    CREATE TABLE name (id TEXT PRIMARY KEY, name TEXT NOT NULL) STRICT;",
)];

/// By the ids of their conversations.
pub type Names = HashMap<String, String>;

pub struct Store {
    database: Database,
    folder: PathBuf,
}

/// A source's requests, as they are stored.
pub struct Packed {
    checksum: i64,
    bytes: Vec<u8>,
}

fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(cause.to_string())
}

impl Packed {
    pub fn of(requests: &[Sighting]) -> Self {
        let bytes = postcard::to_stdvec(requests).unwrap_or_default();
        Self { checksum: xxh3_64(&bytes).cast_signed(), bytes }
    }

    pub fn unpack(&self) -> Result<Vec<Sighting>> {
        if xxh3_64(&self.bytes).cast_signed() != self.checksum {
            return Err(damaged("a checksum does not match"));
        }
        postcard::from_bytes(&self.bytes).map_err(damaged)
    }
}

fn written_at(file: &Path) -> Option<Timestamp> {
    file.metadata().and_then(|file| file.modified()).ok()?.try_into().ok()
}

/// Sets a damaged file aside and puts the backup in its place. Returns what the user should know.
fn restore(folder: &Path) -> Result<String> {
    let (file, backup) = (folder.join(FILE), folder.join(BACKUP));
    let aside = |name: &str| {
        folder.join(format!("{name}.damaged-{}.db", Timestamp::now().as_millisecond()))
    };
    let fate = match Some(aside("state")).filter(|_| file.exists()) {
        Some(kept) => database::displace(&file, Some(&kept))
            .map(|()| format!("was damaged, and is kept as {}", kept.display())),
        None => database::displace(&file, None).map(|()| "was missing".to_owned()),
    }?;
    let mut outcome =
        "There is no sound backup, so names, and the usage of deleted transcripts, are missing"
            .to_owned();
    if let Some(time) = written_at(&backup) {
        fs::copy(&backup, &file)?;
        match Store::checked(folder).and_then(|store| {
            store
                .sources()?
                .iter()
                .try_for_each(|source| store.requests(source.key)?.unpack().map(drop))
        }) {
            Err(Error::Damaged(_)) => {
                database::displace(&file, None)?;
                fs::rename(&backup, aside("state.backup"))?;
            }
            sound => {
                sound?;
                outcome = format!(
                    "The backup of {time:.0} is restored; later usage whose transcripts have been deleted may be missing"
                );
            }
        }
    }
    Ok(format!("{} {fate}. {outcome}", file.display()))
}

/// One of its own, so that no question waits for its work.
fn connect(folder: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(folder.join(FILE), rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE)?)
}

fn back_up(folder: &Path) -> Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let (_turn, draft) = (ONE_AT_A_TIME.lock(), folder.join(format!("{BACKUP}~")));
    cotter_os::file::private().truncate(true).open(&draft)?;
    connect(folder)?.execute("VACUUM INTO CAST(? AS TEXT)", [draft.as_os_str().as_bytes()])?;
    File::open(&draft)?.sync_all()?;
    Ok(fs::rename(draft, folder.join(BACKUP))?)
}

/// Syncs what has been stored, and backs it up unless that was done lately.
pub fn settle(folder: &Path) -> Result<()> {
    let connection = connect(folder)?;
    let logged: i64 =
        connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get(1))?;
    // This one holds up writers, but has nothing left to write.
    if logged > LONG_LOG {
        connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
    }
    let is_recent =
        written_at(&folder.join(BACKUP)).is_some_and(|time| Timestamp::now() < time + BACKUP_AGE);
    if is_recent { Ok(()) } else { back_up(folder) }
}

impl Store {
    /// With a note, if it had to be restored.
    pub fn open(folder: &Path, health: Health) -> Result<(Self, Option<String>)> {
        let is_lost = folder.join(BACKUP).exists()
            && !folder.join(FILE).metadata().is_ok_and(|file| file.len() > 0);
        let note = (health == Health::Damaged || is_lost).then(|| restore(folder)).transpose()?;
        Ok((Self::checked(folder)?, note))
    }

    fn checked(folder: &Path) -> Result<Self> {
        let database = Database::open(folder.join(FILE), &SCHEMA)?;
        // The log is written back after the answer, since that waits for the disk.
        database
            .connection
            .execute_batch("PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -1000")?;
        match database
            .connection
            .query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?
        {
            verdict if verdict == "ok" => Ok(Self { database, folder: folder.to_owned() }),
            verdict => Err(damaged(verdict)),
        }
    }

    pub fn is_current(&self) -> bool {
        self.database.is_current()
    }

    /// Those of an agent that only a later cotter knows stay in the file.
    pub fn sources(&self) -> Result<Vec<Source>> {
        let mut query =
            self.database.connection.prepare("SELECT key, agent, root, path, facts FROM source")?;
        let rows = query.query_and_then([], |row| {
            let (key, agent, root, path, facts) =
                <(i64, String, Vec<u8>, Vec<u8>, String)>::try_from(row)?;
            let [root, path] = [root, path].map(|bytes| PathBuf::from(OsStr::from_bytes(&bytes)));
            let facts = serde_json::from_str(&facts).map_err(damaged)?;
            Ok(cotter_agents::named(&agent)
                .map(|agent| Source::new(SourceKey(key), agent, root.into(), path, facts)))
        })?;
        rows.filter_map(Result::transpose).collect()
    }

    pub fn requests(&self, SourceKey(key): SourceKey) -> Result<Packed> {
        let mut query = self
            .database
            .connection
            .prepare_cached("SELECT checksum, requests FROM reading WHERE key = ?")?;
        Ok(query
            .query_row([key], |row| Ok(Packed { checksum: row.get(0)?, bytes: row.get(1)? }))?)
    }

    /// One that another version wrote is none.
    pub fn bookmark(&self, SourceKey(key): SourceKey) -> Result<Option<Bookmark>> {
        let mut query = self
            .database
            .connection
            .prepare_cached("SELECT bookmark FROM reading WHERE key = ?")?;
        let text: Option<Option<String>> = query.query_row([key], |row| row.get(0)).optional()?;
        Ok(text.flatten().and_then(|text| serde_json::from_str(&text).ok()))
    }

    /// It counts from the next [`Self::commit`].
    pub fn put(&self, source: &Source, requests: &Packed, bookmark: Option<&str>) -> Result<()> {
        let (connection, key) = (&self.database.connection, source.key.0);
        if connection.is_autocommit() {
            connection.execute_batch("BEGIN")?;
        }
        let [root, path] =
            [&*source.root, &source.binding.path].map(|path| path.as_os_str().as_bytes());
        let facts = serde_json::to_string(&source.facts).map_err(std::io::Error::from)?;
        connection
            .prepare_cached("REPLACE INTO source VALUES (?, ?, ?, ?, ?)")?
            .execute(params![key, source.agent.name(), root, path, facts])?;
        connection.prepare_cached("REPLACE INTO reading VALUES (?, ?, ?, ?)")?.execute(params![
            key,
            requests.checksum,
            requests.bytes,
            bookmark
        ])?;
        Ok(())
    }

    pub fn commit(&self) -> Result<()> {
        let connection = &self.database.connection;
        Ok(if connection.is_autocommit() { Ok(()) } else { connection.execute_batch("COMMIT") }?)
    }

    pub fn names(&self) -> Result<Names> {
        let mut query = self.database.connection.prepare("SELECT id, name FROM name")?;
        let names = query.query_map([], |row| row.try_into())?;
        Ok(names.collect::<rusqlite::Result<_>>()?)
    }

    pub fn name(&self, id: &str, name: &str) -> Result<()> {
        self.database.connection.execute("REPLACE INTO name VALUES (?, ?)", [id, name])?;
        self.secure()
    }

    /// Returns once all is on the disk and in the backup, and nothing deleted is in either.
    pub fn secure(&self) -> Result<()> {
        self.database.compact()?;
        back_up(&self.folder)
    }
}
