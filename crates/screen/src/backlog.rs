//! Output that only scrolls, kept undrawn until somebody looks.
//!
//! In a flood, most lines are out of the scrollback again before anybody could have seen them there.
//! So lines of text and colours wait here, and once enough have followed to push one out, only the
//! pen that it leaves is drawn. Anything else that a program writes has the backlog drawn first.

use std::collections::VecDeque;

use crate::scanner::ESC;

const CHUNK_BYTES: usize = 32 << 10;
/// Past this the oldest is drawn after all, so that a look never has long to wait.
const MOST_BYTES: usize = 4 << 20;

#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    lines: usize,
}

#[derive(Default)]
pub struct Backlog {
    chunks: VecDeque<Chunk>,
    lines: usize,
    bytes: usize,
}

/// Each ESC's sequence, as far as a colour's parameters and the byte after them.
fn sequences(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(ESC, bytes).map(|start| {
        let parameters =
            bytes[start..].iter().skip(2).take_while(|byte| matches!(byte, b'0'..=b';'));
        &bytes[start..bytes.len().min(start + parameters.count() + 3)]
    })
}

/// Whether these bytes, after that one, can do no more than fill rows from the left and change the pen.
fn only_scrolls(before: u8, bytes: &[u8]) -> bool {
    // It has no branch, and so runs on many bytes at once.
    let is_other = |before: u8, byte: u8| {
        let ends_line = (byte == b'\n') & (before == b'\r');
        (byte < b' ') & (byte != b'\r') & (byte != b'\t') & (byte != ESC) & !ends_line
    };
    let Some((&first, rest)) = bytes.split_first() else { return true };
    sequences(bytes).all(|sequence| matches!(sequence, [_, b'[', .., b'm' | b'K']))
        && !bytes
            .iter()
            .zip(rest)
            .fold(is_other(before, first), |found, (&before, &byte)| found | is_other(before, byte))
}

impl Chunk {
    /// The sequences that still bear on the pen at its end.
    fn pen(&self) -> impl Iterator<Item = &[u8]> {
        let is_reset = |&start: &usize| {
            let sequence = sequences(&self.bytes[start..]).next().unwrap_or_default();
            matches!(sequence, b"\x1b[m" | b"\x1b[0m" | [_, _, b'0', b';', .., b'm'])
        };
        sequences(&self.bytes[memchr::memrchr_iter(ESC, &self.bytes).find(is_reset).unwrap_or(0)..])
    }
}

impl Backlog {
    /// Takes whole sequences, and says whether they can wait.
    pub fn add(&mut self, bytes: &[u8]) -> bool {
        let last = self.chunks.back().and_then(|chunk| chunk.bytes.last());
        if !only_scrolls(last.copied().unwrap_or(0), bytes) {
            return false;
        }
        let mut chunk =
            self.chunks.pop_back_if(|chunk| chunk.bytes.len() < CHUNK_BYTES).unwrap_or_default();
        let lines = memchr::memchr_iter(b'\n', bytes).count();
        chunk.bytes.extend_from_slice(bytes);
        chunk.lines += lines;
        self.chunks.push_back(chunk);
        self.lines += lines;
        self.bytes += bytes.len();
        true
    }

    /// Lets go of the oldest. `depth` lines are enough to leave no trace of what came before them.
    pub fn shed(&mut self, depth: usize, mut draw: impl FnMut(&[u8])) {
        while let Some(oldest) = self
            .chunks
            .pop_front_if(|oldest| self.lines - oldest.lines >= depth || self.bytes > MOST_BYTES)
        {
            self.lines -= oldest.lines;
            self.bytes -= oldest.bytes.len();
            if self.lines >= depth {
                oldest.pen().for_each(&mut draw);
            } else {
                draw(&oldest.bytes);
            }
        }
    }

    pub fn take(&mut self) -> impl Iterator<Item = Vec<u8>> + use<> {
        std::mem::take(self).chunks.into_iter().map(|chunk| chunk.bytes)
    }
}
