//! The bytes that put another terminal into the model's state, and take it out again.

use std::io::Write;

use cotter_wire::Size;
use rio_vt::config::colors::{ColorRgb, NamedColor};
use rio_vt::crosswords::grid::Dimensions;
use rio_vt::crosswords::pos::{CharsetIndex, Cursor, Line, StandardCharset};
use rio_vt::crosswords::square::Square;

use crate::emulator::Emulator;
use crate::history::{self, Seam};
use crate::modes::{self, KeyboardStack};
use crate::rows::{self, Grid};

/// Returns a terminal in any state to the one that a shell expects, and leaves its text alone.
pub const RESET: &str = concat!(
    // End a sequence that was cut off, and a held frame.
    "\x18\x1b\\\x1b[?2026l",
    // Leave the alternate screen. Entering it first keeps the cursor, had it been left already.
    // Each screen has its own stack of keyboard flags, and agents push more than once.
    "\x1b[?1049h\x1b[<99u\x1b[=0u\x1b[?1049l\x1b[<99u\x1b[=0u\x1b[>4m",
    // Resetting the region moves the cursor.
    "\x1b7\x1b[r\x1b[?6l\x1b8\x1b[?6l\x1b8",
    "\x1b[?9l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1005l\x1b[?1006l\x1b[?1015l\x1b[?1016l",
    "\x1b[?1l\x1b>\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[?2048l\x1b[4l\x1b[20l\x1b[?7h",
    "\x1b[0m\x1b]8;;\x1b\\\x1b(B\x1b)B\x0f\x1b[0 q\x1b[?25h",
);

macro_rules! put {
    ($out:expr, $($format:tt)*) => {
        // Writing to memory cannot fail.
        drop(write!($out, $($format)*))
    };
}

/// The screens and modes at one moment. The history that precedes them may be on disk, so the
/// owner fetches that and brings it to [`Snapshot::after`].
#[derive(Default)]
pub struct Snapshot {
    viewer_rows: usize,
    main_rows: Vec<u8>,
    /// Whether the history stops in a line that the screen cannot go on from.
    break_line: bool,
    state: Vec<u8>,
}

impl Snapshot {
    pub(crate) fn of(emulator: &mut Emulator, viewer: Size) -> Self {
        let viewer_rows = usize::from(viewer.rows);
        let history = &emulator.history;
        let joins = !history.ragged && viewer.cols == emulator.size.cols;
        let seam = if joins { history.seam } else { Seam::LineEnded };
        let main = emulator.main.as_deref().unwrap_or(emulator.grid());
        let (main_rows, hidden) = paint(main, seam, viewer_rows);
        let break_line = seam != history.seam;
        Self { viewer_rows, main_rows, break_line, state: state(emulator, viewer_rows, hidden) }
    }

    /// Makes the terminal ignore the rest of an image that is passing through.
    pub(crate) fn swallow(&mut self, open_string: Option<u8>) {
        match open_string {
            Some(b']') => put!(self.state, "\x1b]9999;"),
            Some(b'[') => put!(self.state, "\x1b[0<"),
            Some(_) => put!(self.state, "\x1bP999z"),
            None => {}
        }
    }

    /// For a terminal in its usual state. What it shows moves into its scrollback, above `history`.
    pub fn after(self, mut history: Vec<u8>) -> Vec<u8> {
        if self.break_line && !history.is_empty() {
            put!(history, "\r\n");
        }
        history.extend_from_slice(&self.main_rows);
        let mut out = Vec::with_capacity(history.len() + self.state.len() + self.viewer_rows + 64);
        // From any row, this many line feeds scroll away just the rows above the cursor.
        out.resize(self.viewer_rows.saturating_sub(1), b'\n');
        put!(out, "\x1b[0m\x1b[H\x1b[J");
        history::replay(&history, &mut out);
        out.extend_from_slice(&self.state);
        out
    }

