//! One attached client: how output reaches it, and its input gets back.
//!
//! A viewer has no queue, only a position in the ring. One that falls out of the ring is repainted.

use std::fs::File;
use std::io::{self, Read};
use std::time::{Duration, Instant};

use cotter_os::terminal::Settings;
use cotter_screen::Snapshot;
use cotter_screen::input::{Input, InputReader};
use cotter_screen::keys::DetachKey;
use cotter_wire::{Attach, Departure, Event, Exit, Position, Role, Size};
use rustix::termios::{QueueSelector, tcflush};

use crate::connection::{Connection, Outbox, STALL, is_transient};
use crate::disk::{Job, Scrollback};
use crate::session::Session;

/// The most output taken from the ring before the last has been written.
const BATCH: usize = 16 << 10;
const BETWEEN_EXCERPTS: Duration = Duration::from_millis(30);
const SAVE_TITLE: &[u8] = b"\x1b[22;0t";
const RESTORE_TITLE: &[u8] = b"\x1b[23;0t";

/// A terminal that the client handed over, so that no relay stands between a key and its echo.
pub struct Terminal {
    pub file: File,
    outbox: Outbox,
    settings: Settings,
}

impl Terminal {
    pub fn take_over(file: File) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&file, true)?;
        let settings = Settings::save(&file)?;
        settings.make_raw()?;
        Ok(Self { file, outbox: Outbox::default(), settings })
    }
}

enum Flow {
    /// Its snapshot waits for the history to come from disk.
    Fetching(Snapshot),
    Live,
    /// It is smaller than the session, so it gets excerpts of the screen. The next is not due before this.
    Excerpts(Instant),
    NeedsRepaint,
    Leaving(Option<Exit>),
    Left,
}

pub struct Viewer {
    pub connection: Connection,
    pub terminal: Option<Terminal>,
    pub role: Role,
    pub size: Option<Size>,
    pub inside: Option<String>,
    /// Orders viewers by their claim to control: when each last typed, or 0.
    pub claim: Option<u64>,
    /// The model's answers to what this terminal was asked, should it stay silent.
    pub owed: String,
    pub answer_due: Option<Instant>,
    /// It stayed silent. Until a person types there, it is not asked and its replies are dropped.
    pub is_mute: bool,
    pub asked_at: Option<Instant>,
    reader: InputReader,
    input_due: Option<Instant>,
    flow: Flow,
    position: Position,
    /// A client that resumes has already saved its title, or means to keep none.
    has_saved_title: bool,
}

impl Viewer {
    pub fn new(
        connection: Connection,
        terminal: Option<Terminal>,
        attach: Attach,
        key: Option<DetachKey>,
    ) -> Self {
        Self {
            connection,
            terminal,
            role: attach.role,
            size: attach.size,
            inside: attach.inside,
            claim: (attach.role == Role::Driver).then_some(0),
            owed: String::new(),
            answer_due: None,
            is_mute: false,
            asked_at: None,
            reader: InputReader::new(key),
            input_due: None,
            flow: Flow::Live,
            position: attach.from.unwrap_or_default(),
            has_saved_title: false,
        }
    }

    /// Opens the stream with history and screen, from this moment.
    pub fn restore(&mut self, session: &mut Session) {
        let snapshot = session.screen.snapshot(self.size.unwrap_or(session.info.size));
        let scrollback = Scrollback::of(session.screen.history());
        (self.position, self.flow) = (session.ring.end(), Flow::Fetching(snapshot));
        match scrollback.at_hand() {
            Some(history) => self.history_arrived(history),
            None => session.disk.submit(Job::Fetch { client: self.connection.id, scrollback }),
        }
    }

    pub fn history_arrived(&mut self, history: Vec<u8>) {
        match std::mem::replace(&mut self.flow, Flow::Live) {
            Flow::Fetching(snapshot) => {
                self.has_saved_title = true;
                self.paint(&[SAVE_TITLE, &snapshot.after(history)]);
            }
            other => self.flow = other,
        }
    }

