//! A model of the terminal that a program draws on. It does no I/O.
//!
//! [`Screen`] takes the program's output and gives back text, a snapshot that restores all of it
//! in another terminal, answers to queries, and the program's reports about itself. [`input`] is
//! the other direction: what a viewer's terminal sends. Only this crate knows which emulator
//! keeps the grid.

mod answers;
mod backlog;
mod emulator;
pub mod history;
pub mod input;
pub mod keys;
mod modes;
mod notices;
mod rows;
mod scanner;
mod snapshot;

use std::panic::{AssertUnwindSafe, catch_unwind};

use cotter_wire::{InputModes, Notice, Size};
use rio_vt::performer::handler::Processor;

pub use answers::{Answerer, Query};
use backlog::Backlog;
use emulator::Emulator;
use history::History;
use scanner::{Piece, Scanner};
pub use snapshot::{RESET, Snapshot};

/// What came of some output, in order.
#[derive(Debug, PartialEq)]
pub enum Output<'a> {
    /// For every viewer. It ends on a whole character or sequence, unless a string is very long.
    Bytes(&'a [u8]),
    /// Output that must reach at most one terminal, since each would answer it.
    Query(&'a [u8], Query),
    Notice(Notice),
}

pub struct Screen {
    scanner: Scanner,
    backlog: Backlog,
    model: Box<Model>,
}

struct Model {
    parser: Processor,
    emulator: Emulator,
    faults: u64,
}

impl Model {
    /// Runs a change. If the emulator panics, the picture is lost but the session is not.
    fn guarded(&mut self, change: impl FnOnce(&mut Self)) {
        if catch_unwind(AssertUnwindSafe(|| change(self))).is_err() {
            self.faults += 1;
            self.parser = Processor::default();
            self.emulator.start_over();
        }
    }

    fn draw(&mut self, bytes: &[u8]) {
        self.guarded(|model| model.parser.advance(&mut model.emulator, bytes));
    }
}

/// Looks into the emulator, which may panic.
fn or_nothing(look: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    catch_unwind(AssertUnwindSafe(look)).unwrap_or_default()
}

impl Screen {
    pub fn new(size: Size, scrollback: usize) -> Self {
        let emulator = Emulator::new(size, History::new(scrollback));
        Self {
            scanner: Scanner::default(),
            backlog: Backlog::default(),
            model: Box::new(Model { parser: Processor::default(), emulator, faults: 0 }),
        }
    }

    /// Takes output that may be cut anywhere. An unfinished sequence waits for its end.
    pub fn feed(&mut self, bytes: &[u8], mut emit: impl FnMut(Output<'_>)) {
        let Self { scanner, backlog, model } = self;
        scanner.scan(bytes, |piece| {
            if let (Piece::Drawing(bytes), Some(depth)) = (piece, model.emulator.depth())
                && backlog.add(bytes)
            {
                emit(Output::Bytes(bytes));
                return backlog.shed(depth, |bytes| model.draw(bytes));
            }
            backlog.take().for_each(|bytes| model.draw(&bytes));
            if !matches!(piece, Piece::Drawing(_)) {
                // The emulator may never see this piece, which ends any sequence that was left open.
                model.draw(&[scanner::CAN]);
            }
            let query = match piece {
                Piece::Drawing(_) | Piece::Opaque(_) => None,
                Piece::Control(sequence) => answers::control(sequence, &model.emulator),
                Piece::String(string) => answers::string(string, &model.emulator),
            };
            if let Some(query) = query {
                return emit(Output::Query(piece.bytes(), query));
            }
            emit(Output::Bytes(piece.bytes()));
            match piece {
                Piece::Control(b"\x1b[!p") => model.guarded(|model| model.emulator.soft_reset()),
                Piece::Drawing(bytes) | Piece::Control(bytes) => model.draw(bytes),
                Piece::String(string) if string.is_drawing() => {
                    model.draw(string.bytes);
                    model.draw(b"\x1b\\");
                }
                Piece::String(string) => {
                    notices::parse(string).into_iter().map(Output::Notice).for_each(&mut emit)
                }
                Piece::Opaque(_) => {}
            }
            if std::mem::take(&mut model.emulator.rang) {
                emit(Output::Notice(Notice::Bell));
            }
        });
    }

    /// With all output so far in it. The backlog changes only the grid and the history.
    fn drawn(&mut self) -> &mut Model {
        self.backlog.take().for_each(|bytes| self.model.draw(&bytes));
        &mut self.model
    }

    /// The start of a sequence that the program never finished.
    pub fn take_unfinished(&mut self) -> Vec<u8> {
        self.scanner.take_held()
    }

    pub fn resize(&mut self, size: Size) {
        self.drawn().guarded(|model| model.emulator.resize(size));
    }

    /// Frees what a burst of output left behind.
    pub fn compact(&mut self) {
        self.drawn().guarded(|model| model.emulator.compact());
    }

    /// What restores this screen in a terminal of `viewer` size, after which output can go on.
    pub fn snapshot(&mut self, viewer: Size) -> Snapshot {
        let mut snapshot = Snapshot::default();
        self.drawn().guarded(|model| snapshot = Snapshot::of(&mut model.emulator, viewer));
        snapshot.swallow(self.scanner.open_string());
        snapshot
    }

    /// Draws what fits on a smaller viewer, over whatever that shows.
    pub fn excerpt(&mut self, viewer: Size) -> Vec<u8> {
        or_nothing(|| snapshot::excerpt(&self.drawn().emulator, viewer))
    }

    /// [`RESET`], and the undoing of what only some programs change.
    pub fn farewell(&self) -> Vec<u8> {
        snapshot::farewell(&self.model.emulator)
    }

    /// The visible rows down to the last that is used, in the form of [`history`].
    pub fn rows(&mut self) -> Vec<u8> {
        or_nothing(|| self.drawn().emulator.visible_rows())
    }

    pub fn history(&mut self) -> &mut History {
        &mut self.drawn().emulator.history
    }

    /// How often the emulator failed and the picture was lost.
    pub fn faults(&self) -> u64 {
        self.model.faults
    }

    pub fn size(&self) -> Size {
        self.model.emulator.size
    }

    pub fn title(&self) -> &str {
        &self.model.emulator.title
    }

    /// Column and row, from 0.
    pub fn cursor(&mut self) -> (u16, u16) {
        let (col, row) = self.drawn().emulator.cursor();
        (col as u16, row as u16)
    }

    pub fn is_alternate(&self) -> bool {
        self.model.emulator.main.is_some()
    }

    /// The program has begun a synchronized update, and not ended it.
    pub fn is_mid_frame(&self) -> bool {
        self.model.emulator.modes.is_set(modes::SYNCHRONIZED)
    }

    pub fn input_modes(&self) -> InputModes {
        let modes = &self.model.emulator.modes;
        InputModes {
            application_cursor: modes.is_set(modes::APPLICATION_CURSOR),
            bracketed_paste: modes.is_set(modes::BRACKETED_PASTE),
            kitty_flags: modes.keyboard.flags(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_the_emulator_costs_only_the_picture() {
        let mut screen = Screen::new(Size::new(10, 2), 100);
        screen.feed(b"\x1b[?2004hkept\r\nlost\r\n", |_| {});
        screen.drawn().guarded(|_| panic!("a fault in the emulator"));
        screen.feed(b"after", |_| {});

        assert_eq!(history::plain(&screen.rows()), "after\n");
        assert_eq!(history::plain(screen.history().newest()), "kept\n");
        assert!(screen.input_modes().bracketed_paste);
        assert_eq!(screen.faults(), 1);
    }
}
