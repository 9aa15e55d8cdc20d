//! `bash`, which holds only the end of the output, and writes all of a long one to a file.

mod clean;

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clean::Cleaner;

use crate::output::size;
use crate::{
    Cancel, Cap, Details, Ending, Environment, Execution, Fault, MOST_BYTES, MOST_LINES, Output,
    Result, Tools,
};

const PACE: Duration = Duration::from_millis(100);
/// What can be shown, the line end after it, and the one before.
const KEPT: usize = MOST_BYTES + 2;
/// So that `yes` cannot fill the disk.
const LARGEST_SPILL: u64 = 4 << 30;

pub fn run(
    tools: &Tools,
    command: &str,
    timeout: Option<Duration>,
    cancel: &Cancel,
    progress: &mut dyn FnMut(&str),
) -> Result<Output> {
    let environment = tools.environment.as_ref();
    let command = tools
        .command_prefix
        .as_ref()
        .map_or_else(|| command.to_owned(), |prefix| format!("{prefix}\n{command}"));
    let mut execution = Execution {
        command,
        cwd: environment.cwd().to_owned(),
        variables: Default::default(),
        inherits: true,
        timeout,
    };
    tools
        .prepare
        .iter()
        .try_for_each(|prepare| prepare(&mut execution))
        .map_err(|why| Fault::Io.saying(why))?;

    let (mut capture, mut cleaner) = (Capture::default(), Cleaner::default());
    let (mut told_at, mut told_bytes) = (None::<Instant>, 0);
    let ending = environment.run(&execution, cancel, &mut |chunk| {
        capture.add(cleaner.clean(chunk), environment);
        if capture.bytes > told_bytes && told_at.is_none_or(|at| at.elapsed() >= PACE) {
            (told_at, told_bytes) = (Some(Instant::now()), capture.bytes);
            progress(&String::from_utf8_lossy(capture.shown().0));
        }
    });
    let ending = ending.map_err(|error| {
        let advice = if error.kind() == io::ErrorKind::ArgumentListTooLong {
            "; write it to a file, and run that"
        } else {
            ""
        };
        Fault::Io.saying(format!("Cannot run bash in {}: {error}{advice}", execution.cwd.display()))
    })?;
    Ok(capture.conclude(ending))
}

#[derive(Default)]
struct Capture {
    tail: Vec<u8>,
    bytes: u64,
    line_ends: u64,
    /// Of the last line, without its end.
    last_line: Range<u64>,
    spill: Option<(PathBuf, Box<dyn Write>)>,
    /// Why the file does not hold it all.
    spill_problem: Option<String>,
}

impl Capture {
    fn lines(&self) -> u64 {
        self.line_ends + u64::from(self.tail.last().is_some_and(|&last| last != b'\n'))
    }

    fn add(&mut self, chunk: &[u8], environment: &dyn Environment) {
        let Some((&last, before_last)) = chunk.split_last() else { return };
        let own_start = memchr::memrchr(b'\n', before_last).map(|end| self.bytes + end as u64 + 1);
        let start = own_start
            .or(self.tail.ends_with(b"\n").then_some(self.bytes))
            .unwrap_or(self.last_line.start);
        self.bytes += chunk.len() as u64;
        self.last_line = start..self.bytes - u64::from(last == b'\n');
        self.line_ends += memchr::memchr_iter(b'\n', chunk).count() as u64;

        let is_too_much = self.last_line.end > MOST_BYTES as u64
            || self.line_ends + u64::from(last != b'\n') > MOST_LINES as u64;
        if is_too_much && self.spill_problem.is_none() {
            self.spill_problem =
                self.write_out(chunk, environment).err().map(|error| error.to_string());
        }
        let chunk = &chunk[chunk.len().saturating_sub(KEPT)..];
        if self.tail.len() + chunk.len() > 2 * KEPT {
            self.tail.drain(..self.tail.len() + chunk.len() - KEPT);
        }
        self.tail.extend_from_slice(chunk);
    }

    fn write_out(&mut self, chunk: &[u8], environment: &dyn Environment) -> io::Result<()> {
        if self.bytes > LARGEST_SPILL {
            return Err(io::Error::other("it stops at 4 GiB"));
        }
        let (_, file) = match &mut self.spill {
            Some(spill) => spill,
            unopened => {
                let spill = unopened.insert(environment.create_spill()?);
                spill.1.write_all(&self.tail)?;
                spill
            }
        };
        file.write_all(chunk)
    }

    /// The last whole lines that fit or, of a last line that does not, its end.
    fn shown(&self) -> (&[u8], Option<Cap>) {
        let text = self.tail.strip_suffix(b"\n").unwrap_or(&self.tail);
        let is_whole = self.bytes == self.tail.len() as u64;
        let starts =
            memchr::memrchr_iter(b'\n', text).map(|end| end + 1).chain(is_whole.then_some(0));
        match starts
            .take(MOST_LINES)
            .take_while(|start| text.len() - start <= MOST_BYTES)
            .enumerate()
            .last()
        {
            Some((_, 0)) => (&self.tail, None),
            Some((index, start)) => (
                &self.tail[start..],
                Some(if index + 1 == MOST_LINES { Cap::Lines } else { Cap::Bytes }),
            ),
            None => {
                let cut = text.len() - MOST_BYTES;
                (
                    &self.tail[(cut..cut + 4).find(|&at| text[at] & 0xc0 != 0x80).unwrap_or(cut)..],
                    Some(Cap::Bytes),
                )
            }
        }
    }

    fn conclude(self, ending: Ending) -> Output {
        let ((shown, cap), mut notes) = (self.shown(), Vec::new());
        let (text, path) = (
            String::from_utf8_lossy(shown),
            self.spill.as_ref().map(|(path, _)| path.display().to_string()),
        );
        if cap.is_some() {
            let part = match self.last_line.end - self.last_line.start {
                length if length > MOST_BYTES as u64 => {
                    format!("the end of a line of {}, which is the last", size(length))
                }
                _ => format!("the last {}", text.lines().count()),
            };
            let rest = match (&path, &self.spill_problem) {
                (Some(path), None) => format!("All of it is in {path}"),
                (Some(path), Some(why)) => format!("Only its start is in {path}: {why}"),
                (None, why) => {
                    format!("The rest could not be saved: {}", why.as_deref().unwrap_or_default())
                }
            };
            notes.push(format!(
                "This is {part} of {} lines, {} in all. {rest}",
                self.lines(),
                size(self.bytes)
            ));
        }
        let (error, note) = match ending {
            Ending::Exited(0) => (None, text.is_empty().then(|| "No output.".to_owned())),
            Ending::Exited(code) => (Some(Fault::ExitStatus), Some(format!("Exit code {code}."))),
            Ending::TimedOut => {
                (Some(Fault::Timeout), Some("Its time ran out, and it was ended.".to_owned()))
            }
            Ending::Cancelled => (Some(Fault::Cancelled), Some("It was cancelled.".to_owned())),
        };
        notes.extend(note);
        let details = Details {
            error,
            truncated: cap.is_some(),
            truncated_by: cap,
            exit_code: if let Ending::Exited(code) = ending { Some(code) } else { None },
            total_lines: Some(self.lines()),
            total_bytes: Some(self.bytes),
            full_output_path: path,
            ..Details::default()
        };
        Output::noted(&text, &notes, details)
    }
}
