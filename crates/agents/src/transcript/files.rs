//! Files of JSON lines as a source of records.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::ops::ControlFlow;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Record, Source, Version};
use crate::json;

/// A longer line is skipped, and counted as unread.
pub const LONGEST_RECORD: usize = 256 << 20;
/// Stands in for one.
pub const OVERLONG: &[u8] = b"\0overlong";
const FIRST_READ: usize = 16 << 10;
const USUAL_READ: usize = 128 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The first `length` bytes of a file that another goes on from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub path: PathBuf,
    pub length: u64,
}

/// Earlier segments and then a growing file, as one run of offsets.
pub struct FileChain {
    earlier: Vec<Segment>,
    path: PathBuf,
    /// Until the file's first record, which names the earlier ones, has been seen.
    find_earlier: Option<fn(&Path) -> Vec<Segment>>,
}

impl FileChain {
    pub fn single(path: PathBuf) -> Self {
        Self { earlier: Vec::new(), path, find_earlier: None }
    }

    pub fn new(path: PathBuf, find_earlier: fn(&Path) -> Vec<Segment>) -> Self {
        Self { find_earlier: Some(find_earlier), ..Self::single(path) }
    }

    fn version(&self) -> Version {
        fs::metadata(&self.path).map_or_else(
            |_| Version::default(),
            |file| Version {
                identity: (file.ino(), self.own_start()),
                length: file.len(),
                modified: (file.mtime(), file.mtime_nsec()),
            },
        )
    }

    fn own_start(&self) -> u64 {
        self.earlier.iter().map(|segment| segment.length).sum()
    }
}

/// A transcript does not exist before its first prompt.
fn open(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

impl Source for FileChain {
    fn files(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
    }

    fn look(&mut self) -> io::Result<Version> {
        let has_record =
            |_: &mut _| find_map(&self.path, 1, |_| Some(())).is_ok_and(|first| first.is_some());
        if let Some(find) = self.find_earlier.take_if(has_record) {
            self.earlier = find(&self.path);
        }
        Ok(self.version())
    }

    fn fingerprint(&self, offset: u64) -> io::Result<u64> {
        const SAMPLE: u64 = 1024;
        let (end, Some(file)) = (offset.saturating_sub(self.own_start()), open(&self.path)?) else {
            return Ok(0);
        };
        let mut sample = vec![0; end.min(SAMPLE) as usize];
        [0, end.saturating_sub(SAMPLE)].into_iter().try_fold(0, |seed, at| {
            let count = file.read_at(&mut sample, at)?;
            Ok(xxh3_64_with_seed(&sample[..count], seed))
        })
    }

    fn scan(
        &self,
        from: u64,
        visit: &mut dyn FnMut(Record<'_>) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        let earlier = self.earlier.iter().map(|segment| (&segment.path, Some(segment.length)));
        let mut start = 0;
        for (path, length) in earlier.chain([(&self.path, None)]) {
            if let Some(file) = open(path)? {
                let mut visit = |end, bytes: &[u8]| {
                    visit(Record { end: start + end, bytes, is_inherited: length.is_some() })
                };
                if lines(&file, from.saturating_sub(start), length.unwrap_or(u64::MAX), &mut visit)?
                    .is_break()
                {
                    return Ok(ControlFlow::Break(()));
                }
            }
            start += length.unwrap_or(0);
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// Visits each line that holds something, with the offset at which its content ends.
///
/// A last line with no line end counts only if it is whole JSON. Otherwise it is still being written.
pub fn lines(
    file: &File,
    from: u64,
    until: u64,
    visit: &mut dyn FnMut(u64, &[u8]) -> ControlFlow<()>,
) -> io::Result<ControlFlow<()>> {
    let mut visit = |start: u64, line: &[u8]| {
        let line = line.trim_ascii_end();
        match line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii_start() {
            [] => ControlFlow::Continue(()),
            content => visit(start + line.len() as u64, content),
        }
    };
    let (mut buffer, mut filled, mut start) = (vec![0; FIRST_READ], 0, from);
    let mut is_overlong = false;
    loop {
        let room = (buffer.len() - filled)
            .min(USUAL_READ)
            .min(until.saturating_sub(start + filled as u64) as usize);
        let count = file.read_at(&mut buffer[filled..filled + room], start + filled as u64)?;
        if count == 0 {
            let last = &buffer[..filled];
            let is_whole = !is_overlong
                && last.trim_ascii_end().ends_with(b"}")
                && serde_json::from_slice::<IgnoredAny>(
                    last.strip_prefix(BYTE_ORDER_MARK).unwrap_or(last),
                )
                .is_ok();
            return Ok(if is_whole { visit(start, last) } else { ControlFlow::Continue(()) });
        }
        let mut done = 0;
        for end in
            memchr::memchr_iter(b'\n', &buffer[filled..filled + count]).map(|found| filled + found)
        {
            let flow = match std::mem::take(&mut is_overlong) {
                true => visit(start + end as u64 - OVERLONG.len() as u64, OVERLONG),
                false => visit(start + done as u64, &buffer[done..end]),
            };
            if flow.is_break() {
                return Ok(flow);
            }
            done = end + 1;
        }
        filled += count;
        if filled - done >= LONGEST_RECORD {
            (is_overlong, done) = (true, filled);
        }
        let was_full = filled == buffer.len();
        buffer.copy_within(done..filled, 0);
        (filled, start) = (filled - done, start + done as u64);
        if was_full && buffer.len() - filled < USUAL_READ / 2 {
            buffer.resize(filled + USUAL_READ, 0);
        }
    }
}

/// Visits a file's records from the start until `visit` has an answer.
pub fn find_map<T>(
    path: &Path,
    limit: usize,
    mut visit: impl FnMut(&str) -> Option<T>,
) -> io::Result<Option<T>> {
    let (mut found, mut left) = (None, limit);
    let _ = lines(&File::open(path)?, 0, u64::MAX, &mut |_, record| {
        (found, left) = (visit(&json::readable(record)), left - 1);
        if found.is_some() || left == 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })?;
    Ok(found)
}

/// Whether a file with no whole line holds nothing, or a record that is still being written.
pub fn is_unfinished(path: &Path) -> io::Result<bool> {
    let start = io::BufReader::new(File::open(path)?).take(LONGEST_RECORD as u64);
    Ok(serde_json::from_reader::<_, IgnoredAny>(start).is_err_and(|error| error.is_eof()))
}

/// Follows a file whose records each stand alone. One that is replaced is read from its start.
pub struct Tail {
    file: FileChain,
    version: Version,
    offset: u64,
}

impl Tail {
    pub fn new(path: PathBuf) -> Self {
        Self { file: FileChain::single(path), version: Version::default(), offset: 0 }
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// Visits what is new. A file that cannot be read now is tried again next time.
    pub fn read(&mut self, visit: &mut impl FnMut(&str)) {
        let version = self.file.version();
        if version == self.version {
            return;
        }
        if !version.may_extend(self.version) {
            self.offset = 0;
        }
        let scanned = self.file.scan(self.offset, &mut |record| {
            visit(&json::readable(record.bytes));
            self.offset = record.end;
            ControlFlow::Continue(())
        });
        if scanned.is_ok() {
            self.version = version;
        }
    }
}
