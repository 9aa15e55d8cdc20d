use std::ffi::OsString;
use std::io;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use sysinfo::UpdateKind::Always;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::process::{Facts, Surroundings};

pub const OPEN_DESCRIPTORS: &str = "/dev/fd";
pub const LAST_SIGNAL: i32 = 31;
pub const MAX_SOCKET_PATH: usize = 103;

fn output_of(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

fn look(which: ProcessesToUpdate<'_>, at: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, false, at);
    system
}

fn of_process<T>(
    pid: u32,
    at: ProcessRefreshKind,
    read: impl FnOnce(&Process) -> Option<T>,
) -> Option<T> {
    let pid = Pid::from_u32(pid);
    read(look(ProcessesToUpdate::Some(&[pid]), at).process(pid)?)
}

pub fn command_lines() -> Vec<(u32, Vec<OsString>)> {
    let all = look(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_cmd(Always));
    all.processes().iter().map(|(pid, process)| (pid.as_u32(), process.cmd().to_vec())).collect()
}

pub fn children(pid: u32) -> Vec<u32> {
    const BY_PARENT: u32 = 6;
    let mut pids = vec![0u32; 4096];
    let room = size_of_val(&pids[..]) as i32;
    // SAFETY: it writes at most `room` bytes, and returns how many.
    let filled = unsafe { libc::proc_listpids(BY_PARENT, pid, pids.as_mut_ptr().cast(), room) };
    pids.truncate(usize::try_from(filled).unwrap_or(0) / size_of::<u32>());
    pids.retain(|&child| child != 0);
    pids
}

pub fn facts(pid: u32) -> Option<Facts> {
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::uninit();
    let size = size_of_val(&info) as i32;
    // SAFETY: it writes at most `size` bytes, and they are read only if it has written them all.
    let info = unsafe {
        let place = info.as_mut_ptr().cast();
        let filled = libc::proc_pidinfo(pid.cast_signed(), libc::PROC_PIDTBSDINFO, 0, place, size);
        (filled == size).then(|| info.assume_init())?
    };
    let started =
        Duration::from_secs(info.pbi_start_tvsec) + Duration::from_micros(info.pbi_start_tvusec);
    Some(Facts {
        parent: info.pbi_ppid,
        foreground: Some(info.e_tpgid).filter(|&leader| leader.cast_signed() > 0),
        started: SystemTime::UNIX_EPOCH + started,
    })
}

pub fn arguments(pid: u32) -> Vec<OsString> {
    let at = ProcessRefreshKind::nothing().with_cmd(Always);
    of_process(pid, at, |process| Some(process.cmd().to_vec())).unwrap_or_default()
}

pub fn surroundings(pid: u32) -> Option<Surroundings> {
    of_process(
        pid,
        ProcessRefreshKind::nothing().with_environ(Always).with_cwd(Always),
        |process| Some(Surroundings::new(process.environ(), process.cwd()?.to_owned())),
    )
}

pub fn working_folder(pid: u32) -> Option<PathBuf> {
    let at = ProcessRefreshKind::nothing().with_cwd(Always);
    of_process(pid, at, |process| process.cwd().map(Path::to_owned))
}

/// There are no cgroups to leave.
pub fn isolate(_pid: u32, _name: &str) {}

/// Takes a URL. Over SSH it would open on a screen that nobody is at.
pub fn browser() -> Option<Command> {
    std::env::var_os("SSH_CONNECTION").is_none().then(|| Command::new("/usr/bin/open"))
}

pub fn desktop_notification(title: &str, text: &str) -> Command {
    let script =
        "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
    let mut command = Command::new("/usr/bin/osascript");
    command.args(["-e", script, "--", title, text]);
    command
}

/// Why sessions may not work as they do in a login, and what to do about it.
pub fn logout_risk() -> Option<(&'static str, &'static str)> {
    (output_of("/bin/launchctl", &["managername"]).trim() == "Background").then_some((
        "sessions started here have no keychain, so agents may not be logged in",
        "start them from a terminal on the desktop",
    ))
}

pub fn written_files(pid: u32) -> Vec<PathBuf> {
    let listing = output_of("/usr/sbin/lsof", &["-Fan", "-p", &pid.to_string()]);
    let pairs = listing
        .lines()
        .zip(listing.lines().skip(1))
        .filter(|(access, _)| ["aw", "au"].contains(access));
    pairs.filter_map(|(_, name)| name.strip_prefix('n')).map(PathBuf::from).collect()
}

/// macOS has no such thing: an orphan goes to launchd, and leaves its session's tree.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn with_short_path<T>(path: &Path, _: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    Err(io::Error::other(format!(
        "{} is longer than the {MAX_SOCKET_PATH} bytes of a socket's path; set COTTER_HOME to a shorter folder",
        path.display()
    )))
}

pub fn release_free_memory() {}

pub fn use_few_heaps() {}

/// Lowers this thread's priority.
pub fn give_way(_steps: i32) {
    // SAFETY: it takes no pointer, and changes only how this thread is scheduled.
    unsafe { libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_UTILITY, 0) };
}

/// Pipes grow by themselves here.
pub fn widen_pipe(_pipe: &io::PipeReader) {}

/// There is none: file events come late here, so their absence proves nothing.
pub enum Lookout {}

impl Lookout {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn watch(&self, _: &Path) -> Option<()> {
        match *self {}
    }

    pub fn has_seen_change(&self) -> bool {
        match *self {}
    }
}
