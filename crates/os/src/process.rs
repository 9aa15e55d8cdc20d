//! Process trees, and starting processes that outlive their caller.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use rustix::fs::Mode;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};

use crate::platform;
pub use crate::platform::{
    adopt_orphans, arguments, children, command_lines, facts, isolate, surroundings,
    working_folder, written_files,
};

/// The first arguments of cotter's own long-lived processes. Each heads a tree of its own.
pub const HOLDER_NAME: &str = "cotter-hold";
pub const DAEMON_NAME: &str = "cotter-daemon";

pub struct Facts {
    pub parent: u32,
    /// The leader of the job that has its terminal.
    pub foreground: Option<u32>,
    pub started: SystemTime,
}

/// What a process was started with, and where it is now.
pub struct Surroundings {
    pub variables: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
}

impl Surroundings {
    pub(crate) fn new(assignments: &[OsString], cwd: PathBuf) -> Self {
        let split = |word: &OsString| {
            word.to_str()?.split_once('=').map(|(name, value)| (name.into(), value.into()))
        };
        Self { variables: assignments.iter().filter_map(split).collect(), cwd }
    }
}

pub fn parent() -> Option<u32> {
    Some(rustix::process::getppid()?.as_raw_pid().cast_unsigned())
}

/// The first process on the terminal that `pid` belongs to.
pub fn session_leader(pid: u32) -> Option<u32> {
    let leader = rustix::process::getsid(Some(Pid::from_raw(pid.cast_signed())?)).ok()?;
    Some(leader.as_raw_pid().cast_unsigned())
}

fn heads_a_tree(pid: u32) -> bool {
    arguments(pid).first().is_some_and(|name| name == HOLDER_NAME || name == DAEMON_NAME)
}

/// A process and those above it, short of any holder or daemon.
pub fn lineage(pid: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(pid), |&pid| {
        Some(facts(pid)?.parent).filter(|&parent| parent > 1 && !heads_a_tree(parent))
    })
}

/// A process and those just below it, parents first.
pub fn family(pid: u32) -> impl Iterator<Item = u32> {
    /// Enough for a script that runs npx, which runs a shell, which runs npm's script for an agent.
    const DEPTH: usize = 5;
    /// A job with more processes than this is a build.
    const BREADTH: usize = 32;
    let below =
        |pids: &Vec<u32>| Some(pids.iter().copied().flat_map(children).take(BREADTH).collect());
    std::iter::successors(Some(vec![pid]), below).take(DEPTH).flatten()
}

/// Every process below `root`, parents first, less any holder or daemon and what is below it.
pub fn descendants(root: u32) -> Vec<u32> {
    let mut found = vec![root];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(children(parent).into_iter().filter(|&pid| !heads_a_tree(pid)));
        next += 1;
    }
    found.split_off(1)
}

/// Sends a signal to exactly one process.
pub fn signal(pid: u32, signal: i32) -> io::Result<()> {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
    // SAFETY: `kill` takes no pointer, and a positive pid names no group.
    match unsafe { libc::kill(pid.as_raw_pid(), signal) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Signals the leader of a process group, such as [`detach`] makes, and all others in it.
pub fn signal_group(leader: u32, signal: i32) {
    let leader = Pid::from_raw(leader.cast_signed()).filter(|leader| !leader.is_init());
    let both = leader.zip(rustix::process::Signal::from_named_raw(signal));
    both.map(|(leader, signal)| rustix::process::kill_process_group(leader, signal));
}

pub fn kill_group(leader: u32) {
    signal_group(leader, libc::SIGKILL);
}

/// Makes a command the leader of a new session, so that no terminal's hang-up or Ctrl-C reaches it.
pub fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

/// Closes all but the standard streams: a caller's pipe, kept open, would hang whoever reads it.
///
/// Call it first thing in `main`, before anything owns a descriptor.
pub fn close_inherited() {
    let listing = fs::read_dir(platform::OPEN_DESCRIPTORS).into_iter().flatten().flatten();
    let open: Vec<i32> =
        listing.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing owns these yet. The listing's own is already closed, and only fails.
        unsafe { libc::close(descriptor) };
    }
}

/// Points standard input and output at /dev/null, after what was handed over in them has been taken.
pub fn release_standard_streams() -> io::Result<()> {
    let null = fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    Ok(rustix::stdio::dup2_stdout(&null)?)
}

pub fn open_file_limit() -> Option<u64> {
    getrlimit(Resource::Nofile).current
}

/// Sets the soft limit of open files, as far as the hard limit allows.
pub fn set_open_file_limit(wanted: u64) -> io::Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = Some(wanted.min(maximum.unwrap_or(u64::MAX)));
    Ok(setrlimit(Resource::Nofile, Rlimit { current, maximum })?)
}

pub fn umask() -> u32 {
    // The mask can only be read by setting it.
    let mask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    rustix::process::umask(mask);
    mask.bits() as _
}
