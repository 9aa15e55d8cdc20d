use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use crate::process::Entry;

pub const OPEN_DESCRIPTORS: &str = "/proc/self/fd";
pub const LAST_SIGNAL: i32 = 64;
pub const MAX_SOCKET_PATH: usize = 107;

pub fn process_table() -> Vec<Entry> {
    let entry = |folder: fs::DirEntry| {
        let pid = folder.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(folder.path().join("stat")).ok()?;
        // The name comes first, and may itself hold spaces and brackets.
        let name_end = stat.iter().rposition(|&byte| byte == b')')?;
        let mut fields = str::from_utf8(&stat[name_end + 1..]).ok()?.split_whitespace();
        let parent = fields.nth(1)?.parse().ok()?;
        Some(Entry { pid, parent })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(entry).collect()
}

/// Those that its main thread started. It takes no look at every process, as the table does.
pub fn children(pid: u32) -> Vec<u32> {
    let listed = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    listed.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

pub fn first_argument(pid: u32) -> Option<String> {
    let arguments = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    Some(String::from_utf8_lossy(arguments.split(|&byte| byte == 0).next()?).into_owned())
}

pub fn open_files(pid: u32) -> Vec<PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok()).collect()
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// Calls `action` with a short path to a socket whose own path is too long.
pub fn with_short_path<T>(
    path: &Path,
    action: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return action(path);
    };
    let folder = File::open(folder)?;
    action(&Path::new(OPEN_DESCRIPTORS).join(folder.as_raw_fd().to_string()).join(name))
}

/// Hands freed heap pages back to the system.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and touches only memory that is already free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Keeps further threads from getting heaps of their own, which are never handed back.
pub fn use_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets a number in the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
