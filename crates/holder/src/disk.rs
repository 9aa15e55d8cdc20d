//! A thread for all that touches scrollback on disk, so that a slow disk never delays a key.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};

use cotter_screen::history::{Block, History};
use cotter_wire::{Cause, Info, files};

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
    Saved(io::Result<()>),
    Fetched { client: ClientId, text: Vec<u8> },
}

pub struct Disk {
    /// Readable when something is done.
    pub bell: UnixStream,
    jobs: Sender<Job>,
    done: Receiver<Done>,
}

impl Disk {
    /// With no folder, blocks stay in memory, compressed. The working folder of `program` is saved too.
    pub fn start(folder: Option<PathBuf>, program: Option<u32>) -> io::Result<Self> {
        let (bell, mut ringer) = UnixStream::pair()?;
        let ((jobs, queue), (finished, done)) = (channel(), channel());
        let mut shelf = Shelf {
            folder,
            program,
            cwd: None,
            earlier: None,
            first_number: 0,
            blocks: BTreeMap::new(),
        };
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
    program: Option<u32>,
    cwd: Option<PathBuf>,
    /// The blocks of an earlier life, until a record no longer names them. `None` before the first save.
    earlier: Option<Vec<u64>>,
    /// Of this life's files, which must not overwrite those.
    first_number: u64,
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
                Done::Saved(self.save(*info, &scrollback, &rows))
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

    fn save(&mut self, info: Info, scrollback: &Scrollback, rows: &[u8]) -> io::Result<()> {
        for Block { id, text, .. } in &scrollback.blocks {
            if let Some(text) = text {
                self.blocks.insert(*id, Place::Memory(record::pack(text)));
            }
        }
        let oldest = scrollback.blocks.first().map_or(u64::MAX, |block| block.id);
        self.blocks.retain(|&id, place| id >= oldest || matches!(place, Place::File(_)));

        // After a failure the last record stays whole, and the next save tries again.
        self.write(info, scrollback, rows)?;
        for (_, place) in self.blocks.extract_if(..oldest, |_, _| true) {
            if let Place::File(path) = place {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn write(&mut self, info: Info, scrollback: &Scrollback, rows: &[u8]) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        if self.earlier.is_none() {
            // The launcher does not wait for the disk.
            for made in [folder.join(files::DESCRIPTION), folder.with_file_name("")] {
                let _ = fs::File::open(made).and_then(|file| file.sync_all());
            }
            let earlier = self.earlier.insert(record::blocks_in(folder));
            self.first_number = earlier.iter().max().map_or(0, |last| last + 1);
        }
        for (&id, place) in &mut self.blocks {
            if let Place::Memory(packed) = place {
                let path = record::block_path(folder, self.first_number + id);
                let _ = cotter_os::file::private_folder().create(folder.join(record::BLOCKS));
                let mut file = cotter_os::file::private().truncate(true).open(&path)?;
                file.write_all(packed).and_then(|()| file.sync_data())?;
                *place = Place::File(path);
            }
        }
        // Once it has ended, its pid may be another's.
        let is_there = info.exit.is_none_or(|exit| exit.cause == Cause::Rest);
        self.program.take_if(|_| !is_there);
        self.cwd = self.program.and_then(cotter_os::process::working_folder).or(self.cwd.take());
        let cwd = self.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned());
        let numbers = scrollback.blocks.iter().map(|block| self.first_number + block.id).collect();
        Record::new(info, cwd, numbers, &scrollback.newest, rows).write(folder)?;
        for number in self.earlier.replace(Vec::new()).into_iter().flatten() {
            let _ = fs::remove_file(record::block_path(folder, number));
        }
        Ok(())
    }
}
