//! Lists the conversations in an agent's folder, without reading them.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cotter_os::Lookout;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::Binding;

#[derive(Default)]
pub struct Survey {
    pub found: Vec<Stored>,
    /// What could not be looked at, and why.
    pub obstacles: Vec<(PathBuf, String)>,
    pub watch: Watch,
}

/// Tells when a survey need not be made again.
#[derive(Default)]
pub struct Watch {
    lookout: Option<Lookout>,
    /// Each folder that it started from, and which one that was.
    starts: Vec<(PathBuf, Option<u64>)>,
    /// Something was found that can change with no event in those folders.
    is_blind: bool,
}

fn identity(folder: &Path) -> Option<u64> {
    Some(folder.metadata().ok()?.ino())
}

impl Watch {
    pub fn is_quiet(&self) -> bool {
        !self.lookout.as_ref().is_some_and(Lookout::has_seen_change)
            && !self.is_blind
            && self.starts.iter().all(|(folder, was)| identity(folder) == *was)
    }

    pub fn go_blind(&mut self) {
        self.is_blind = true;
    }

    fn add(&mut self, folder: &Path) {
        if !self.is_blind {
            self.lookout = self.lookout.take().or_else(Lookout::new);
            self.is_blind =
                self.lookout.as_ref().and_then(|lookout| lookout.watch(folder)).is_none();
        }
    }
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
    /// Closing a lookout is slow, so the last survey's is used again.
    pub fn after(Watch { lookout, .. }: Watch) -> Self {
        Self { watch: Watch { lookout, ..Watch::default() }, ..Self::default() }
    }

    /// Adds the files below a folder to which `identify` gives an id. It gets their paths from there.
    pub(crate) fn add_files(
        &mut self,
        folder: &Path,
        depth: usize,
        identify: impl Fn(&Path) -> Option<(String, Role)>,
    ) {
        self.watch.starts.push((folder.to_owned(), identity(folder)));
        for entry in WalkDir::new(folder).max_depth(depth).follow_links(true) {
            let stored = entry.and_then(|entry| {
                // Before it is listed, so that nothing falls in between.
                if entry.file_type().is_dir() {
                    self.watch.add(entry.path());
                }
                let below =
                    entry.path().strip_prefix(folder).ok().filter(|_| entry.file_type().is_file());
                let Some((id, role)) = below.and_then(&identify) else { return Ok(None) };
                let file = entry.metadata()?;
                self.watch.is_blind |= entry.path_is_symlink() || file.nlink() > 1;
                Ok(Some(Stored::file(Binding::new(id, entry.into_path()), role, &file)))
            });
            match stored {
                Ok(stored) => self.found.extend(stored),
                Err(error) => {
                    self.watch.is_blind |= error.depth() > 0;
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
