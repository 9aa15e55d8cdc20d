//! Cotter and its peers behind one face, and a terminal that draws nothing.

use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use cotter_os::process::{adopt_orphans, children};
use cotter_os::pty::{Inheritance, Pty};
use cotter_os::signals::SIGKILL;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{WaitOptions, wait};
use rustix::termios::Winsize;

use crate::find_peer;
use crate::support::{COTTER, DEADLINE, World};

/// What a hosted program prints first.
const READY: &str = "READY";

/// How it is called. `NAME` and `PROGRAM` are filled in.
pub struct Kind {
    pub name: &'static str,
    open: &'static str,
    /// None where it keeps no screen, and so only shows the limit that the PTY sets.
    pub attach: Option<&'static str>,
    /// Where a hang-up takes it long to get over.
    detach: Option<&'static str>,
    pub list: Option<&'static str>,
}

static KINDS: [Kind; 5] = [
    Kind {
        name: "cotter",
        open: "new -n NAME PROGRAM",
        attach: Some("attach NAME"),
        detach: None,
        list: Some("ls"),
    },
    Kind {
        name: "tmux",
        open: "new -s NAME PROGRAM",
        attach: Some("attach -t NAME"),
        detach: None,
        list: Some("ls"),
    },
    Kind {
        name: "shpool",
        open: "attach --cmd PROGRAM NAME",
        attach: Some("attach --force NAME"),
        detach: Some("detach NAME"),
        list: Some("list"),
    },
    Kind {
        name: "screen",
        open: "-U -S NAME PROGRAM",
        attach: Some("-U -x NAME"),
        detach: Some("-d NAME"),
        list: Some("-ls"),
    },
    Kind {
        name: "dtach",
        open: "-c NAME.socket -r none PROGRAM",
        attach: None,
        detach: None,
        list: None,
    },
];

/// Each keeps 10,000 lines, and draws nothing of its own.
const SETTINGS: [(&str, &str); 3] = [
    (
        "home/.tmux.conf",
        "set -g history-limit 10000\nset -g status off\nset -s escape-time 0\nset -as terminal-features ',xterm*:RGB'",
    ),
    (
        "home/.screenrc",
        "defscrollback 10000\nstartup_message off\naltscreen on\ndefflow off\ndeflogin off\nmsgwait 0\nmsgminwait 0\n",
    ),
    (
        "home/shpool/config.toml",
        "prompt_prefix = ''\noutput_spool_lines = 10000\nsession_restore_mode.lines = 10000\nvt100_output_spool_width = 120",
    ),
];

impl Kind {
    pub fn installed() -> Vec<&'static Self> {
        KINDS.iter().filter(|kind| kind.program().is_some()).collect()
    }

    fn program(&self) -> Option<PathBuf> {
        if self.name == "cotter" { Some(COTTER.into()) } else { find_peer(self.name) }
    }
}

/// A fresh installation. Only one may exist at a time, since it owns all of this process's children.
pub struct Keeper {
    pub kind: &'static Kind,
    pub world: World,
}

impl Keeper {
    pub fn new(kind: &'static Kind) -> Self {
        adopt_orphans().unwrap();
        let mut world = World::new();
        for variable in ["XDG_RUNTIME_DIR", "XDG_CONFIG_DIR", "TMUX_TMPDIR"] {
            world.env.insert(variable, world.env["HOME"].clone());
        }
        world.env.insert("SCREENDIR", world.path("sockets").display().to_string());
        SETTINGS.iter().for_each(|(file, text)| drop(world.write(file, text)));
        Self { kind, world }
    }

    pub fn command(&self, words: &str, name: &str) -> Command {
        let program = self.world.path("bin").join(name).display().to_string();
        let mut command = self.world.program(self.kind.program().unwrap());
        command.args(
            words.split(' ').map(|word| word.replace("NAME", name).replace("PROGRAM", &program)),
        );
        command
    }

    /// Starts a script in a new session, and says how long its first output took.
    pub fn open(&self, name: &str, script: &str) -> (Glass, Duration) {
        // shpool starts it elsewhere.
        let project = self.world.path("project").display().to_string();
        self.world.install(
            name,
            &format!("cd {project} || exit; echo $$ >>hosted; stty -echo; echo {READY}; {script}"),
        );
        let began = Instant::now();
        let mut glass = Glass::run(self.command(self.kind.open, name));
        glass.await_text(READY);
        (glass, began.elapsed())
    }