    /// For a terminal in any state, whose screen is overwritten and whose scrollback is left.
    pub fn repaint(self) -> Vec<u8> {
        let mut out = format!("{RESET}\x1b[H\x1b[J").into_bytes();
        history::replay(&self.main_rows, &mut out);
        out.extend_from_slice(&self.state);
        out
    }
}

/// Rows that exactly fill the viewer, and how many of the grid's scroll off a shorter one.
fn paint(grid: &Grid, mut seam: Seam, viewer_rows: usize) -> (Vec<u8>, usize) {
    let needed = rows::used(grid).max(grid.cursor.pos.row.0 as usize + 1);
    let count = needed.max(viewer_rows);
    let mut text = Vec::new();
    for row in 0..count {
        if row < grid.screen_lines() {
            seam = rows::write(grid, Line::from(row), seam, &mut text);
        } else {
            put!(text, "\r\n");
        }
    }
    if text.ends_with(b"\r\n") {
        text.truncate(text.len() - 2);
    }
    (text, count - viewer_rows)
}

/// As much of the screen as fits a smaller viewer, to which the program's own output means nothing.
pub(crate) fn excerpt(emulator: &Emulator, viewer: Size) -> Vec<u8> {
    let (grid, (col, row)) = (emulator.grid(), emulator.cursor());
    let height = usize::from(viewer.rows);
    let top = rows::used(grid).max(row + 1).saturating_sub(height).min(row);
    let mut out = format!("\x1b[?2026h\x1b[?6l\x1b[r{PLAIN_PEN}").into_bytes();
    for line in 0..height {
        put!(out, "\x1b[{}H\x1b[K", line + 1);
        if top + line < grid.screen_lines() {
            let cells = &grid[Line::from(top + line)].inner;
            rows::write_cells(
                grid,
                rows::trimmed(grid, &cells[..cells.len().min(viewer.cols.into())]),
                &mut out,
            );
        }
    }
    put!(out, "\x1b[{};{}H\x1b[?2026l", row - top + 1, col + 1);
    out
}

/// All that follows the main screen's text.
fn state(emulator: &mut Emulator, viewer_rows: usize, mut hidden: usize) -> Vec<u8> {
    let mut out = Vec::new();
    let stops = emulator.tab_stops();
    if !stops.iter().copied().eq((8..usize::from(emulator.size.cols) - 1).step_by(8)) {
        put!(out, "\x1b[3g");
        stops.iter().for_each(|stop| put!(out, "\x1b[{}G\x1bH", stop + 1));
    }

    let (grid, modes) = (emulator.grid(), &emulator.modes);
    if let Some(main) = &emulator.main {
        keyboard(&modes.hidden_keyboard, &mut out);
        cursor(main, &main.saved_cursor, hidden, &mut out);
        put!(out, "\x1b[?1049h{PLAIN_PEN}\x1b[H\x1b[J");
        let text;
        (text, hidden) = paint(grid, Seam::LineEnded, viewer_rows);
        history::replay(&text, &mut out);
    } else if modes.hidden_keyboard.flags() != 0 {
        put!(out, "\x1b[?1049h");
        keyboard(&modes.hidden_keyboard, &mut out);
        put!(out, "\x1b[?1049l");
    }
    keyboard(&modes.keyboard, &mut out);
    cursor(grid, &grid.saved_cursor, hidden, &mut out);
    put!(out, "\x1b7{PLAIN_PEN}");

    if emulator.region.len() < grid.screen_lines() {
        let (top, bottom) = (emulator.region.start + 1, emulator.region.end);
        put!(out, "\x1b[{};{}r", top.saturating_sub(hidden), bottom.saturating_sub(hidden));
    }
    if modes.is_set(modes::ORIGIN) {
        put!(out, "\x1b[?6h");
    }
    cursor(grid, &grid.cursor, hidden.max(emulator.origin()), &mut out);

    // A frame that is being held is shown: its end may be far off.
    for (mode, on) in
        modes.unusual().filter(|(mode, _)| ![modes::ORIGIN, modes::SYNCHRONIZED].contains(mode))
    {
        private_mode(mode, on, &mut out);
    }
    let switches = [
        (modes.insert, "\x1b[4h"),
        (modes.newline, "\x1b[20h"),
        (modes.application_keypad, "\x1b="),
        (emulator.charset == CharsetIndex::G1, "\x0e"),
    ];
    switches.iter().filter(|(on, _)| *on).for_each(|(_, sequence)| put!(out, "{sequence}"));
    if modes.modify_other_keys != 0 {
        put!(out, "\x1b[>4;{}m", modes.modify_other_keys);
    }
    if modes.cursor_style != 0 {
        put!(out, "\x1b[{} q", modes.cursor_style);
    }
    for (&index, ColorRgb { r, g, b }) in &emulator.colours {
        put!(out, "\x1b]{};rgb:{r:02x}/{g:02x}/{b:02x}\x1b\\", colour_command(index, 4, 10));
    }
    if !emulator.title.is_empty() {
        put!(out, "\x1b]0;{}\x07", emulator.title.replace(char::is_control, ""));
    }
    out
}

