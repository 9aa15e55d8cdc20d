//! Private files, atomic replacement, and locks that prove life.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, fcntl_getlk};

/// Options that create a file which only its owner can read.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

pub fn are_too_many_open(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

pub fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

/// Replaces a file, so that a reader sees all of the old one or all of the new one.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    swap_in(path, |draft| private().truncate(true).open(draft)?.write_all(contents))
}

/// The same, but it keeps the old one's mode, and a power cut also leaves one of the two.
pub fn replace_durably(path: &Path, contents: &[u8]) -> io::Result<()> {
    swap_in(path, |draft| {
        let mut file = private().truncate(true).open(draft)?;
        if let Ok(old) = fs::metadata(path) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(contents).and_then(|()| file.sync_data())
    })?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

pub fn replace_symlink(link: &Path, target: &Path) -> io::Result<()> {
    swap_in(link, |draft| symlink(target, draft))
}

fn swap_in(path: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft: PathBuf = path.with_added_extension(format!("{}~", std::process::id()));
    create(&draft).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| {
        let _ = fs::remove_file(&draft);
    })
}

/// A lock that ends with its process, and that no child inherits.
///
/// The kernel names the owner, so no pid is ever stored and none can go stale.
pub struct LifeLock {
    _file: File,
}

impl LifeLock {
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = private().open(path)?;
        fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive)?;
        Ok(Self { _file: file })
    }

    /// The living owner's pid, which is 0 if it is in another pid namespace, or no descriptor is left to ask with.
    ///
    /// The owner must not ask: closing any descriptor of the file would release its lock.
    pub fn owner(path: &Path) -> Option<u32> {
        let file = match File::open(path) {
            Ok(file) => file,
            Err(error) => return are_too_many_open(&error).then_some(0),
        };
        let held = fcntl_getlk(file, &Flock::from(FlockType::WriteLock)).ok()??;
        Some(held.pid.map_or(0, |pid| pid.as_raw_pid().cast_unsigned()))
    }
}

/// With too little room for a session's checkpoint.
pub fn is_nearly_full(folder: &Path) -> bool {
    const ROOM: u64 = 4 << 20;
    rustix::fs::statvfs(folder)
        .is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < ROOM)
}
