use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::process::{Entry, Facts, Surroundings};

pub const OPEN_DESCRIPTORS: &str = "/dev/fd";
pub const LAST_SIGNAL: i32 = 31;
pub const MAX_SOCKET_PATH: usize = 103;

fn output_of(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

pub fn process_table() -> Vec<Entry> {
    let entry = |line: &str| {
        let mut fields = line.split_whitespace();
        Some(Entry { pid: fields.next()?.parse().ok()?, parent: fields.next()?.parse().ok()? })
    };
    let table = output_of("/bin/ps", &["-axo", "pid=,ppid=,comm="]);
    // `ps` lists itself, as a child of ours that never seems to end.
    table.lines().filter(|line| !line.ends_with(" /bin/ps")).filter_map(entry).collect()
}

pub fn command_lines() -> Vec<(u32, Vec<OsString>)> {
    let entry = |line: &str| {
        let mut words = line.split_whitespace();
        Some((words.next()?.parse().ok()?, words.map(Into::into).collect()))
    };
    output_of("/bin/ps", &["-xww", "-o", "pid=,args="]).lines().filter_map(entry).collect()
}

pub fn children(pid: u32) -> Vec<u32> {
    let listed = output_of("/usr/bin/pgrep", &["-P", &pid.to_string()]);
    listed.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

pub fn facts(pid: u32) -> Option<Facts> {
    let line = output_of("/bin/ps", &["-o", "ppid=,tpgid=,etime=", "-p", &pid.to_string()]);
    let [parent, foreground, age] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let parts = age.rsplit([':', '-']).zip([1, 60, 3600, 86_400]);
    let seconds =
        parts.map(|(part, unit)| Some(part.parse::<u64>().ok()? * unit)).sum::<Option<u64>>()?;
    Some(Facts {
        parent: parent.parse().ok()?,
        foreground: foreground.parse().ok().filter(|&leader| leader > 0),
        started: SystemTime::now() - Duration::from_secs(seconds + 1),
    })
}

pub fn arguments(pid: u32) -> Vec<OsString> {
    let arguments = output_of("/bin/ps", &["-o", "args=", "-p", &pid.to_string()]);
    arguments.split_whitespace().map(Into::into).collect()
}

/// `ps` runs variables and their values together, so they cannot be told apart.
pub fn surroundings(_: u32) -> Option<Surroundings> {
    None
}

pub fn working_folder(pid: u32) -> Option<PathBuf> {
    let listing = output_of("/usr/sbin/lsof", &["-a", "-d", "cwd", "-Fn", "-p", &pid.to_string()]);
    listing.lines().find_map(|line| line.strip_prefix('n')).map(PathBuf::from)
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