const PLAIN_PEN: &str = "\x1b[0m\x1b]8;;\x1b\\\x1b(B\x1b)B";

/// Places the cursor, with its pen. `top` is the grid's row that the terminal calls the first.
fn cursor(grid: &Grid, cursor: &Cursor<Square>, top: usize, out: &mut Vec<u8>) {
    let row = (cursor.pos.row.0 as usize).saturating_sub(top) + 1;
    let cells = &grid[cursor.pos.row].inner;
    if cursor.should_wrap && cursor.pos.col.0 + 1 == cells.len() {
        // Only writing the last cell leaves a terminal about to wrap.
        let start = cells.len() - if cells[cells.len() - 2].is_wide() { 2 } else { 1 };
        put!(out, "\x1b[{row};{}H", start + 1);
        rows::write_cells(grid, &cells[start..], out);
    } else {
        put!(out, "\x1b[{row};{}H", cursor.pos.col.0 + 1);
    }
    rows::write_style(&cursor.pending_style, out);
    if let Some(link) =
        rows::extras(grid, cursor.template).and_then(|extras| extras.hyperlink.as_ref())
    {
        rows::write_link(Some(link), out);
    }
    for (index, designator) in [(CharsetIndex::G0, '('), (CharsetIndex::G1, ')')] {
        if cursor.charsets[index] == StandardCharset::SpecialCharacterAndLineDrawing {
            put!(out, "\x1b{designator}0");
        }
    }
}

fn private_mode(mode: u16, on: bool, out: &mut Vec<u8>) {
    put!(out, "\x1b[?{mode}{}", if on { 'h' } else { 'l' });
}

fn keyboard(stack: &KeyboardStack, out: &mut Vec<u8>) {
    if stack.base != 0 {
        put!(out, "\x1b[={}u", stack.base);
    }
    stack.pushed.iter().for_each(|flags| put!(out, "\x1b[>{flags}u"));
}

/// The start of an OSC about one colour, given the commands for the palette and the foreground.
fn colour_command(index: usize, palette: usize, foreground: usize) -> String {
    match index.checked_sub(NamedColor::Foreground as usize) {
        Some(offset) => (foreground + offset).to_string(),
        None => format!("{palette};{index}"),
    }
}

pub(crate) fn farewell(emulator: &Emulator) -> Vec<u8> {
    let mut out = RESET.as_bytes().to_vec();
    emulator.modes.undoing().for_each(|(mode, on)| private_mode(mode, on, &mut out));
    emulator
        .colours
        .keys()
        .for_each(|&index| put!(out, "\x1b]{}\x1b\\", colour_command(index, 104, 110)));
    out
}
