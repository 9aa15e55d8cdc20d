use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::time::{ClockId, clock_gettime};

use crate::process::{Facts, Surroundings};

pub const OPEN_DESCRIPTORS: &str = "/proc/self/fd";
pub const LAST_SIGNAL: i32 = 64;
pub const MAX_SOCKET_PATH: usize = 107;

pub fn facts(pid: u32) -> Option<Facts> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name comes first, and may itself hold spaces and brackets.
    let name_end = stat.iter().rposition(|&byte| byte == b')')?;
    let fields: Vec<_> = str::from_utf8(&stat[name_end + 1..]).ok()?.split_whitespace().collect();
    let ticks: u64 = fields.get(19)?.parse().ok()?;
    let started = Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
    let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
    Some(Facts {
        parent: fields[1].parse().ok()?,
        foreground: fields[5].parse().ok(),
        started: SystemTime::now() - uptime.saturating_sub(started),
    })
}

pub fn command_lines() -> Vec<(u32, Vec<OsString>)> {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
    pids.map(|pid| (pid, arguments(pid))).collect()
}

/// Each thread lists its own, so this costs the same however many processes the machine has.
pub fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let listed: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    listed.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

fn words_in(pid: u32, file: &str) -> Vec<OsString> {
    let block = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let words = block.split_inclusive(|&byte| byte == 0);
    words.map(|word| OsStr::from_bytes(word.strip_suffix(b"\0").unwrap_or(word)).into()).collect()
}

pub fn arguments(pid: u32) -> Vec<OsString> {
    let mut words = words_in(pid, "cmdline");
    // A program that has set its title has blanked the rest.
    if words.iter().skip(1).all(|word| word.is_empty()) {
        words.truncate(1);
    }
    words
}

pub fn surroundings(pid: u32) -> Option<Surroundings> {
    Some(Surroundings::new(&words_in(pid, "environ"), working_folder(pid)?))
}

pub fn working_folder(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

fn cgroup_of(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap_or_default()
}

/// Whether the user's own systemd stays after the last logout.
fn lingers() -> bool {
    std::env::var_os("USER")
        .is_some_and(|user| Path::new("/var/lib/systemd/linger").join(user).exists())
}

fn is_under_user_manager() -> bool {
    cgroup_of(std::process::id()).contains("/user@")
}

/// Moves a process into a systemd scope of its own, since systemd and its OOM killer end cgroups whole.
///
/// Without lingering, one that is in a login's own scope stays there: that outlasts the user's systemd.
pub fn isolate(pid: u32, name: &str) {
    const START: &str = "--user --timeout=2 call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv))";
    if !is_under_user_manager() && !lingers() {
        return;
    }
    let scope = format!("{name}-{pid}.scope");
    let start = |count: u8, more: &str| {
        let properties =
            format!("fail {count} PIDs au 1 {pid} CollectMode s inactive-or-failed {more} 0");
        let mut call = Command::new("busctl");
        call.args(START.split(' ')).arg(&scope).args(properties.split_whitespace());
        call.output().is_ok_and(|output| output.status.success())
    };
    // Or one build that runs out of memory ends the whole scope. Before 253, systemd knows neither.
    let has_started = start(3, "OOMPolicy s continue") || start(2, "");
    // It is moved a moment after the answer, and a child that it started before would stay behind.
    let mut tries = if has_started { 0..500 } else { 0..0 };
    while tries.next().is_some() && !cgroup_of(pid).contains(&scope) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Takes a URL. With no desktop there is none: a text browser would use up a login link.
pub fn browser() -> Option<Command> {
    ["DISPLAY", "WAYLAND_DISPLAY"]
        .into_iter()
        .find_map(std::env::var_os)
        .map(|_| Command::new("xdg-open"))
}

pub fn desktop_notification(title: &str, text: &str) -> Command {
    let mut command = Command::new("notify-send");
    // It reads backslashes as escapes, and the desktop reads the rest as markup.
    let text =
        text.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    command.args(["--app-name=cotter", "--", title, &text]);
    command
}

/// Why sessions may not outlast a logout here, and what to do about it.
pub fn logout_risk() -> Option<(&'static str, &'static str)> {
    let drop_ins = fs::read_dir("/etc/systemd/logind.conf.d").into_iter().flatten().flatten();
    let mut files: Vec<_> = drop_ins.map(|file| file.path()).collect();
    files.sort();
    files.insert(0, "/etc/systemd/logind.conf".into());
    let settings: String = files
        .iter()
        .filter_map(|file| fs::read_to_string(file).ok())
        .map(|text| text + "\n")
        .collect();
    let value =
        settings.lines().rev().find_map(|line| line.trim().strip_prefix("KillUserProcesses="));
    let is_killed = value.is_some_and(|value| ["yes", "true", "on", "1"].contains(&value));
    ((is_killed || is_under_user_manager()) && !lingers()).then_some((
        "systemd puts sessions to sleep when you log out",
        "run `loginctl enable-linger`",
    ))
}

/// Those that it has open for writing.
pub fn written_files(pid: u32) -> Vec<PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    // The link's own mode tells how it was opened.
    let written =
        descriptors.filter(|link| link.metadata().is_ok_and(|link| !link.permissions().readonly()));
    written.filter_map(|link| fs::read_link(link.path()).ok()).collect()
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

/// Each heap keeps some memory for good, and with only one, threads that parse wait on its lock.
pub fn use_few_heaps() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets a number in the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 4);
    }
}

/// Lowers this thread's priority, by up to 19 steps.
pub fn give_way(steps: i32) {
    // On Linux a priority is a thread's own.
    let _ = rustix::process::nice(steps);
}

/// Lets a writer get further ahead, so that the two take fewer turns.
pub fn widen_pipe(pipe: &io::PipeReader) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
}

/// Says whether anything in some folders has changed. It wakes nobody: events wait to be asked for.
pub struct Lookout {
    events: OwnedFd,
    /// The user's watches are shared with their editor, and with the live conversations.
    most: i32,
}

impl Lookout {
    pub fn new() -> Option<Self> {
        let allowed: i32 = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")
            .ok()?
            .trim()
            .parse()
            .ok()?;
        Some(Self {
            events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            most: allowed / 8,
        })
    }

    /// `None` if changes there could be missed, as those from another machine are.
    pub fn watch(&self, folder: &Path) -> Option<()> {
        // ext4, XFS, Btrfs, tmpfs, ZFS, F2FS and bcachefs.
        const LOCAL: [u32; 7] =
            [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e];
        let changes = WatchFlags::MODIFY
            | WatchFlags::ATTRIB
            | WatchFlags::CREATE
            | WatchFlags::DELETE
            | WatchFlags::MOVE;
        let is_local = LOCAL.contains(&(rustix::fs::statfs(folder).ok()?.f_type as u32));
        (is_local && inotify::add_watch(&self.events, folder, changes).ok()? < self.most)
            .then_some(())
    }

    /// Since the last call. A write has queued its event by the time that it returns.
    pub fn has_seen_change(&self) -> bool {
        let mut events = [0; 16 << 10];
        std::iter::from_fn(|| rustix::io::read(&self.events, &mut events).ok()).count() > 0
    }
}
