use std::io::{ErrorKind, Read, Write};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use alacritty_terminal::Term;
use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, TermMode};
use alacritty_terminal::vte::ansi::{Processor, Rgb};
use cotter_os::process::{descendants, signal};
use cotter_os::pty::{Inheritance, Pty};
use cotter_os::signals::SIGKILL;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::termios::{LocalModes, Winsize, tcgetattr};

use super::{World, until};

/// The user's terminal: a PTY, with an emulator that is not cotter's own drawing and answering.
pub struct Terminal {
    pub pid: u32,
    shared: Arc<Shared>,
    has_exited: bool,
}

struct Shared {
    pty: Pty,
    display: Mutex<Display>,
    is_asleep: AtomicBool,
}

pub struct Display {
    pub term: Term<Events>,
    pub title: String,
    pub received: Vec<u8>,
    /// As when the link to it is dead, but still takes output.
    pub is_silent: bool,
}

pub struct Events(Sender<Event>);

impl EventListener for Events {
    fn send_event(&self, event: Event) {
        let _ = self.0.send(event);
    }
}

fn window(cols: u16, rows: u16) -> Winsize {
    Winsize { ws_col: cols, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }
}

impl Terminal {
    /// An 80x24 terminal running `cotter`.
    pub fn open(world: &World, arguments: &[&str]) -> Self {
        Self::run(world.cotter(arguments), 80, 24)
    }

    /// Returns once the session has been painted.
    pub fn attach(world: &World, arguments: &[&str], cols: u16, rows: u16) -> Self {
        let terminal = Self::run(world.cotter(&[&["attach"], arguments].concat()), cols, rows);
        until(|| terminal.display().received.len(), |&count| count > 0);
        terminal
    }

    pub fn run(command: Command, cols: u16, rows: u16) -> Self {
        let pty = Pty::open().unwrap();
        pty.resize(window(cols, rows)).unwrap();
        let pid = pty.spawn(command, Inheritance { umask: None, open_files: None }).unwrap();
        let (events, heard) = channel();
        let config =
            Config { kitty_keyboard: true, scrolling_history: 100_000, ..Config::default() };
        let term = Term::new(config, &TermSize::new(cols.into(), rows.into()), Events(events));
        let display =
            Display { term, title: String::new(), received: Vec::new(), is_silent: false };
        let shared = Arc::new(Shared { pty, display: display.into(), is_asleep: false.into() });
        let weak = Arc::downgrade(&shared);
        std::thread::spawn(move || {
            let (mut parser, mut buffer) = (<Processor>::new(), [0; 16 << 10]);
            while let Some(shared) = weak.upgrade() {
                let count = shared.read(&mut buffer);
                let mut display = shared.display.lock().unwrap();
                display.received.extend(&buffer[..count]);
                parser.advance(&mut display.term, &buffer[..count]);
                for event in heard.try_iter() {
                    match event {
                        Event::Title(title) => display.title = title,
                        Event::ResetTitle => display.title.clear(),
                        _ if display.is_silent => {}
                        Event::PtyWrite(answer) => shared.write(&answer),
                        Event::ColorRequest(_, spell) => {
                            shared.write(&spell(Rgb { r: 1, g: 2, b: 3 }))
                        }
                        _ => {}
                    }
                }
            }
        });
        Self { pid, shared, has_exited: false }
    }

    /// The `cotter` among the commands of the shell that it runs.
    pub fn client(&self) -> u32 {
        let is_cotter = |pid: &u32| {
            std::fs::read_link(format!("/proc/{pid}/exe"))
                .is_ok_and(|path| path.ends_with("cotter"))
        };
        descendants(self.pid).into_iter().find(is_cotter).unwrap()
    }

    pub fn display(&self) -> MutexGuard<'_, Display> {
        self.shared.display.lock().unwrap()
    }

    pub fn type_in(&self, keys: &str) {
        self.shared.write(keys);
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.display().term.resize(TermSize::new(cols.into(), rows.into()));
        self.shared.pty.resize(window(cols, rows)).unwrap();
    }

    /// While it is asleep, it takes no output.
    pub fn set_asleep(&self, is_asleep: bool) {
        self.shared.is_asleep.store(is_asleep, Ordering::SeqCst);
    }

    /// The scrollback and the screen.
    pub fn text(&self) -> String {
        self.text_from(|term| term.topmost_line())
    }

    pub fn screen(&self) -> String {
        self.text_from(|_| Line(0))
    }

    fn text_from(&self, top: impl Fn(&Term<Events>) -> Line) -> String {
        let term = &self.display().term;
        let end = Point::new(term.bottommost_line(), term.last_column());
        let text = term.bounds_to_string(Point::new(top(term), Column(0)), end);
        text.lines()
            .map(|line| line.trim_end_matches(' '))
            .collect::<Vec<_>>()
            .join("\n")
            .trim_end()
            .to_owned()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        until(|| self.screen(), |screen| screen.contains(text))
    }

    pub fn modes(&self) -> TermMode {
        *self.display().term.mode()
    }

    /// Waits until a shell would find the terminal as it expects.
    #[track_caller]
    pub fn becomes_clean(&self) {
        let settings = || tcgetattr(&self.shared.pty.master).unwrap().local_modes;
        until(
            || (self.modes(), settings()),
            |(modes, settings)| {
                *modes == TermMode::default()
                    && settings.contains(LocalModes::ICANON | LocalModes::ECHO)
            },
        );
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        let pid = Pid::from_raw(self.pid.cast_signed());
        let status = until(|| waitpid(pid, WaitOptions::NOHANG).unwrap(), Option::is_some);
        self.has_exited = true;
        status.unwrap().1.exit_status()
    }

    #[track_caller]
    pub fn detach(&mut self) {
        self.type_in("\x1c");
        assert_eq!(self.exit_code(), Some(0));
    }
}

impl Shared {
    fn read(&self, buffer: &mut [u8]) -> usize {
        const GLANCE: Duration = Duration::from_millis(20);
        if self.is_asleep.load(Ordering::SeqCst) {
            std::thread::sleep(GLANCE);
            return 0;
        }
        let glance = Timespec::try_from(GLANCE).unwrap();
        let _ = poll(&mut [PollFd::new(&self.pty.master, PollFlags::IN)], Some(&glance));
        (&self.pty.master).read(buffer).unwrap_or(0)
    }

    fn write(&self, text: &str) {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let written = until(
                || (&self.pty.master).write(rest),
                |written| {
                    !written.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
                },
            );
            rest = &rest[written.unwrap()..];
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if !self.has_exited {
            for pid in descendants(self.pid).into_iter().chain([self.pid]) {
                let _ = signal(pid, SIGKILL);
            }
            let _ = waitpid(Pid::from_raw(self.pid.cast_signed()), WaitOptions::empty());
        }
    }
}