    pub fn repaint(&mut self) {
        if matches!(self.flow, Flow::Live | Flow::Excerpts(_)) {
            self.flow = Flow::NeedsRepaint;
        }
    }

    pub fn is_too_small(&self, session: &Session) -> bool {
        self.size.is_some_and(|size| {
            size.cols < session.info.size.cols || size.rows < session.info.size.rows
        })
    }

    fn send_excerpt(&mut self, session: &mut Session) {
        let excerpt = session.screen.excerpt(self.size.unwrap_or(session.info.size));
        (self.position, self.flow) =
            (session.ring.end(), Flow::Excerpts(Instant::now() + BETWEEN_EXCERPTS));
        self.paint(&[&excerpt]);
    }

    /// Drops the output that the terminal has not shown yet, as the kernel does on Ctrl-C.
    pub fn skip_backlog(&mut self) {
        if let (Some(terminal), Flow::Live) = (&mut self.terminal, &self.flow)
            && !terminal.outbox.is_empty()
        {
            terminal.outbox.clear();
            let _ = tcflush(&terminal.file, QueueSelector::OFlush);
            self.flow = Flow::NeedsRepaint;
        }
    }

    pub fn leave(&mut self, session: &Session, exit: Option<Exit>) {
        if self.is_present() {
            let title = if self.has_saved_title { RESTORE_TITLE } else { b"" };
            self.paint(&[&session.screen.farewell(), title]);
            self.flow = Flow::Leaving(exit);
        }
    }

    pub fn is_present(&self) -> bool {
        !matches!(self.flow, Flow::Leaving(_) | Flow::Left)
    }

    pub fn has_left(&self) -> bool {
        matches!(self.flow, Flow::Left)
    }

    pub fn outbox(&self) -> &Outbox {
        self.terminal.as_ref().map_or(&self.connection.outbox, |terminal| &terminal.outbox)
    }

    /// Whether more output would have to wait for this viewer, which is still reading.
    pub fn is_catching_up(&self) -> bool {
        matches!(self.flow, Flow::Fetching(_))
            || (!self.outbox().is_empty() && !self.outbox().is_stalled())
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let stall = self.outbox().stalls_at().filter(|&at| at > now);
        let excerpt = if let Flow::Excerpts(due) = self.flow {
            Some(due).filter(|&due| due > now)
        } else {
            None
        };
        [stall, excerpt, self.input_due, self.answer_due].into_iter().flatten().min()
    }

    fn send(&mut self, bytes: &[u8]) {
        match &mut self.terminal {
            Some(terminal) => terminal.outbox.bytes.extend_from_slice(bytes),
            None => cotter_wire::put_chunks(&mut self.connection.outbox.bytes, bytes),
        }
    }

    /// Positions are of use only to a client that sees the output itself.
    fn mark(&mut self, event: &Event) {
        if self.terminal.is_none() {
            self.connection.announce(event);
        }
    }

    fn paint(&mut self, parts: &[&[u8]]) {
        self.mark(&Event::Repaint);
        parts.iter().for_each(|part| self.send(part));
        self.mark(&Event::Position { position: self.position });
    }

