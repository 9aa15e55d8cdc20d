//! The child, its PTY, and the tree of processes below it.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use cotter_os::process;
use cotter_os::pty::{Inheritance, Pty};
use cotter_os::signals::{SIGCONT, SIGHUP, SIGKILL, SIGTERM};
use cotter_wire::{Cause, Exit, Millis, OsText, Size, Spawn};
use rustix::process::{WaitOptions, wait};
use rustix::termios::Winsize;

use crate::connection::Outbox;

/// Input waits here while the program does not read. Past this, writers are refused or held.
const MAX_QUEUED_INPUT: usize = 16 << 20;

/// How long a program may take to obey, and a shutdown to get from it to its holder.
pub const DOUBT: Duration = Duration::from_secs(10);
/// A program that ends this soon after a key was told to.
const OBEYING: Duration = Duration::from_millis(300);

/// It takes a program a moment to suspend itself, and longer on a busy machine.
const REMINDERS: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(5)];
/// How a session is closed: each signal, and how long it is given.
const ESCALATION: [(i32, Duration); 5] = [
    (SIGHUP, Duration::from_millis(500)),
    (SIGTERM, Duration::from_secs(2)),
    // Repeated, for what was forked while the last round went out.
    (SIGKILL, Duration::from_millis(100)),
    (SIGKILL, Duration::from_millis(400)),
    (SIGKILL, Duration::from_secs(1)),
];

pub struct Program {
    pub pty: Pty,
    pub pid: u32,
    pub input: Outbox,
    pub was_closed: bool,
    pub is_interactive: bool,
    /// When it was last given keys.
    pub told_at: Option<Instant>,
    /// When cotter last sent it a signal, after which its end is no surprise.
    pub signalled_at: Option<Instant>,
    is_woken: bool,
    exit: Option<Exit>,
    closing: Option<Closing>,
    /// When to tell it to go on, the soonest last.
    reminders: Vec<Instant>,
}

struct Closing {
    steps: VecDeque<(i32, Duration)>,
    next_at: Instant,
}

fn winsize(size: Size) -> Winsize {
    Winsize { ws_col: size.cols, ws_row: size.rows, ws_xpixel: size.width, ws_ypixel: size.height }
}

impl Program {
    pub fn spawn(spawn: &Spawn) -> io::Result<Self> {
        let pty = Pty::open()?;
        pty.resize(winsize(spawn.size))?;
        let mut command = Command::new(spawn.program.as_os_str());
        if let Some((name, arguments)) = spawn.run.split_first() {
            command.arg0(name.as_os_str()).args(arguments.iter().map(OsText::as_os_str));
        }
        command
            .env_clear()
            .envs(spawn.env.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str())));
        command.current_dir(spawn.cwd.as_os_str());
        let pid =
            pty.spawn(command, Inheritance { umask: spawn.umask, open_files: spawn.open_files })?;
        Ok(Self {
            pty,
            pid,
            input: Outbox::default(),
            was_closed: false,
            is_interactive: spawn.is_interactive,
            told_at: None,
            signalled_at: None,
            is_woken: spawn.restore.is_some(),
            exit: None,
            closing: None,
            reminders: Vec::new(),
        })
    }

    /// What output is there now; 0 if none.
    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        self.pty.master.read(buffer).unwrap_or(0)
    }

    pub fn has_room(&self) -> bool {
        self.input.len() < MAX_QUEUED_INPUT
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.input.bytes.extend_from_slice(bytes);
    }

    /// A program that asks without ever reading must not fill the holder with answers.
    pub fn answer(&mut self, answer: &str) {
        if self.has_room() {
            self.write(answer.as_bytes());
        }
    }

    pub fn flush_input(&mut self) {
        if self.input.flush(&self.pty.master).is_err() {
            self.input.clear();
        }
    }

    pub fn resize(&self, size: Size) {
        // It only fails once the terminal is gone, when the size no longer matters.
        let _ = self.pty.resize(winsize(size));
    }

    /// Signals every process of the session, and says whether there was any.
    pub fn signal(&self, signal: i32) -> bool {
        let tree = process::descendants(std::process::id());
        for &pid in &tree {
            // It may have ended meanwhile, or belong to another user.
            let _ = process::signal(pid, signal);
        }
        !tree.is_empty()
    }

    pub fn close(&mut self) {
        self.was_closed = true;
        self.closing
            .get_or_insert_with(|| Closing { steps: ESCALATION.into(), next_at: Instant::now() });
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.closing
            .iter()
            .map(|closing| closing.next_at)
            .chain(self.reminders.last().copied())
            .min()
    }

    /// On Ctrl-Z an agent leaves the screen and waits for `fg`, which only a shell above it could say.
    pub fn undo_suspension(&mut self) {
        self.reminders = REMINDERS.iter().rev().map(|&delay| Instant::now() + delay).collect();
    }

    pub fn tick(&mut self, now: Instant) {
        if self.reminders.pop_if(|at| *at <= now).is_some() && self.exit.is_none() {
            process::signal_group(self.pid, SIGCONT);
        }
        let Some(mut closing) = self.closing.take_if(|closing| closing.next_at <= now) else {
            return;
        };
        if let Some((signal, grace)) = closing.steps.pop_front()
            && self.signal(signal)
        {
            // A stopped process would not act on it.
            self.signal(SIGCONT);
            closing.next_at = now + grace;
            self.closing = Some(closing);
        }
    }

    /// Collects ended children: the program, and the orphans that the holder adopts.
    pub fn reap(&mut self) {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid.as_raw_pid().cast_unsigned() == self.pid && self.exit.is_none() {
                let signal = status.terminating_signal();
                let code = status.exit_status().unwrap_or_else(|| 128 + signal.unwrap_or(0));
                self.exit =
                    Some(Exit { code, signal, at: Millis::now(), cause: self.cause_of(code) });
            }
        }
        if self.closing.is_some() && process::descendants(std::process::id()).is_empty() {
            self.closing = None;
        }
    }

    /// A shutdown sends SIGTERM in any order, so the program may go before its holder hears of it.
    fn cause_of(&self, code: i32) -> Cause {
        match code - 128 {
            _ if self.was_closed || self.signalled_at.is_some_and(|at| at.elapsed() < DOUBT) => {
                Cause::Own
            }
            SIGHUP | SIGTERM => Cause::Doubtful,
            // It could not start, which must not cost the session.
            _ if self.is_woken && self.is_interactive && self.told_at.is_none() && code != 0 => {
                Cause::Rest
            }
            _ if self.is_interactive && self.told_at.is_none_or(|at| at.elapsed() > OBEYING) => {
                Cause::Doubtful
            }
            _ => Cause::Own,
        }
    }

    /// How the program ended, once nothing that is being closed is left either.
    pub fn exit(&self) -> Option<Exit> {
        self.exit.filter(|_| self.closing.is_none())
    }
}
