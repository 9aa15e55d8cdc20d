//! The daemon's socket, and starting the daemon behind it.
//!
//! Whoever gets the lock binds the socket, and hands both to the daemon. So of any number of racing
//! commands exactly one starts it, and none has to wait for it before connecting.

use std::fs::{File, TryLockError};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use cotter_os::{file, process};
use cotter_session::{Home, Result, cannot, environment, programs};

const FOLDER: &str = "daemon";

pub fn path(home: &Home) -> PathBuf {
    home.path().join(FOLDER).join("socket")
}

pub fn log_path(home: &Home) -> PathBuf {
    path(home).with_file_name("log")
}

pub fn connect(home: &Home) -> Option<UnixStream> {
    cotter_os::socket::connect(&path(home)).ok()
}

/// The right to be the daemon, for as long as `lock` is open.
pub struct Post {
    pub lock: File,
    pub listener: UnixListener,
}

/// `None` while a daemon has it.
pub fn try_lock(home: &Home) -> Result<Option<File>> {
    let path = home.private(FOLDER)?.join("lock");
    let lock = file::private().open(&path).map_err(cannot("open", &path))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(cannot("lock", &path)(error)),
    }
}

impl Post {
    pub fn take(home: &Home) -> Result<Option<Self>> {
        let Some(lock) = try_lock(home)? else { return Ok(None) };
        let socket = path(home);
        crate::stamp::write(home);
        Ok(Some(Self {
            lock,
            listener: cotter_os::socket::listen(&socket).map_err(cannot("listen on", &socket))?,
        }))
    }

    /// Waits for any other daemon to go.
    pub fn succeed(home: &Home) -> Result<Self> {
        loop {
            if let Some(post) = Self::take(home)? {
                return Ok(post);
            }
            File::open(path(home).with_file_name("lock"))?.lock()?;
        }
    }

    /// The post that [`start`] handed to this process, in its standard streams.
    pub fn inherit() -> std::io::Result<Self> {
        process::close_inherited();
        let listener = std::io::stdin().as_fd().try_clone_to_owned()?.into();
        let lock = std::io::stdout().as_fd().try_clone_to_owned()?.into();
        process::release_standard_streams()?;
        Ok(Self { lock, listener })
    }
}

/// Starts the daemon unless there is one, and does not wait for it.
pub fn start(home: &Home) -> Result<()> {
    const LONGEST_LOG: u64 = 1 << 20;
    let Some(Post { lock, listener }) = Post::take(home)? else { return Ok(()) };
    let log = log_path(home);
    if log.metadata().is_ok_and(|log| log.len() > LONGEST_LOG) {
        let _ = std::fs::rename(&log, log.with_added_extension("1"));
    }
    let program = programs::own_path()?;
    let mut command = Command::new(&program);
    command.arg0(process::DAEMON_NAME).args(["daemon", "run", "--inherit"]).current_dir("/");
    command.env(programs::CALLED_BY, &program).env_remove(environment::SESSION);
    // It may be relative. Where it is not set, setting it would hide the usual config.
    if std::env::var_os(environment::HOME).is_some_and(|given| !given.is_empty()) {
        command.env(environment::HOME, home.path());
    }
    command.stdin(OwnedFd::from(listener)).stdout(lock);
    command.stderr(file::private().append(true).open(&log).map_err(cannot("open", &log))?);
    let mut daemon = process::detach(&mut command).spawn().map_err(cannot("start", &program))?;
    // A command that outlives the daemon must not leave it a zombie.
    std::thread::spawn(move || daemon.wait());
    Ok(())
}