    /// Writes all that the viewer takes without waiting.
    pub fn pump(&mut self, session: &mut Session) {
        loop {
            self.connection.flush();
            let is_broken = match &mut self.terminal {
                Some(terminal) => terminal.outbox.flush(&terminal.file).is_err(),
                None => self.connection.is_closed,
            };
            if self.connection.is_closed && self.is_present() {
                // The client was killed. Its terminal, if we have it, can still be left clean.
                self.leave(session, None);
                continue;
            }
            let is_drained = self.outbox().is_empty();
            match self.flow {
                Flow::Leaving(exit) if is_drained || is_broken || self.outbox().is_stalled() => {
                    self.depart(Departure { exit, clean: is_drained || self.terminal.is_none() });
                }
                Flow::Left => return,
                _ if is_broken => self.depart(Departure { exit: None, clean: false }),
                _ if !is_drained => return,
                Flow::Live if self.is_too_small(session) => self.send_excerpt(session),
                Flow::Excerpts(_) if !self.is_too_small(session) => self.flow = Flow::NeedsRepaint,
                Flow::Excerpts(due)
                    if self.position < session.ring.end() && due <= Instant::now() =>
                {
                    self.send_excerpt(session)
                }
                Flow::Live if !session.ring.has(self.position) => self.flow = Flow::NeedsRepaint,
                Flow::Live if self.position < session.ring.end() => self.send_next(session),
                Flow::NeedsRepaint => {
                    let snapshot = session.screen.snapshot(self.size.unwrap_or(session.info.size));
                    // A query in what is skipped is never seen, so the model answers it now.
                    self.forget_old_questions();
                    session.program.answer(&std::mem::take(&mut self.owed));
                    (self.position, self.flow, self.answer_due) =
                        (session.ring.end(), Flow::Live, None);
                    self.paint(&[&snapshot.repaint()]);
                }
                Flow::Live | Flow::Excerpts(_) | Flow::Fetching(_) | Flow::Leaving(_) => return,
            }
        }
    }

    fn depart(&mut self, departure: Departure) {
        // The terminal's settings are back before the client hears of it.
        self.terminal = None;
        self.connection.announce(&Event::Detached(departure));
        self.flow = Flow::Left;
    }

    fn send_next(&mut self, session: &Session) {
        let passed = session.queries.partition_point(|asked| asked.range.end <= self.position);
        let limit = session.ring.end().min(self.position + BATCH);
        let mut ahead =
            session.queries.range(passed..).take_while(|asked| asked.range.start < limit);
        let hidden = ahead.find(|asked| asked.viewer != Some(self.connection.id));

        let end = hidden.map_or(limit, |asked| asked.range.start.max(self.position));
        session.ring.get(self.position..end).iter().for_each(|part| self.send(part));
        self.position = hidden.map_or(end, |asked| asked.range.end);
        if hidden.is_some() {
            self.mark(&Event::Position { position: self.position });
        }
    }

    /// Whether the end of the program's output has been handed over, or never will be.
    pub fn has_seen_all(&self, session: &Session) -> bool {
        (matches!(self.flow, Flow::Live | Flow::Excerpts(_)) && self.position == session.ring.end())
            || self.outbox().is_stalled()
    }

    pub fn read_terminal<'a>(&mut self, buffer: &'a mut [u8], session: &Session) -> &'a [u8] {
        // The client was stopped, and its shell has taken the terminal back.
        if self.terminal.as_ref().is_some_and(|terminal| !terminal.settings.is_raw()) {
            self.leave(session, None);
            return &[];
        }
        match self.terminal.as_mut().map(|terminal| terminal.file.read(buffer)) {
            Some(Ok(count @ 1..)) => return &buffer[..count],
            Some(Err(error)) if is_transient(&error) => {}
            None => {}
            Some(_) => self.depart(Departure { exit: None, clean: false }),
        }
        &[]
    }

    pub fn classify(&mut self, bytes: &[u8]) -> Vec<(Input, Vec<u8>)> {
        let mut inputs = Vec::new();
        self.reader.read(bytes, |input, bytes| inputs.push((input, bytes.to_vec())));
        self.input_due = self.reader.patience().map(|patience| Instant::now() + patience);
        inputs
    }

    /// An unfinished sequence that has waited long enough.
    pub fn overdue_input(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.input_due.take_if(|due| *due <= now)?;
        Some(self.reader.give_up()).filter(|bytes| !bytes.is_empty())
    }

    /// What a terminal has left unanswered for long, it does not know, and nobody still waits for.
    pub fn forget_old_questions(&mut self) {
        if self.answer_due.is_none() && !self.was_just_asked() {
            self.owed.clear();
        }
    }

    /// Control may move while answers are on their way.
    pub fn was_just_asked(&self) -> bool {
        self.asked_at.is_some_and(|at| at.elapsed() < STALL)
    }
}
