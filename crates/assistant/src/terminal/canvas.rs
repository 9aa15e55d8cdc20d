//! The terminal: finished lines scroll away as its own, and a few live rows stay below them.

use std::io::{self, Write};

use anstyle::Style;
use cotter_conversation::harmless;
use crossterm::terminal;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const USUAL_SIZE: (u16, u16) = (80, 24);
const TAB: &str = "    ";

/// One row of the screen, which fits its width.
#[derive(Default)]
pub struct Row {
    pub style: Style,
    pub text: String,
}

#[derive(Default)]
pub struct Frame {
    pub rows: Vec<Row>,
    /// Row and column. Without it the cursor is hidden.
    pub cursor: Option<(usize, usize)>,
}

/// Untrusted text, cut into rows wherever they are full.
pub fn fold(text: &str, width: usize) -> Vec<String> {
    let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
    for character in harmless(text).replace('\t', TAB).chars() {
        let own = character.width().unwrap_or(0);
        if character == '\n' || (used > 0 && used + own > width) {
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
        if character != '\n' {
            row.push(character);
            used += own;
        }
    }
    rows.push(row);
    rows
}

impl Row {
    /// The start of a text.
    pub fn clipped(style: Style, text: &str, width: usize) -> Self {
        let start = &text[..text.floor_char_boundary(8 * width)];
        let mut rows = fold(start, width.saturating_sub(1));
        let mark = if rows.len() > 1 { "…" } else { "" };
        Self { style, text: rows.swap_remove(0) + mark }
    }
}

pub struct Canvas {
    /// The widths of the live rows up to the cursor, which ends the last.
    drawn: Vec<usize>,
    has_colour: bool,
}

impl Canvas {
    pub fn open() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let canvas = Self { drawn: Vec::new(), has_colour: !anstyle_query::no_color() };
        canvas.write("\x1b[?2004h").map(|()| canvas)
    }

    /// Columns and rows.
    pub fn size() -> (usize, usize) {
        let (columns, rows) = terminal::size()
            .ok()
            .filter(|&(columns, rows)| columns > 0 && rows > 0)
            .unwrap_or(USUAL_SIZE);
        (columns.into(), rows.into())
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(text.as_bytes()).and_then(|()| out.flush())
    }

    /// A narrower terminal has folded the rows that were drawn for a wider one.
    fn erase(&mut self, columns: usize) -> String {
        let rows: usize = self.drawn.drain(..).map(|width| width.div_ceil(columns).max(1)).sum();
        format!("\r{}\x1b[J", up(rows.saturating_sub(1)))
    }

    /// `finished` is whole lines, and `signal` goes out in the same write.
    pub fn paint(&mut self, finished: &str, mut frame: Frame, signal: &str) -> io::Result<()> {
        let (columns, height) = Self::size();
        // What has scrolled off the top could never be erased.
        let excess = frame.rows.len().saturating_sub(height);
        frame.rows.drain(..excess);
        let last = frame.rows.len().saturating_sub(1);
        let (row, column) =
            frame.cursor.map_or((last, 0), |(row, column)| (row.saturating_sub(excess), column));

        let mut out = format!("\x1b[?2026h\x1b[?25l{}", self.erase(columns));
        let finished = if self.has_colour { finished.into() } else { harmless(finished) };
        out += &finished.replace('\n', "\r\n");
        let styled = |Row { style, text }: &Row| {
            let style = if self.has_colour { *style } else { style.fg_color(None) };
            format!("{style}{text}{style:#}")
        };
        // With wrapping off, a terminal that takes an emoji to be wider still moves no row.
        out += &format!(
            "\x1b[?7l{}\x1b[?7h",
            frame.rows.iter().map(styled).collect::<Vec<_>>().join("\r\n")
        );
        let cursor = if frame.cursor.is_some() { "\x1b[?25h" } else { "" };
        out += &format!("{}\x1b[{}G{cursor}\x1b[?2026l{signal}", up(last - row), column + 1);
        self.drawn =
            frame.rows[..row].iter().map(|row| row.text.width()).chain([column + 1]).collect();
        self.write(&out)
    }

    fn leave(&mut self) -> io::Result<()> {
        let erasure = self.erase(Self::size().0);
        let written = self.write(&format!("{erasure}\x1b[?2004l\x1b[?25h"));
        terminal::disable_raw_mode().and(written)
    }

    /// Returns once the shell has it go on.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.leave()?;
        cotter_os::process::signal(std::process::id(), cotter_os::signals::SIGTSTP)?;
        terminal::enable_raw_mode()?;
        self.write("\x1b[?2004h")
    }
}

fn up(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("\x1b[{rows}A") }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        let _ = self.leave();
    }
}