    pub fn attach(&self, name: &str) -> Option<Glass> {
        Some(Glass::run(self.command(self.kind.attach?, name)))
    }

    pub fn detach(&self, name: &str, glass: Glass) {
        self.kind.detach.map(|words| self.command(words, name).output().unwrap());
        drop(glass);
    }

    /// Its servers and clients, without the programs that they host.
    fn processes(&self) -> Vec<u32> {
        let hosted = fs::read_to_string(self.world.path("project/hosted")).unwrap();
        let hosted: Vec<_> = hosted.lines().map(|pid| pid.parse().unwrap()).collect();
        below(std::process::id(), &hosted)
    }

    pub fn cpu(&self) -> Duration {
        let spent = |thread: PathBuf| {
            fs::read_to_string(thread.join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<u64>()
                .ok()
        };
        Duration::from_nanos(self.processes().into_iter().flat_map(threads).filter_map(spent).sum())
    }

    /// Returns its CPU time once it has done all that it had put off.
    pub fn settle(&self) -> Duration {
        loop {
            let before = self.cpu();
            sleep(Duration::from_millis(300));
            if self.cpu().abs_diff(before) < Duration::from_millis(10) {
                return self.cpu();
            }
        }
    }

    /// PSS, in MiB.
    pub fn memory(&self) -> f64 {
        let kib = |pid: u32| {
            let text = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
            text.split_once("\nPss:")?.1.split_whitespace().next()?.parse::<f64>().ok()
        };
        self.processes().into_iter().filter_map(kib).sum::<f64>() / 1024.0
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        loop {
            for pid in below(std::process::id(), &[]) {
                let _ = cotter_os::process::signal(pid, SIGKILL);
            }
            if wait(WaitOptions::empty()).is_err() {
                return;
            }
        }
    }
}

fn threads(pid: u32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn below(pid: u32, spared: &[u32]) -> Vec<u32> {
    let direct = children(pid).into_iter().filter(|child| !spared.contains(child));
    direct.flat_map(|child| [child].into_iter().chain(below(child, spared))).collect()
}

/// A 120x40 terminal. Dropping it hangs up.
pub struct Glass {
    pty: Pty,
    /// How long it takes over a byte.
    pub pace: Duration,
}

impl Glass {
    fn run(command: Command) -> Self {
        let pty = Pty::open().unwrap();
        pty.resize(Winsize { ws_col: 120, ws_row: 40, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        pty.spawn(command, Inheritance { umask: None, open_files: None }).unwrap();
        Self { pty, pace: Duration::ZERO }
    }

    pub fn press(&self, keys: &str) {
        (&self.pty.master).write_all(keys.as_bytes()).unwrap();
    }

    /// Adds what comes next to `seen`, unless nothing comes in time.
    fn take(&mut self, patience: Duration, seen: &mut Vec<u8>) -> bool {
        let (mut buffer, patience) = ([0; 4096], Timespec::try_from(patience).unwrap());
        if poll(&mut [PollFd::new(&self.pty.master, PollFlags::IN)], Some(&patience)).unwrap() == 0
        {
            return false;
        }
        let count = (&self.pty.master).read(&mut buffer).unwrap_or(0);
        seen.extend(&buffer[..count]);
        if memchr::memmem::find(&buffer[..count], b"\x1b[c").is_some() {
            self.press("\x1b[?62;22c");
        }
        sleep(self.pace * count as u32);
        true
    }

    pub fn await_text(&mut self, text: &str) {
        let mut seen = Vec::new();
        while memchr::memmem::find(&seen, text.as_bytes()).is_none() {
            seen.drain(..seen.len().saturating_sub(text.len()));
            assert!(self.take(DEADLINE, &mut seen), "{text} never came");
        }
    }

    pub fn watch(&mut self, span: Duration) {
        let end = Instant::now() + span;
        while let Some(rest) = end.checked_duration_since(Instant::now()) {
            self.take(rest, &mut Vec::new());
        }
    }
}
