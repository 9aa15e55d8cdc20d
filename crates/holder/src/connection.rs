//! One client's socket, which never blocks.

use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use cotter_wire::{Answer, Decoder, Event, Failure, Fault, Frame, Reply, Request};
use serde::{Deserialize, Serialize};

/// A client that takes nothing for this long is no longer waited for.
pub const STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientId(pub u64);

/// Bytes that their reader has not taken yet.
#[derive(Default)]
pub struct Outbox {
    pub bytes: Vec<u8>,
    sent: usize,
    refused_since: Option<Instant>,
}

impl Outbox {
    const KEPT_CAPACITY: usize = 16 << 10;

    pub fn len(&self) -> usize {
        self.bytes.len() - self.sent
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// When the reader will count as stalled, if it goes on taking nothing.
    pub fn stalls_at(&self) -> Option<Instant> {
        self.refused_since.map(|since| since + STALL)
    }

    pub fn is_stalled(&self) -> bool {
        self.stalls_at().is_some_and(|at| at <= Instant::now())
    }

    /// Writes as much as is taken without waiting.
    pub fn flush(&mut self, mut reader: impl Write) -> io::Result<()> {
        while !self.is_empty() {
            match reader.write(&self.bytes[self.sent..]) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => (self.sent, self.refused_since) = (self.sent + count, None),
                Err(error) if is_transient(&error) => {
                    self.refused_since.get_or_insert_with(Instant::now);
                    // A reader that never quite catches up must not keep all that it has read.
                    if self.sent > self.len() {
                        self.bytes.drain(..std::mem::take(&mut self.sent));
                    }
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
        }
        self.clear();
        Ok(())
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(Self::KEPT_CAPACITY);
        (self.sent, self.refused_since) = (0, None);
    }
}

pub fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// A socket makes room one whole write at a time, so large ones would hide that a client reads.
struct InPieces<'a>(&'a UnixStream);

impl Write for InPieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(&bytes[..bytes.len().min(4096)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub enum Incoming {
    Request(Request),
    Chunk(Vec<u8>),
}

pub struct Connection {
    pub id: ClientId,
    pub socket: UnixStream,
    pub outbox: Outbox,
    /// Came with the bytes last read, for an `attach` among them.
    pub descriptor: Option<OwnedFd>,
    pub is_closed: bool,
    decoder: Decoder,
}

impl Connection {
    pub fn new(id: ClientId, socket: UnixStream) -> Self {
        Self {
            id,
            socket,
            outbox: Outbox::default(),
            descriptor: None,
            is_closed: false,
            decoder: Decoder::default(),
        }
    }

    pub fn receive(&mut self, buffer: &mut [u8]) {
        match cotter_os::socket::receive(&self.socket, buffer) {
            Ok((count @ 1.., descriptor)) => {
                self.descriptor = descriptor.or(self.descriptor.take());
                self.decoder.push(&buffer[..count]);
            }
            Err(error) if is_transient(&error) => {}
            _ => self.is_closed = true,
        }
    }

    /// The next whole message. A malformed request is answered here; a broken frame also closes.
    pub fn next_incoming(&mut self) -> Option<Incoming> {
        #[derive(Deserialize)]
        struct JustId {
            id: u64,
        }
        loop {
            let (id, problem) = match self.decoder.next_frame() {
                Ok(None) => return None,
                Ok(Some(Frame::Chunk(bytes))) => return Some(Incoming::Chunk(bytes.to_vec())),
                Ok(Some(Frame::Json(json))) => match serde_json::from_slice(json) {
                    Ok(request) => return Some(Incoming::Request(request)),
                    Err(error) => {
                        (serde_json::from_slice(json).ok().map(|JustId { id }| id), error.into())
                    }
                },
                Err(error) => (None, error),
            };
            self.reply(id.unwrap_or(0), Answer::Error(Failure::new(Fault::BadRequest, problem)));
            if id.is_none() {
                self.flush();
                self.is_closed = true;
                return None;
            }
        }
    }

    pub fn reply(&mut self, id: u64, answer: Answer) {
        self.send(&Reply { id, answer });
    }

    pub fn announce(&mut self, event: &Event) {
        self.send(event);
    }

    fn send(&mut self, message: &impl Serialize) {
        self.is_closed |= cotter_wire::put_json(&mut self.outbox.bytes, message).is_err();
    }

    pub fn flush(&mut self) {
        // A client that has hung up may have sent more before, so only reading closes a connection.
        if self.outbox.flush(InPieces(&self.socket)).is_err() {
            self.outbox.clear();
        }
    }
}
