use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use cotter_wire::{Decoder, Frame, OsText};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Cancel, Execution};

/// The longest that a cancel goes unnoticed.
const TICK: Duration = Duration::from_millis(20);
/// Those that the tools tell apart. Their numbers differ from system to system.
const KINDS: [ErrorKind; 7] = [
    ErrorKind::NotFound,
    ErrorKind::PermissionDenied,
    ErrorKind::IsADirectory,
    ErrorKind::NotADirectory,
    ErrorKind::ReadOnlyFilesystem,
    ErrorKind::ArgumentListTooLong,
    ErrorKind::Interrupted,
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Enter(PathBuf),
    Exists(PathBuf),
    NamesIn(PathBuf),
    RealPath(PathBuf),
    Open(PathBuf),
    Replace(PathBuf),
    AwaitTurn(PathBuf),
    CreateSpill,
    Run(Order),
}

/// An [`Execution`], as JSON can hold it.
#[derive(Serialize, Deserialize)]
pub struct Order {
    command: String,
    cwd: PathBuf,
    variables: Vec<(OsText, Option<OsText>)>,
    inherits: bool,
    timeout: Option<Duration>,
}

impl From<&Execution> for Order {
    fn from(execution: &Execution) -> Self {
        let Execution { command, cwd, variables, inherits, timeout } = execution.clone();
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.map(Into::into)))
            .collect();
        Self { command, cwd, variables, inherits, timeout }
    }
}

impl From<Order> for Execution {
    fn from(Order { command, cwd, variables, inherits, timeout }: Order) -> Self {
        let own = |text: OsText| OsString::from(text.as_os_str());
        let variables =
            variables.into_iter().map(|(name, value)| (own(name), value.map(own))).collect();
        Self { command, cwd, variables, inherits, timeout }
    }
}

#[derive(Serialize, Deserialize)]
struct Failure {
    kind: String,
    message: String,
}

pub enum Part {
    Bytes(Vec<u8>),
    Json(Vec<u8>),
}

pub fn outcome<T: DeserializeOwned>(json: &[u8]) -> io::Result<T> {
    serde_json::from_slice::<Result<T, Failure>>(json)?.map_err(|Failure { kind, message }| {
        let known = KINDS.into_iter().find(|known| format!("{known:?}") == kind);
        io::Error::new(known.unwrap_or(ErrorKind::Other), message)
    })
}

pub struct Wire {
    pub socket: UnixStream,
    decoder: Decoder,
}

impl Wire {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, decoder: Decoder::default() }
    }

    pub fn say(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut frame = Vec::new();
        cotter_wire::put_json(&mut frame, message).map_err(io::Error::other)?;
        self.socket.write_all(&frame)
    }

    pub fn reply(&mut self, outcome: io::Result<impl Serialize>) -> io::Result<()> {
        self.say(&outcome.map_err(|error| Failure {
            kind: format!("{:?}", error.kind()),
            message: error.to_string(),
        }))
    }

    pub fn next(&mut self) -> io::Result<Part> {
        let mut buffer = [0; 32 << 10];
        loop {
            match self.decoder.next_frame().map_err(io::Error::other)? {
                Some(Frame::Chunk(bytes)) => return Ok(Part::Bytes(bytes.to_vec())),
                Some(Frame::Json(json)) => return Ok(Part::Json(json.to_vec())),
                None => match self.socket.read(&mut buffer)? {
                    0 => {
                        return Err(io::Error::other(
                            "the link to its host was lost, so look how far it got",
                        ));
                    }
                    count => self.decoder.push(&buffer[..count]),
                },
            }
        }
    }

    /// Passes on chunks, and returns the JSON after them.
    pub fn drain(&mut self, out: &mut impl Write) -> io::Result<Vec<u8>> {
        loop {
            match self.next()? {
                Part::Bytes(bytes) => out.write_all(&bytes)?,
                Part::Json(json) => return Ok(json),
            }
        }
    }

    pub fn answer<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        outcome(&self.drain(&mut io::sink())?)
    }

    /// `None` if it was cancelled first.
    pub fn follow<T: DeserializeOwned>(
        &mut self,
        cancel: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> io::Result<Option<T>> {
        self.socket.set_read_timeout(Some(TICK))?;
        while !cancel.is_cancelled() {
            match self.next() {
                Ok(Part::Bytes(bytes)) => output(&bytes),
                Ok(Part::Json(json)) => return outcome(&json).map(Some),
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    output(&[])
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut frames = Vec::new();
        cotter_wire::put_chunks(&mut frames, bytes);
        self.socket.write_all(&frames).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
