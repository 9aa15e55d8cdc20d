//! A thread for all that touches scrollback on disk, so that a slow disk never delays a key.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};

use cotter_screen::history::{Block, History};
use cotter_wire::Info;

use crate::connection::ClientId;
use crate::record::{self, Record};

/// The history at one moment. Jobs run in order, so none of its blocks is removed before its turn.
pub struct Scrollback {
    blocks: Vec<Block>,
    newest: Vec<u8>,
}

impl Scrollback {
    pub fn of(history: &History) -> Self {
        Self { blocks: history.blocks(), newest: history.newest().to_vec() }
    }

    /// All of the text, if no block has been put away.
    pub fn at_hand(&self) -> Option<Vec<u8>> {
        let blocks = self.blocks.iter().map(|block| Some(block.text.as_deref()?.as_slice()));
        Some(blocks.chain([Some(self.newest.as_slice())]).collect::<Option<Vec<_>>>()?.concat())
    }
}

pub enum Job {
    Save { info: Box<Info>, scrollback: Scrollback, rows: Vec<u8> },
    Fetch { client: ClientId, scrollback: Scrollback },
}

pub enum Done {
    Saved,
    Fetched { client: ClientId, text: Vec<u8> },
}

pub struct Disk {
    /// Readable when something is done.
    pub bell: UnixStream,
    jobs: Sender<Job>,
    done: Receiver<Done>,
}

impl Disk {
    /// With no folder, blocks stay in memory, compressed.
    pub fn start(folder: Option<PathBuf>) -> io::Result<Self> {
        let (bell, mut ringer) = UnixStream::pair()?;
        let ((jobs, queue), (finished, done)) = (channel(), channel());
        let mut shelf = Shelf { folder, blocks: BTreeMap::new() };
        std::thread::Builder::new().spawn(move || {
            for job in queue {
                if finished.send(shelf.run(job)).is_err() || ringer.write_all(&[0]).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { bell, jobs, done })
    }

    pub fn submit(&self, job: Job) {
        // The thread lives as long as this end of the channel.
        let _ = self.jobs.send(job);
    }

    /// Call once each time that the bell is readable.
    pub fn take_done(&mut self) -> io::Result<Done> {
        self.bell.read_exact(&mut [0])?;
        self.done.recv().map_err(io::Error::other)
    }
}

struct Shelf {
    folder: Option<PathBuf>,
    blocks: BTreeMap<u64, Place>,
}

enum Place {
    File(PathBuf),
    /// The session is ephemeral, or the disk is full.
    Memory(Vec<u8>),
}

impl Shelf {
    fn run(&mut self, job: Job) -> Done {
        match job {
            Job::Save { info, scrollback, rows } => {
                self.save(*info, &scrollback, &rows);
                Done::Saved
            }
            Job::Fetch { client, scrollback } => {
                let mut text = Vec::new();
                for block in &scrollback.blocks {
                    match &block.text {
                        Some(held) => text.extend_from_slice(held),
                        // A block that was deleted or damaged costs its own lines alone.
                        None => text.extend(self.fetch(block.id).unwrap_or_default()),
                    }
                }
                text.extend(scrollback.newest);
                Done::Fetched { client, text }
            }
        }
    }

    fn fetch(&self, id: u64) -> Option<Vec<u8>> {
        match self.blocks.get(&id)? {
            Place::File(path) => record::unpack(&fs::read(path).ok()?).ok(),
            Place::Memory(packed) => record::unpack(packed).ok(),
        }
    }

    fn save(&mut self, info: Info, scrollback: &Scrollback, rows: &[u8]) {
        for Block { id, text, .. } in &scrollback.blocks {
            if let Some(text) = text {
                self.blocks.insert(*id, Place::Memory(record::pack(text)));
            }
        }
        let oldest = scrollback.blocks.first().map_or(u64::MAX, |block| block.id);
        self.blocks.retain(|&id, place| id >= oldest || matches!(place, Place::File(_)));

        // After a failure the last record stays whole, and the next save tries again.
        if self.write(info, scrollback, rows).is_ok() {
            for (_, place) in self.blocks.extract_if(..oldest, |_, _| true) {
                if let Place::File(path) = place {
                    let _ = fs::remove_file(path);
                }
            }
        }
    }

    fn write(&mut self, info: Info, scrollback: &Scrollback, rows: &[u8]) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        for (&id, place) in &mut self.blocks {
            if let Place::Memory(packed) = place {
                let path = record::block_path(folder, id);
                let _ = cotter_os::file::private_folder().create(folder.join(record::BLOCKS));
                cotter_os::file::private().truncate(true).open(&path)?.write_all(packed)?;
                *place = Place::File(path);
            }
        }
        let ids = scrollback.blocks.iter().map(|block| block.id).collect();
        Record::new(info, ids, &scrollback.newest, rows).write(folder)
    }
}
