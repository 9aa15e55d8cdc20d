//! The process that keeps one session alive: a poll loop around a PTY.
//!
//! It is paid for once a session and outlives upgrades, so it has no async runtime, and it knows
//! nothing about agents. `holder` is the loop; `audience` decides who sees, sizes and answers;
//! [`record`] is what stays on disk.

mod audience;
mod connection;
mod disk;
mod holder;
mod program;
pub mod record;
mod reports;
mod requests;
mod ring;
mod session;
mod start;
mod viewer;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;

/// Serves the session in `folder` until its program has ended. `launcher` will ask for the spawn.
pub fn run(folder: &Path, launcher: UnixStream) -> io::Result<()> {
    cotter_os::use_few_heaps();
    match start::await_spawn(folder, launcher)? {
        Some(holder) => holder.run(),
        None => Ok(()),
    }
}
