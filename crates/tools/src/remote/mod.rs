//! Another machine: each of its operations is one socket, on which [`serve`] does it there.
//!
//! A request is a JSON frame, with chunks before it where it has content. An answer is chunks of
//! output, if any, and then a JSON frame. Hanging up cancels, and ends a turn.

mod server;
mod wire;

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
pub use server::serve;
use wire::{Request, Wire};

use crate::{Cancel, Ending, Environment, Execution, Opened};

type Connect = Box<dyn Fn() -> io::Result<UnixStream> + Send + Sync>;

pub struct Remote {
    connect: Connect,
    cwd: PathBuf,
    home: Option<PathBuf>,
}

impl Remote {
    /// A relative `cwd` is below the home folder there.
    pub fn new(
        connect: impl Fn() -> io::Result<UnixStream> + Send + Sync + 'static,
        cwd: &Path,
    ) -> io::Result<Self> {
        let remote = Self { connect: Box::new(connect), cwd: cwd.to_owned(), home: None };
        let (cwd, home) = remote.ask(&Request::Enter(cwd.to_owned()))?;
        Ok(Self { cwd, home, ..remote })
    }

    fn begin(&self, request: &Request) -> io::Result<Wire> {
        let mut wire = Wire::new((self.connect)()?);
        wire.say(request).map(|()| wire)
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request) -> io::Result<T> {
        self.begin(request)?.answer()
    }
}

impl Environment for Remote {
    fn cwd(&self) -> &Path {
        &self.cwd
    }

    fn home(&self) -> Option<PathBuf> {
        self.home.clone()
    }

    /// Where the link is lost, whatever is done with the file next will say so.
    fn exists(&self, path: &Path) -> bool {
        self.ask(&Request::Exists(path.to_owned())).unwrap_or(true)
    }

    fn names_in(&self, folder: &Path) -> Vec<String> {
        self.ask(&Request::NamesIn(folder.to_owned())).unwrap_or_default()
    }

    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.ask(&Request::RealPath(path.to_owned()))
    }

    fn open(&self, path: &Path) -> io::Result<Opened> {
        let mut wire = self.begin(&Request::Open(path.to_owned()))?;
        Ok(Opened {
            length: wire.answer()?,
            reader: Box::new(Content { wire: Some(wire), rest: Default::default() }),
        })
    }

    fn replace(&self, real_path: &Path, parts: &[&[u8]]) -> io::Result<()> {
        let mut wire = Wire::new((self.connect)()?);
        parts.iter().try_for_each(|part| wire.write_all(part))?;
        wire.say(&Request::Replace(real_path.to_owned()))?;
        wire.answer()
    }

    fn await_turn(&self, real_path: &Path, cancel: &Cancel) -> io::Result<Box<dyn Send>> {
        let mut wire = self.begin(&Request::AwaitTurn(real_path.to_owned()))?;
        wire.follow::<()>(cancel, &mut |_| {})?.ok_or(io::ErrorKind::Interrupted)?;
        Ok(Box::new(wire))
    }

    fn create_spill(&self) -> io::Result<(PathBuf, Box<dyn Write>)> {
        let mut wire = self.begin(&Request::CreateSpill)?;
        Ok((wire.answer()?, Box::new(Spill(wire))))
    }

    fn run(
        &self,
        execution: &Execution,
        cancel: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> io::Result<Ending> {
        Ok(self
            .begin(&Request::Run(execution.into()))?
            .follow(cancel, output)?
            .unwrap_or(Ending::Cancelled))
    }
}

/// It fails where it is cut short, and does not just end.
struct Content {
    wire: Option<Wire>,
    rest: io::Cursor<Vec<u8>>,
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(wire) = &mut self.wire
            && self.rest.position() == self.rest.get_ref().len() as u64
        {
            match wire.next()? {
                wire::Part::Bytes(bytes) => self.rest = io::Cursor::new(bytes),
                wire::Part::Json(json) => self.wire = wire::outcome::<u64>(&json).map(|_| None)?,
            }
        }
        self.rest.read(buffer)
    }
}

struct Spill(Wire);

impl Write for Spill {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Spill {
    /// Whoever is told of the file must find it whole.
    fn drop(&mut self) {
        let _ = self.0.say(&()).and_then(|()| self.0.answer::<()>());
    }
}
