//! A pseudo-terminal, and starting a program on it.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Winsize, tcgetattr, tcsetattr,
    tcsetwinsize,
};

use crate::{platform, process};

pub struct Pty {
    /// Never blocks.
    pub master: File,
    /// Kept open, so that a program which closes its streams does not hang the master up.
    slave: File,
    pub name: String,
}

/// What a program inherits besides its environment.
#[derive(Clone, Copy)]
pub struct Inheritance {
    pub umask: Option<u32>,
    pub open_files: Option<u64>,
}

impl Pty {
    pub fn open() -> io::Result<Self> {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        grantpt(&master)?;
        unlockpt(&master)?;
        let name = ptsname(&master, Vec::new())?;
        let slave = rustix::fs::open(
            &name,
            OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        ioctl_fionbio(&master, true)?;

        // Without this, Backspace erases one byte of a character.
        let mut settings = tcgetattr(&slave)?;
        settings.input_modes |= InputModes::IUTF8;
        tcsetattr(&slave, OptionalActions::Now, &settings)?;
        Ok(Self {
            master: master.into(),
            slave: slave.into(),
            name: name.to_string_lossy().into_owned(),
        })
    }

    pub fn resize(&self, size: Winsize) -> io::Result<()> {
        Ok(tcsetwinsize(&self.slave, size)?)
    }

    /// Whether this input makes the kernel interrupt the program and discard its unread output.
    pub fn is_interrupted_by(&self, input: &[u8]) -> bool {
        tcgetattr(&self.slave).is_ok_and(|settings| {
            settings.local_modes & (LocalModes::ISIG | LocalModes::NOFLSH) == LocalModes::ISIG
                && input.contains(&settings.special_codes[SpecialCodeIndex::VINTR])
        })
    }

    /// Starts a command as the leader of a new session that this terminal controls.
    pub fn spawn(&self, mut command: Command, inheritance: Inheritance) -> io::Result<u32> {
        command
            .stdin(self.slave.try_clone()?)
            .stdout(self.slave.try_clone()?)
            .stderr(self.slave.try_clone()?);
        let prepare = move || {
            rustix::process::setsid()?;
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            // A caller under `nohup` or `&` ignores signals, and that would be inherited.
            for signal in 1..=platform::LAST_SIGNAL {
                // SAFETY: the default action needs no handler; a number that cannot be set only fails.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            crate::signals::unblock_all();
            if let Some(mask) = inheritance.umask {
                rustix::process::umask(Mode::from_bits_truncate(mask as _));
            }
            inheritance.open_files.map_or(Ok(()), process::set_open_file_limit)
        };
        // SAFETY: `prepare` makes only system calls that are safe between fork and exec.
        unsafe { command.pre_exec(prepare) };
        Ok(command.spawn()?.id())
    }
}
