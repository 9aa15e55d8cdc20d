//! Scrollback, as blocks of text: cells would cost ten times the memory.
//!
//! Each row starts and ends with a plain pen, and holds no sequences but colours and links. A row
//! that ends its line is followed by CR LF. A row that goes on from the one before starts with a
//! marker, which [`replay`], [`ansi`] and [`plain`] each turn into what their reader needs.

use std::collections::VecDeque;
use std::sync::Arc;

/// Marks a row whose first character makes a terminal wrap to it.
pub(crate) const WRAPS: u8 = 0x1f;
/// Marks a row that a terminal has to be pushed onto.
pub(crate) const FORCED_WRAP: u8 = 0x1e;

const BLOCK_BYTES: usize = 32 << 10;
/// The fewest that a full history is cut into.
const BLOCKS: usize = 16;
/// Only rows with a colour or a link on every cell come near this.
const MAX_BYTES: usize = 256 << 20;

/// What the last row left for the next to go on from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Seam {
    #[default]
    LineEnded,
    Full,
    /// One cell is free, as a wide character did not fit.
    Short,
}

#[derive(Clone, Debug)]
pub struct Block {
    /// Counts up, and is never used twice.
    pub id: u64,
    /// Absent once the owner has put it away; see [`History::release`].
    pub text: Option<Arc<Vec<u8>>>,
    rows: usize,
    bytes: usize,
}

pub struct History {
    limit: usize,
    blocks: VecDeque<Block>,
    sealed_rows: usize,
    sealed_bytes: usize,
    next_id: u64,
    newest: Vec<u8>,
    newest_rows: usize,
    pub(crate) seam: Seam,
    /// The unfinished line has rows of several widths, so it cannot be joined to the screen.
    pub(crate) ragged: bool,
}

impl History {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            blocks: VecDeque::new(),
            sealed_rows: 0,
            sealed_bytes: 0,
            next_id: 0,
            newest: Vec::new(),
            newest_rows: 0,
            seam: Seam::default(),
            ragged: false,
        }
    }

    pub(crate) fn push(&mut self, write_row: impl FnOnce(Seam, &mut Vec<u8>) -> Seam) {
        if self.limit == 0 {
            return;
        }
        self.seam = write_row(self.seam, &mut self.newest);
        self.ragged &= self.seam != Seam::LineEnded;
        self.newest_rows += 1;
        // Whole blocks are dropped, so they must be small beside the limit.
        if self.newest.len() >= BLOCK_BYTES || self.newest_rows * BLOCKS >= self.limit {
            self.seal();
        }
    }

    fn seal(&mut self) {
        let (rows, bytes) = (std::mem::take(&mut self.newest_rows), self.newest.len());
        let text = Some(Arc::new(self.newest.clone()));
        self.newest.clear();
        self.blocks.push_back(Block { id: self.next_id, text, rows, bytes });
        self.next_id += 1;
        self.sealed_rows += rows;
        self.sealed_bytes += bytes;
        while let Some(oldest) = self.blocks.pop_front_if(|oldest| {
            self.sealed_rows - oldest.rows >= self.limit || self.sealed_bytes > MAX_BYTES
        }) {
            self.sealed_rows -= oldest.rows;
            self.sealed_bytes -= oldest.bytes;
        }
    }

    /// More than it ever holds: its limit, the block that reaches past that, and the newest.
    pub(crate) fn most_rows(&self) -> usize {
        self.limit + 2 * (self.limit / BLOCKS + 1)
    }

    pub(crate) fn clear(&mut self) {
        *self = Self { next_id: self.next_id, ..Self::new(self.limit) };
    }

    /// The full blocks, oldest first. [`History::newest`] follows them.
    pub fn blocks(&self) -> Vec<Block> {
        self.blocks.iter().cloned().collect()
    }

    pub fn newest(&self) -> &[u8] {
        &self.newest
    }

    /// Lets go of the text of all full blocks, which the owner now keeps.
    pub fn release(&mut self) {
        self.blocks.iter_mut().for_each(|block| block.text = None);
        self.newest.shrink_to_fit();
    }
}

fn replace_markers(rows: &[u8], out: &mut Vec<u8>, replacement: impl Fn(u8) -> &'static [u8]) {
    let mut done = 0;
    for marker in memchr::memchr2_iter(WRAPS, FORCED_WRAP, rows) {
        out.extend_from_slice(&rows[done..marker]);
        if marker > 0 {
            out.extend_from_slice(replacement(rows[marker]));
        }
        done = marker + 1;
    }
    out.extend_from_slice(&rows[done..]);
}

/// Appends rows for a terminal, which wraps long lines itself and so can reflow and copy them.
pub fn replay(rows: &[u8], out: &mut Vec<u8>) {
    // A wide blank wraps from a short row as well as from a full one.
    replace_markers(
        rows,
        out,
        |marker| if marker == WRAPS { b"" } else { "\u{3000}\r\x1b[K".as_bytes() },
    );
}

/// A line of text for each row, with its colours and links.
pub fn ansi(rows: &[u8]) -> String {
    let mut text = Vec::with_capacity(rows.len());
    replace_markers(rows, &mut text, |_| b"\n");
    text.retain(|&byte| byte != b'\r');
    if text.last().is_some_and(|&last| last != b'\n') {
        text.push(b'\n');
    }
    String::from_utf8_lossy(&text).into_owned()
}

/// A line of bare text for each row.
pub fn plain(rows: &[u8]) -> String {
    let mut text = String::with_capacity(rows.len());
    for line in ansi(rows).lines() {
        let mut parts = line.split('\x1b');
        text.extend(parts.next());
        text.extend(parts.map(|part| match part.as_bytes().first() {
            Some(b'[') => part.split_once('m').map_or("", |(_, after)| after),
            Some(b'\\') => &part[1..],
            _ => "",
        }));
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}
