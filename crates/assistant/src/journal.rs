//! A conversation's file, which other processes may be appending to as well.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use cotter_agents::Binding;
use cotter_agents::builtin::records::{Header, Line, Record, VERSION, Workplace};
use cotter_agents::checkout::{Checkout, branch_at};
use cotter_agents::transcript::Tail;
use cotter_os::file;
use jiff::Timestamp;

use crate::model::Keys;
use crate::{Result, cannot};

pub struct Journal {
    pub binding: Binding,
    tail: Tail,
}

type Place<'a> = (&'a Path, Option<&'a Workplace>);

/// The right to take a turn. Two at once would each answer the other's calls.
pub struct Floor(File);

impl Drop for Floor {
    fn drop(&mut self) {
        // A command that is just being started shares the lock until it execs.
        let _ = self.0.unlock();
    }
}

impl Journal {
    /// It has no file until something is appended.
    pub fn new(folder: &Path) -> Self {
        let id = uuid::Uuid::new_v4().to_string();
        Self::of(Binding::new(&id, folder.join(format!("{id}.jsonl"))))
    }

    pub fn of(binding: Binding) -> Self {
        Self { tail: Tail::new(binding.path.clone()), binding }
    }

    /// What is new. A line that a crash has cut short is passed over.
    pub fn read(&mut self) -> Vec<Line> {
        let mut lines = Vec::new();
        self.tail.read(&mut |line| lines.extend(serde_json::from_str(line)));
        lines
    }

    fn open(&self) -> io::Result<File> {
        file::private_folder().recursive(true).create(self.binding.path.with_file_name(""))?;
        file::private().read(true).append(true).open(&self.binding.path)
    }

    /// `None` while another process has it.
    pub fn take_floor(&self) -> Result<Option<Floor>> {
        let file = self.open().map_err(cannot("open", &self.binding.path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Floor(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot("lock", &self.binding.path)(error)),
        }
    }

    fn header(&self, (cwd, workplace): Place<'_>) -> Record {
        let (branch, cwd) = (branch_at(cwd), cwd.to_string_lossy().into_owned());
        let worktree = Checkout::around(&cwd).worktree;
        Record::Conversation(Header {
            version: VERSION,
            id: self.binding.id.clone(),
            cwd,
            branch,
            worktree,
            workplace: workplace.cloned(),
        })
    }

    /// Returns once it is on the disk.
    pub fn append(&self, record: Record, place: Place<'_>, keys: &Keys) -> Result<()> {
        let write = || {
            let mut file = self.open()?;
            let line = |record| serde_json::to_string(&Line { record, time: Timestamp::now() });
            let mut last = [0];
            let opening = match file.metadata()?.len().checked_sub(1) {
                None => line(self.header(place))? + "\n",
                Some(end) if file.read_at(&mut last, end)? == 1 && last == *b"\n" => String::new(),
                Some(_) => "\n".to_owned(),
            };
            // In one write, so that no other process's line gets into it.
            file.write_all(format!("{opening}{}\n", keys.mask(&line(record)?)).as_bytes())?;
            file.sync_data()
        };
        write().map_err(cannot("save the conversation in", &self.binding.path))
    }
}
