//! Attaches this process's terminal to a session.
//!
//! The terminal is handed to the holder, and this process then only reports its size. Where it
//! cannot be opened anew, as after `su`, or the holder is on another machine, bytes are relayed instead.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use cotter_os::signals::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH, Signals};
use cotter_os::terminal::{self, Settings};
use cotter_screen::RESET;
use cotter_screen::input::{Input, InputReader};
use cotter_screen::keys::DetachKey;
use cotter_wire::{
    Answer, Attach, Departure, Event, Exit, Frame, Message, Position, Role, Size, Verb,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::{stdin, stdout};

use crate::{Client, Error, Result, environment};

/// How long a holder is given to see a terminal off.
const FAREWELL: Duration = Duration::from_secs(1);
const GLANCE: Duration = Duration::from_millis(20);
/// The screen must stay as it is, since output goes on from where it stopped.
const WAITING: &str = "\x1b[22;2t\x1b]2;cotter: reconnecting; keys are dropped\x07";
const DONE_WAITING: &str = "\x1b[23;2t";
/// Clears the scrollback too, all of which is about to come again.
pub const WIPE: &str = "\x1b[H\x1b[2J\x1b[3J";

pub fn window_size() -> Option<Size> {
    let window = rustix::termios::tcgetwinsize(stdout())
        .or_else(|_| rustix::termios::tcgetwinsize(stdin()))
        .ok()?;
    let (cols, rows) = (window.ws_col.min(Size::MAX), window.ws_row.min(Size::MAX));
    Size { cols, rows, width: window.ws_xpixel, height: window.ws_ypixel }.checked().ok()
}

fn show(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(bytes)?;
    out.flush()
}

/// Which of them can be read.
fn readable<const N: usize>(
    watched: [Option<BorrowedFd<'_>>; N],
    patience: Option<Duration>,
) -> io::Result<[bool; N]> {
    let mut polled: Vec<_> = watched
        .iter()
        .flatten()
        .map(|&descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN))
        .collect();
    match poll(&mut polled, patience.and_then(|span| Timespec::try_from(span).ok()).as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut events = polled.iter().map(|polled| !polled.revents().is_empty());
    Ok(watched.map(|descriptor| descriptor.is_some() && events.next() == Some(true)))
}

/// It resets the terminal on the way out, even by a panic, unless the holder has.
struct Viewer {
    role: Role,
    detach_key: DetachKey,
    signals: Signals,
    settings: Option<Settings>,
    needs_reset: bool,
    relays_input: bool,
    /// Only to know the detach key, where the holder cannot be reached.
    keys: InputReader,
    has_typed: bool,
    leaves_at: Option<Instant>,
    /// In the output of the program with that pid. It is not known during a repaint.
    program: Option<u32>,
    position: Option<Position>,
}

impl Drop for Viewer {
    fn drop(&mut self) {
        if self.needs_reset {
            let _ = show(RESET.as_bytes());
        }
    }
}

/// Returns once detached, with how the program ended if that was why.
///
/// `meanwhile` is run once the terminal is attached, so that it delays nothing.
pub fn attach(
    mut holder: Client,
    role: Role,
    detach_key: DetachKey,
    meanwhile: impl FnOnce(),
) -> Result<Option<Exit>> {
    let mut viewer = Viewer::new(role, detach_key)?;
    let tty = terminal::name(stdout());
    let is_whole = tty.is_some() && tty == terminal::name(stdin());
    let handed = tty.as_deref().filter(|_| is_whole).and_then(|name| terminal::reopen(name).ok());
    let inside = environment::enclosing_session().map(|id| id.to_string());
    holder.send(
        Verb::Attach(Attach { tty, inside, ..viewer.request() }),
        handed.as_ref().map(AsFd::as_fd),
    )?;
    holder.answer()?;
    viewer.begin(handed.is_none())?;
    meanwhile();
    viewer.run(&mut holder)
}

/// The same, over a link that may be lost. `reconnect` is then called until it gives a holder or an error.
///
/// Output goes on from where it stopped. No key is ever sent twice, or kept for later.
pub fn attach_afar(
    mut holder: Client,
    role: Role,
    detach_key: DetachKey,
    reconnect: impl Fn() -> Result<Option<Client>> + Clone + Send + 'static,
) -> Result<Option<Exit>> {
    let mut viewer = Viewer::new(role, detach_key)?;
    viewer.begin(true)?;
    loop {
        match viewer.resume(&mut holder).and_then(|()| viewer.run(&mut holder)) {
            Err(Error::Io(_) | Error::Unreachable(_)) => {}
            ended => return ended,
        }
        show(WAITING.as_bytes())?;
        let found = viewer.await_holder(reconnect.clone());
        show(DONE_WAITING.as_bytes())?;
        let Some(found) = found? else { return Ok(None) };
        holder = found;
    }
}

impl Viewer {
    fn new(role: Role, detach_key: DetachKey) -> Result<Self> {
        Ok(Self {
            role,
            detach_key,
            settings: Settings::save(stdin()).ok(),
            signals: Signals::catch(&[SIGWINCH, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?,
            needs_reset: false,
            relays_input: false,
            keys: InputReader::new(Some(detach_key)),
            has_typed: false,
            leaves_at: None,
            program: None,
            position: None,
        })
    }

    fn request(&self) -> Attach {
        Attach {
            from: self.position,
            size: window_size(),
            role: self.role,
            detach_key: Some(self.detach_key.to_string()),
            ..Attach::default()
        }
    }

    fn begin(&mut self, relays_input: bool) -> io::Result<()> {
        (self.needs_reset, self.relays_input) = (true, relays_input);
        self.settings.iter().filter(|_| relays_input).try_for_each(Settings::make_raw)
    }

    fn resume(&mut self, holder: &mut Client) -> Result<()> {
        let program = holder.hello.as_ref().and_then(|hello| Some(hello.info.as_ref()?.pid));
        let earlier = std::mem::replace(&mut self.program, program);
        self.position.take_if(|_| earlier != program);
        let answer = holder.request(Verb::Attach(self.request()))?;
        let goes_on = self.position.is_some()
            && matches!(answer, Answer::Attached(attached) if !attached.truncated);
        if earlier.is_some() && !goes_on {
            show([RESET, WIPE].concat().as_bytes())?;
        }
        // From its own self of before, which the holder may not have missed yet.
        window_size()
            .filter(|_| self.has_typed)
            .map_or(Ok(()), |size| holder.send(Verb::Claim { size }, None))
    }

    fn run(&mut self, holder: &mut Client) -> Result<Option<Exit>> {
        loop {
            if let Some(departure) = self.relay_output(holder)? {
                self.needs_reset = !departure.clean;
                return Ok(departure.exit);
            }
            let patience = self.leaves_at.map(|at| at.saturating_duration_since(Instant::now()));
            let watched = [
                Some(holder.socket.as_fd()),
                Some(self.signals.as_fd()),
                self.relays_input.then(stdin),
            ];
            let [has_output, has_signals, has_input] = readable(watched, patience)?;
            if patience == Some(Duration::ZERO) {
                return Ok(None);
            }
            // A send may cross the holder's last words, which are then still there to be read.
            if has_output {
                holder.receive()?;
            }
            if has_input {
                let mut frame = Vec::new();
                cotter_wire::put_chunks(&mut frame, &self.read_keys());
                let _ = holder.socket.write_all(&frame);
            }
            for signal in if has_signals { self.signals.take() } else { Vec::new() } {
                let verb = match (signal, window_size()) {
                    (SIGWINCH, Some(size)) => Verb::Resize { size },
                    (SIGWINCH, None) => continue,
                    _ => {
                        self.leaves_at.get_or_insert(Instant::now() + FAREWELL * 2);
                        Verb::Detach
                    }
                };
                let _ = holder.send(verb, None);
            }
        }
    }

    fn relay_output(&mut self, holder: &mut Client) -> Result<Option<Departure>> {
        while let Some(frame) = holder.decoder.next_frame()? {
            match frame {
                Frame::Chunk(bytes) => {
                    show(bytes)?;
                    self.position = self.position.map(|position| position + bytes.len());
                }
                Frame::Json(json) => match serde_json::from_slice(json) {
                    Ok(Message::Event(Event::Detached(departure))) => return Ok(Some(departure)),
                    Ok(Message::Event(Event::Repaint)) => self.position = None,
                    Ok(Message::Event(Event::Position { position })) => {
                        self.position = Some(position)
                    }
                    _ => {}
                },
            }
        }
        Ok(None)
    }

    fn read_keys(&mut self) -> Vec<u8> {
        let mut buffer = [0; 4096];
        let count =
            rustix::io::retry_on_intr(|| rustix::io::read(stdin(), &mut buffer)).unwrap_or(0);
        self.relays_input = count > 0;
        self.keys.read(&buffer[..count], |input, _| match input {
            Input::Detach => _ = self.leaves_at.get_or_insert(Instant::now() + FAREWELL),
            Input::Typed => self.has_typed = true,
            Input::Reply | Input::Passive => {}
        });
        buffer[..count].to_vec()
    }

    /// `None` if the person has left meanwhile.
    fn await_holder(
        &mut self,
        reconnect: impl Fn() -> Result<Option<Client>> + Clone + Send + 'static,
    ) -> Result<Option<Client>> {
        let mut attempt = std::thread::spawn(reconnect.clone());
        while self.leaves_at.is_none() {
            let [has_signals, has_input] = readable(
                [Some(self.signals.as_fd()), self.relays_input.then(stdin)],
                Some(GLANCE),
            )?;
            if has_signals && self.signals.take().iter().any(|&signal| signal != SIGWINCH) {
                break;
            } else if has_input && !self.read_keys().is_empty() {
                show(b"\x07")?;
            } else if attempt.is_finished() {
                match attempt
                    .join()
                    .map_err(|_| Error::Unreachable("reconnecting failed".to_owned()))??
                {
                    None => attempt = std::thread::spawn(reconnect.clone()),
                    found => return Ok(found),
                }
            }
        }
        Ok(None)
    }
}
