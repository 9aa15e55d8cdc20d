//! An edit as a diff. Only the lines that were touched are compared, so a large file costs no more.

use std::io::Write;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::{memchr, memchr_iter, memrchr, memrchr_iter};
use similar::{Algorithm, ChangeTag, capture_diff_slices_deadline};

use super::Plan;
use crate::Details;

const CONTEXT: usize = 4;
/// After this the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
struct Row<'a> {
    tag: ChangeTag,
    /// In the old file and the new: of this line, or else of the next that is in it.
    numbers: [usize; 2],
    line: &'a [u8],
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

impl Plan<'_> {
    /// Each run of whole lines that is touched, and what it becomes.
    fn stretches(&self) -> Vec<(Range<usize>, Vec<u8>)> {
        let text = self.original;
        let start_of = |at: usize| memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
        let end_of = |at: usize| memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1);
        let runs =
            self.splices.chunk_by(|one, next| start_of(next.span.start) < end_of(one.span.end));
        let stretch = |run: &[super::Splice]| {
            let whole = start_of(run[0].span.start)..end_of(run[run.len() - 1].span.end);
            (whole.clone(), self.parts_of(whole, run).concat())
        };
        runs.map(stretch).collect()
    }

    /// Those of the stretches, and enough of those around them.
    fn rows<'a>(&'a self, stretches: &'a [(Range<usize>, Vec<u8>)]) -> Vec<Row<'a>> {
        let (text, deadline) = (self.original, Some(Instant::now() + PATIENCE));
        let (mut rows, mut numbers, mut done) = (Vec::new(), [1, 1], 0);
        let mut push = |numbers: &mut [usize; 2], tag, line| {
            rows.push(Row { tag, numbers: *numbers, line });
            numbers[0] += usize::from(tag != ChangeTag::Insert);
            numbers[1] += usize::from(tag != ChangeTag::Delete);
        };
        for (index, (stretch, replacement)) in stretches.iter().enumerate() {
            let gap = &text[done..stretch.start];
            let (passed, before) =
                gap.split_at(memrchr_iter(b'\n', gap).nth(CONTEXT).map_or(0, |end| end + 1));
            let passed = memchr_iter(b'\n', passed).count();
            numbers = numbers.map(|number| number + passed);
            lines(before).into_iter().for_each(|line| push(&mut numbers, ChangeTag::Equal, line));

            let (old, new) = (lines(&text[stretch.clone()]), lines(replacement));
            for operation in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
                operation
                    .iter_changes(&old, &new)
                    .for_each(|change| push(&mut numbers, change.tag(), change.value()));
            }
            let gap = &text
                [stretch.end..stretches.get(index + 1).map_or(text.len(), |(next, _)| next.start)];
            let after =
                &gap[..memchr_iter(b'\n', gap).nth(CONTEXT - 1).map_or(gap.len(), |end| end + 1)];
            lines(after).into_iter().for_each(|line| push(&mut numbers, ChangeTag::Equal, line));
            done = stretch.end + after.len();
        }
        rows
    }

    pub fn describe(&self, name: &Path) -> Details {
        let stretches = self.stretches();
        let rows = self.rows(&stretches);
        let is_change = |row: &Row<'_>| row.tag != ChangeTag::Equal;
        let is_near = |&index: &usize| {
            rows[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)]
                .iter()
                .any(is_change)
        };
        let shown: Vec<_> = (0..rows.len()).filter(is_near).map(|index| rows[index]).collect();
        let hunks: Vec<_> = shown
            .chunk_by(|row, next| {
                next.numbers[0] == row.numbers[0] + usize::from(row.tag != ChangeTag::Insert)
            })
            .collect();
        let (patch, patch_base64) = match String::from_utf8(patch(name, &hunks)) {
            Ok(text) => (Some(text), None),
            Err(other) => (None, Some(BASE64_STANDARD.encode(other.as_bytes()))),
        };
        let first_changed_line = shown.iter().find(|row| is_change(row)).map(|row| row.numbers[1]);
        Details {
            first_changed_line,
            diff: Some(display(&hunks)),
            patch,
            patch_base64,
            ..Details::default()
        }
    }
}

fn display(hunks: &[&[Row<'_>]]) -> String {
    let width = hunks
        .iter()
        .flat_map(|hunk| hunk.last())
        .flat_map(|row| row.numbers)
        .max()
        .unwrap_or(1)
        .to_string()
        .len();
    let line = |row: &Row<'_>| {
        let number = row.numbers[usize::from(row.tag == ChangeTag::Insert)];
        format!(
            "{}{number:>width$} {}\n",
            row.tag,
            String::from_utf8_lossy(row.line).trim_end_matches(['\n', '\r'])
        )
    };
    hunks
        .iter()
        .map(|hunk| hunk.iter().map(line).collect::<String>())
        .collect::<Vec<_>>()
        .join(&format!(" {:>width$} ...\n", ""))
}

fn patch(name: &Path, hunks: &[&[Row<'_>]]) -> Vec<u8> {
    let bytes = name.as_os_str().as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    // As git quotes a name.
    let quoted = |side: &str| match bytes.iter().all(is_plain) {
        true => format!("{side}/{}", name.display()),
        false => {
            let spelled = bytes.iter().map(|&byte| {
                if is_plain(&byte) || byte == b' ' {
                    char::from(byte).into()
                } else {
                    format!("\\{byte:03o}")
                }
            });
            format!("\"{side}/{}\"", spelled.collect::<String>())
        }
    };
    let mut patch = format!("--- {}\n+++ {}\n", quoted("a"), quoted("b")).into_bytes();
    for hunk in hunks {
        let [old, new] = [(0, ChangeTag::Insert), (1, ChangeTag::Delete)].map(|(side, absent)| {
            let count = hunk.iter().filter(|row| row.tag != absent).count();
            format!("{},{count}", hunk[0].numbers[side] - usize::from(count == 0))
        });
        let _ = writeln!(patch, "@@ -{old} +{new} @@");
        for Row { tag, line, .. } in *hunk {
            let _ = write!(patch, "{tag}");
            patch.extend_from_slice(line);
            patch.extend_from_slice(if line.ends_with(b"\n") {
                b""
            } else {
                b"\n\\ No newline at end of file\n"
            });
        }
    }
    patch
}
