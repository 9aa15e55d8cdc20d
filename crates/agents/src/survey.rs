//! Lists the conversations in an agent's folder, without reading them.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::Binding;

#[derive(Default)]
pub struct Survey {
    pub found: Vec<Stored>,
    /// What could not be looked at, and why.
    pub obstacles: Vec<(PathBuf, String)>,
}

pub struct Stored {
    /// Its id is empty where only the content tells it.
    pub binding: Binding,
    pub role: Role,
    /// Changes whenever the conversation does.
    pub stamp: u64,
    pub bytes: u64,
    pub born: SystemTime,
}

#[derive(Clone, Default, PartialEq)]
pub enum Role {
    #[default]
    Main,
    /// A copy that counts only where there is no other.
    Spare,
    WorkerOf(String),
}

pub(crate) fn stamp(parts: &[u64]) -> u64 {
    xxh3_64(&parts.iter().flat_map(|part| part.to_le_bytes()).collect::<Vec<_>>())
}

impl Stored {
    pub(crate) fn file(binding: Binding, role: Role, file: &Metadata) -> Self {
        let changed = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()]
            .map(i64::cast_unsigned);
        let times = [file.created(), file.modified()].into_iter().flatten();
        Self {
            binding,
            role,
            stamp: stamp(&changed) ^ stamp(&[file.ino(), file.len()]),
            bytes: file.len(),
            born: times.min().unwrap_or(SystemTime::UNIX_EPOCH),
        }
    }
}

impl Survey {
    /// Adds the files below a folder to which `identify` gives an id. It gets their paths from there.
    pub(crate) fn add_files(
        &mut self,
        folder: &Path,
        depth: usize,
        identify: impl Fn(&Path) -> Option<(String, Role)>,
    ) {
        for entry in WalkDir::new(folder).max_depth(depth).follow_links(true) {
            let stored = entry.and_then(|entry| {
                let below =
                    entry.path().strip_prefix(folder).ok().filter(|_| entry.file_type().is_file());
                let Some((id, role)) = below.and_then(&identify) else { return Ok(None) };
                let file = entry.metadata()?;
                Ok(Some(Stored::file(Binding::new(id, entry.into_path()), role, &file)))
            });
            match stored {
                Ok(stored) => self.found.extend(stored),
                Err(error) => {
                    let why = match error.io_error() {
                        Some(cause) if cause.kind() == ErrorKind::NotFound => continue,
                        Some(cause) => cause.to_string(),
                        None => "it links to a folder that it is in".to_owned(),
                    };
                    self.obstacles.push((error.path().unwrap_or(folder).to_owned(), why));
                }
            }
        }
    }
}

/// The name of a file of JSON lines, without its ending.
pub(crate) fn stem(path: &Path) -> Option<&str> {
    crate::file_name(path).strip_suffix(".jsonl")
}

/// The first part of a path that is `depth` folders down.
pub(crate) fn part(path: &Path, depth: usize) -> Option<&str> {
    path.iter().nth(depth)?.to_str()
}
