//! Matching that overlooks what models get wrong: compatibility forms (NFKC), curly quotes, dashes,
//! odd spaces, line ends, and space at the end of a line.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::occurrences;

/// A text as it is compared, and the way back to its own bytes.
#[derive(Default)]
pub struct Folded {
    text: Vec<u8>,
    /// Where the two differ, in order.
    changes: Vec<Change>,
}

struct Change {
    folded: Range<usize>,
    original: Range<usize>,
}

fn plain(character: char) -> char {
    match character {
        '‘' | '’' | '‚' | '‛' => '\'',
        '“' | '”' | '„' | '‟' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        other => other,
    }
}

/// Whether normalising may join it to the character before.
fn leans_back(character: char) -> bool {
    is_combining_mark(character)
        || matches!(character, '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}')
}

fn without_last_space(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii_end();
    let last = line.last().filter(|byte| !byte.is_ascii()).and_then(|_| line.utf8_chunks().last());
    let space = last
        .filter(|last| last.invalid().is_empty())
        .map_or(0, |last| last.valid().len() - last.valid().trim_end().len());
    &line[..line.len() - space]
}

impl Folded {
    pub fn of(original: &[u8]) -> Self {
        let (mut folded, mut start) =
            (Self { text: Vec::with_capacity(original.len()), changes: Vec::new() }, 0);
        for end in memchr::memchr2_iter(b'\n', b'\r', original).chain([original.len()]) {
            // The second half of a CR LF.
            let Some(line) = original.get(start..end) else { continue };
            let kept = without_last_space(line);
            folded.add(kept, start);
            if kept.len() < line.len() {
                folded.change(start + kept.len()..end, b"");
            }
            start = end + 1 + usize::from(original[end..].starts_with(b"\r\n"));
            match original.get(end) {
                Some(b'\r') => folded.change(end..start, b"\n"),
                ending => folded.text.extend(ending),
            }
        }
        folded
    }

    fn change(&mut self, original: Range<usize>, to: &[u8]) {
        self.changes.push(Change { folded: self.text.len()..self.text.len() + to.len(), original });
        self.text.extend_from_slice(to);
    }

    /// `at` is where these bytes of a line lie in the original.
    fn add(&mut self, bytes: &[u8], mut at: usize) {
        if bytes.is_ascii() {
            return self.text.extend_from_slice(bytes);
        }
        let mut normal = String::new();
        for chunk in bytes.utf8_chunks() {
            let mut rest = chunk.valid();
            while !rest.is_empty() {
                // The last of a run of ASCII may have an accent after it.
                let ascii = rest
                    .bytes()
                    .position(|byte| !byte.is_ascii())
                    .map_or(rest.len(), |other| other.saturating_sub(1));
                let cluster = || {
                    rest.char_indices()
                        .skip(1)
                        .find(|&(_, next)| !leans_back(next))
                        .map_or(rest.len(), |(end, _)| end)
                };
                let (piece, after) = rest.split_at(if ascii > 0 { ascii } else { cluster() });
                normal.clear();
                if !piece.is_ascii() {
                    normal.extend(piece.nfkc().map(plain));
                }
                match normal.is_empty() || normal == piece {
                    true => self.text.extend_from_slice(piece.as_bytes()),
                    false => self.change(at..at + piece.len(), normal.as_bytes()),
                }
                (at, rest) = (at + piece.len(), after);
            }
            self.text.extend_from_slice(chunk.invalid());
            at += chunk.invalid().len();
        }
    }

    /// The original's offset, before or after any space that was dropped there. `None` inside a change.
    fn offset(&self, at: usize, is_after_space: bool) -> Option<usize> {
        let is_passed = |change: &Change| {
            change.folded.start < at || (is_after_space && change.folded.end == at)
        };
        match self.changes[..self.changes.partition_point(is_passed)].last() {
            Some(last) => Some(last.original.end + at.checked_sub(last.folded.end)?),
            None => Some(at),
        }
    }

    /// The spans of the original that `wanted` may mean.
    pub fn find(&self, wanted: &str) -> Vec<Range<usize>> {
        let needle = Self::of(wanted.as_bytes()).text;
        let last_line = wanted.rsplit(['\n', '\r']).next().unwrap_or_default();
        // It was dropped from the needle, but counts unless the file's line ends there too.
        let last_space: String = last_line[last_line.trim_end().len()..].nfkc().collect();
        let starts_with_space = wanted
            .starts_with(|first: char| first.is_whitespace() && !matches!(first, '\n' | '\r'));
        let span = |found: Range<usize>| {
            let end = match &self.text[found.end..] {
                _ if last_space.is_empty() => self.offset(found.end, false),
                [] | [b'\n', ..] => self.offset(found.end, true),
                rest if rest.starts_with(last_space.as_bytes()) => {
                    self.offset(found.end + last_space.len(), false)
                }
                _ => None,
            };
            Some(self.offset(found.start, !starts_with_space)?..end?)
        };
        if needle.is_empty() {
            return Vec::new();
        }
        occurrences(&self.text, &needle).filter_map(span).take(super::MOST_MATCHES).collect()
    }
}
