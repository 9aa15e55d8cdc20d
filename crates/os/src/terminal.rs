//! The user's own terminal.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr, ttyname};

pub fn name(terminal: impl AsFd) -> Option<String> {
    Some(ttyname(terminal, Vec::new()).ok()?.to_string_lossy().into_owned())
}

/// Opens a terminal anew, not to block. Setting that on an inherited descriptor would also set it
/// for the shell that shares it.
pub fn reopen(name: &str) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(name, flags, Mode::empty())?.into())
}

/// A terminal's settings, which are put back on drop if it is then still raw.
pub struct Settings {
    terminal: OwnedFd,
    original: Termios,
    raw: Termios,
}

impl Settings {
    pub fn save(terminal: impl AsFd) -> io::Result<Self> {
        let original = tcgetattr(&terminal)?;
        // A job in the background stops here, before it can take a terminal that is not its own.
        tcsetattr(&terminal, OptionalActions::Now, &original)?;
        let mut raw = original.clone();
        raw.make_raw();
        Ok(Self { terminal: terminal.as_fd().try_clone_to_owned()?, original, raw })
    }

    pub fn is_raw(&self) -> bool {
        tcgetattr(&self.terminal).is_ok_and(|now| {
            now.local_modes == self.raw.local_modes && now.output_modes == self.raw.output_modes
        })
    }

    pub fn make_raw(&self) -> io::Result<()> {
        Ok(tcsetattr(&self.terminal, OptionalActions::Now, &self.raw)?)
    }
}

impl Drop for Settings {
    fn drop(&mut self) {
        // After a killed client, the shell may already have made settings of its own.
        if self.is_raw() {
            let _ = tcsetattr(&self.terminal, OptionalActions::Now, &self.original);
        }
    }
}
