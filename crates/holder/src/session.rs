//! The state that all of a holder's clients share.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use cotter_screen::{Answerer, Output, Query, Screen};
use cotter_wire::{
    Cause, Event, Exit, Failure, Fault, Info, Marks, Millis, Position, Size, Write, Written,
};

use crate::connection::ClientId;
use crate::disk::{Disk, Job, Scrollback};
use crate::program::Program;
use crate::reports::Reports;
use crate::ring::Ring;

/// The screen is saved once output has paused this long, or has not paused for `SAVE_AT_LATEST`.
const QUIET: Duration = Duration::from_millis(750);
const SAVE_AT_LATEST: Duration = Duration::from_secs(5);
const ACTIVE_EVERY: Duration = Duration::from_secs(1);
const KEPT_WRITE_KEYS: usize = 1024;
const LONGEST_WRITE_KEY: usize = 256;

/// A query in the ring, which only the viewer that was asked may see.
pub struct Asked {
    pub range: Range<Position>,
    pub viewer: Option<ClientId>,
}

pub struct Session {
    pub program: Program,
    pub screen: Screen,
    pub ring: Ring,
    pub queries: VecDeque<Asked>,
    pub reports: Reports,
    pub disk: Disk,
    pub info: Info,
    /// Waiting to be sent to the control connections.
    pub events: Vec<Event>,
    pub typed_at: Option<Millis>,
    typed: u64,
    write_keys: VecDeque<String>,
    /// The first and the last change since the last save.
    unsaved: Option<(Instant, Instant)>,
    saves_running: usize,
    /// Its last screen has been saved, and its program is to be closed.
    pub rest: Option<Exit>,
    announced_active: Option<Instant>,
}

impl Session {
    pub fn new(program: Program, screen: Screen, ring: Ring, disk: Disk, info: Info) -> Self {
        Self {
            program,
            screen,
            ring,
            queries: VecDeque::new(),
            reports: Reports::default(),
            disk,
            info,
            events: Vec::new(),
            typed_at: None,
            typed: 0,
            write_keys: VecDeque::new(),
            unsaved: Some((Instant::now(), Instant::now())),
            saves_running: 0,
            rest: None,
            announced_active: None,
        }
    }

    /// Takes the program's output. `ask` offers a query to a terminal; if none takes it, the model answers.
    pub fn absorb(&mut self, output: &[u8], mut ask: impl FnMut(&Query) -> Option<ClientId>) {
        self.screen.feed(output, |output| match output {
            Output::Bytes(bytes) => self.ring.push(bytes),
            Output::Query(bytes, query) => {
                let viewer = if query.answerer == Answerer::Cotter { None } else { ask(&query) };
                if viewer.is_none() {
                    self.program.answer(&query.answer);
                }
                let start = self.ring.end();
                self.ring.push(bytes);
                self.queries.push_back(Asked { range: start..self.ring.end(), viewer });
            }
            Output::Notice(notice) => self.events.push(Event::Report(self.reports.add(notice))),
        });
        while self.queries.pop_front_if(|asked| asked.range.end <= self.ring.start()).is_some() {}

        if self.screen.title() != self.info.title {
            self.info.title = self.screen.title().to_owned();
            self.events.push(Event::Title { title: self.info.title.clone() });
        }
        let now = self.touch();
        self.info.active_at = Millis::now();
        if self.announced_active.is_none_or(|last| now >= last + ACTIVE_EVERY) {
            self.announced_active = Some(now);
            self.events.push(Event::Active { at: self.info.active_at });
        }
    }

    fn touch(&mut self) -> Instant {
        let now = Instant::now();
        self.unsaved = Some((self.unsaved.map_or(now, |(first, _)| first), now));
        now
    }

    pub fn resize(&mut self, size: Size) {
        // Programs reprint everything on a resize, so a window's pixels alone never cause one.
        if !size.has_cells_of(self.info.size) {
            self.info.size = size;
            self.screen.resize(size);
            self.program.resize(size);
            self.touch();
        }
    }

    pub fn marks(&self) -> Marks {
        Marks { typed: self.typed, reports: self.reports.count() }
    }

    pub fn type_in(&mut self, bytes: &[u8]) {
        self.typed += 1;
        self.typed_at = Some(Millis::now());
        self.program.told_at = Some(Instant::now());
        self.program.write(bytes);
        if cotter_screen::input::has_suspend_key(bytes) {
            self.program.undo_suspension();
        }
    }

    pub fn write(&mut self, write: Write) -> Result<Written, Failure> {
        if write.key.as_ref().is_some_and(|key| key.len() > LONGEST_WRITE_KEY) {
            return Err(Failure::new(
                Fault::BadRequest,
                "a write's key may have 256 bytes at most",
            ));
        }
        if write.key.as_ref().is_some_and(|key| self.write_keys.contains(key)) {
            return Ok(Written::Before);
        }
        if write.if_unchanged.is_some_and(|marks| marks != self.marks()) {
            return Ok(Written::Refused);
        }
        if !self.program.has_room() {
            return Err(Failure::new(
                Fault::Refused,
                "the program is not reading its input; try again when it does",
            ));
        }
        self.write_keys.extend(write.key);
        if self.write_keys.len() > KEPT_WRITE_KEYS {
            self.write_keys.pop_front();
        }
        let modes = self.screen.input_modes();
        let bytes = if write.paste {
            cotter_screen::keys::paste(&write.data.0, modes)
        } else {
            write.data.0
        };
        if write.typed {
            self.type_in(&bytes);
        } else {
            self.program.told_at = Some(Instant::now());
            self.program.write(&bytes);
        }
        Ok(Written::Now)
    }

    /// Saves do not queue up behind a slow disk.
    pub fn save_due(&self) -> Option<Instant> {
        let (first, last) = self.unsaved.filter(|_| !self.is_saving() && self.rest.is_none())?;
        Some((last + QUIET).min(first + SAVE_AT_LATEST))
    }

    /// What a program draws as it ends is not what the user left, so the screen is saved first.
    pub fn begin_rest(&mut self) {
        if self.rest.is_none() && !self.program.was_closed {
            self.rest = Some(Exit { code: 0, signal: None, at: Millis::now(), cause: Cause::Rest });
            self.save();
        }
    }

    pub fn save(&mut self) {
        let scrollback = Scrollback::of(self.screen.history());
        self.disk.submit(Job::Save {
            info: Box::new(Info { exit: self.rest.or(self.info.exit), ..self.info.clone() }),
            scrollback,
            rows: self.screen.rows(),
        });
        self.screen.history().release();
        self.screen.compact();
        self.unsaved = None;
        self.saves_running += 1;
    }

    pub fn saved(&mut self, outcome: &std::io::Result<()>) {
        self.saves_running -= 1;
        if outcome.is_err() {
            let later = Instant::now() + SAVE_AT_LATEST;
            self.unsaved.get_or_insert((later, later));
        }
        if self.rest.is_some() && !self.is_saving() && self.info.exit.is_none() {
            self.program.close();
        }
        cotter_os::release_free_memory();
    }

    pub fn is_saving(&self) -> bool {
        self.saves_running > 0
    }
}
