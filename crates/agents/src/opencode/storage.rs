//! A conversation from before the database: a JSON file for the session, each message and each part.

use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};

use super::database::ROW;
use crate::transcript::{Record, Source, Version};
use crate::{Binding, entries};

/// Bound to `storage/session/PROJECT/ID.json`.
pub struct Storage(pub Binding);

fn load(file: &Path) -> Option<Value> {
    serde_json::from_str(&crate::json::readable(&fs::read(file).ok()?))
        .ok()
        .filter(Value::is_object)
}

impl Storage {
    /// Ids, and so the names of files, sort by time.
    fn rows(&self, table: &str, owner: &str) -> impl Iterator<Item = Value> + use<> {
        let storage = self.0.path.ancestors().nth(3).filter(|_| !owner.contains('/'));
        let mut files: Vec<_> =
            storage.into_iter().flat_map(|all| entries(&all.join(table).join(owner))).collect();
        files.sort();
        files.into_iter().filter_map(|file| load(&file))
    }

    /// As the database's log would have it: opened, its parts, and as it ended.
    fn changes(&self, message: Value) -> impl Iterator<Item = Value> {
        let mut opened = message.clone();
        opened["error"] = Value::Null;
        opened["time"] = json!({"created": message["time"]["created"]});
        let parts = self
            .rows("part", message["id"].as_str().unwrap_or("/"))
            .map(|part| json!({"part": part}));
        [json!({"info": opened})].into_iter().chain(parts).chain([json!({"info": message})])
    }
}

impl Source for Storage {
    fn files(&self) -> Vec<PathBuf> {
        vec![self.0.path.clone()]
    }

    /// Rows change in place, so any change is a rewrite.
    fn look(&mut self) -> io::Result<Version> {
        let file = self.0.path.metadata()?;
        Ok(Version {
            identity: (file.ino(), 0),
            length: 0,
            modified: (file.mtime(), file.mtime_nsec()),
        })
    }

    fn fingerprint(&self, _: u64) -> io::Result<u64> {
        Ok(0)
    }

    fn scan(
        &self,
        from: u64,
        visit: &mut dyn FnMut(Record<'_>) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        let session = load(&self.0.path).map(|session| json!({"info": session}));
        let messages = self.rows("message", &self.0.id).flat_map(|message| self.changes(message));
        let mut records = (1..)
            .map(|row| row * ROW)
            .zip(session.into_iter().chain(messages))
            .filter(|(end, _)| *end > from);
        Ok(records.try_for_each(|(end, record)| {
            visit(Record { end, bytes: record.to_string().as_bytes(), is_inherited: false })
        }))
    }
}
