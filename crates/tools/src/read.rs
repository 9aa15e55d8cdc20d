//! `read`, which holds one window of the file at a time.

use std::io::{self, BufRead, BufReader, Read};

use crate::output::{Failure, size};
use crate::{
    Cancel, Cap, Details, Environment, Fault, MOST_BYTES, MOST_LINES, Opened, Output, Result,
    paths, picture,
};

/// How much of its start tells what a file is.
const SAMPLE: u64 = 4096;

pub fn read(
    environment: &dyn Environment,
    given: &str,
    offset: u64,
    limit: Option<u64>,
    cancel: &Cancel,
) -> Result<Output> {
    let failed = Failure::of_file(given);
    let Opened { mut reader, length } =
        environment.open(&paths::healed(environment, given)).map_err(&failed)?;
    let mut start = Vec::with_capacity(SAMPLE as usize);
    reader.by_ref().take(SAMPLE).read_to_end(&mut start).map_err(&failed)?;
    let mut whole = start.as_slice().chain(reader);
    if start.contains(&0) {
        let why = match (picture::format_of(&start), &start[..]) {
            (Some(format), _) => match picture::show(&mut whole, format) {
                Ok(shown) => return Ok(shown),
                Err(why) => format!(" It starts like an image, but {why}."),
            },
            (_, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
                " It looks like UTF-16, which `iconv -f UTF-16` prints.".to_owned()
            }
            _ => String::new(),
        };
        return Ok(Output::text(format!("{given} is a binary file of {}.{why}", size(length))));
    }

    let mut reader = BufReader::with_capacity(if offset > 1 { 128 << 10 } else { 8 << 10 }, whole);
    let (skipped, _) = skip_lines(&mut reader, offset - 1, cancel).map_err(&failed)?;
    // Room for a line end after the most that is shown, and for a byte that tells of more.
    let mut window = Vec::with_capacity((length as usize).min(MOST_BYTES) + 2);
    reader.by_ref().take(MOST_BYTES as u64 + 2).read_to_end(&mut window).map_err(&failed)?;
    if window.is_empty() && offset > 1 {
        return Err(Fault::OffsetPastEnd
            .saying(format!("{given} has {skipped} lines, so there is none at offset {offset}.")));
    }

    let wanted = limit.unwrap_or(u64::MAX).min(MOST_LINES as u64) as usize;
    let ends = memchr::memchr_iter(b'\n', &window)
        .map(|at| (at, at + 1))
        .chain((!window.ends_with(b"\n")).then_some((window.len(), window.len())));
    let (lines, end) = ends
        .take(wanted)
        .take_while(|&(text_end, _)| text_end <= MOST_BYTES)
        .fold((0, 0), |(lines, _), (_, end)| (lines + 1, end));
    let (mut notes, mut details) = (Vec::new(), Details::default());
    let shown = if lines == 0 {
        let mut line = window.as_slice().chain(reader);
        let (_, bytes) = skip_lines(&mut line, 1, cancel).map_err(&failed)?;
        details.truncated_by = Some(Cap::Bytes);
        details.next_offset = (!line.fill_buf().map_err(&failed)?.is_empty()).then_some(offset + 1);
        notes.push(format!("Line {offset} has {}, and this is its start. `sed -n {offset}p FILE | tail -c +{}` prints the rest.", size(bytes), boundary(&window) + 1));
        &window[..boundary(&window)]
    } else {
        if end < window.len() {
            details.next_offset = Some(offset + lines as u64);
            details.truncated_by = (limit != Some(lines as u64))
                .then_some(if lines == MOST_LINES { Cap::Lines } else { Cap::Bytes });
        }
        &window[..end]
    };
    if shown.contains(&0) {
        return Ok(Output::text(format!("{given} is a binary file of {}.", size(length))));
    }
    let text = String::from_utf8_lossy(shown);
    notes.extend(
        (text.len() != shown.len())
            .then(|| "Some bytes are not UTF-8, and are shown as \u{fffd}.".to_owned()),
    );
    notes.extend(
        details.next_offset.map(|next| format!("There is more: go on with offset={next}.")),
    );
    details.truncated = details.truncated_by.is_some();
    Ok(Output::noted(&text, &notes, details))
}

/// The last start of a character that is within the cap.
fn boundary(window: &[u8]) -> usize {
    (MOST_BYTES - 3..=MOST_BYTES).rfind(|&at| window[at] & 0xc0 != 0x80).unwrap_or(MOST_BYTES)
}

/// Returns how many lines and bytes there were. A last line needs no end.
fn skip_lines(reader: &mut impl BufRead, count: u64, cancel: &Cancel) -> io::Result<(u64, u64)> {
    let (mut lines, mut bytes, mut is_in_line) = (0, 0, false);
    while lines < count {
        if cancel.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let chunk = reader.fill_buf()?;
        let Some(&last) = chunk.last() else { return Ok((lines + u64::from(is_in_line), bytes)) };
        let here = (memchr::memchr_iter(b'\n', chunk).count() as u64).min(count - lines);
        let final_end = (lines + here == count)
            .then(|| memchr::memchr_iter(b'\n', chunk).nth(here as usize - 1))
            .flatten();
        let used = final_end.map_or(chunk.len(), |at| at + 1);
        (lines, bytes, is_in_line) = (lines + here, bytes + used as u64, last != b'\n');
        reader.consume(used);
    }
    Ok((lines, bytes))
}
