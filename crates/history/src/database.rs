//! Opening a SQLite file of cotter's, and telling damage from other failures.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rusqlite::{Connection, ErrorCode};
use rusqlite_migration::{M, MigrationDefinitionError, Migrations};

use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Unknown,
    Damaged,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, Unknown};
        // The statements are right, so the tables or their values are not what they were.
        match error.sqlite_error_code() {
            None | Some(ConstraintViolation | DatabaseCorrupt | NotADatabase | Unknown) => {
                Self::Damaged(error.to_string())
            }
            Some(_) => Self::Store(error.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Store(error.to_string())
    }
}

pub struct Database {
    pub connection: Connection,
    path: PathBuf,
    identity: u64,
}

impl Database {
    /// `steps` are the schema's migrations, which are only ever added to.
    pub fn open(path: PathBuf, steps: &[M<'_>]) -> Result<Self> {
        // Closing any descriptor of the file drops SQLite's locks, so only a new one is opened here.
        let _ = cotter_os::file::private().create_new(true).open(&path);
        let identity = path.metadata()?.ino();
        let mut connection = Connection::open(&path)?;
        connection.execute_batch(
            "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 1000000",
        )?;
        match Migrations::from_slice(steps).to_latest(&mut connection) {
            Ok(()) => Ok(Self { connection, path, identity }),
            Err(rusqlite_migration::Error::RusqliteError { err, .. }) => Err(err.into()),
            Err(rusqlite_migration::Error::MigrationDefinition(
                MigrationDefinitionError::DatabaseTooFarAhead,
            )) => Err(Error::Newer(path)),
            Err(error) => Err(Error::Damaged(error.to_string())),
        }
    }

    /// Whether the file that is open is still the one of its name.
    pub fn is_current(&self) -> bool {
        self.path.metadata().is_ok_and(|file| file.ino() == self.identity)
    }

    /// Leaves no deleted row in a free page or in the log.
    pub fn compact(&self) -> Result<()> {
        let mut vacuum = self.connection.prepare("PRAGMA incremental_vacuum")?;
        let mut pages = vacuum.query([])?;
        while pages.next()?.is_some() {}
        Ok(self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}

/// Renames a database with its log, or with no new name removes them.
pub fn displace(path: &Path, to: Option<&Path>) -> io::Result<()> {
    ["-shm", "-wal", ""].into_iter().try_for_each(|ending| {
        let with_ending = |path: &Path| [path.as_os_str(), ending.as_ref()].join("".as_ref());
        match to.map_or_else(
            || fs::remove_file(with_ending(path)),
            |to| fs::rename(with_ending(path), with_ending(to)),
        ) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    })
}
