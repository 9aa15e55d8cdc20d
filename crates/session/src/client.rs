//! A blocking connection to a holder.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use cotter_wire::{
    Answer, Decoder, Dump, Frame, FrameError, Hello, Message, PROTOCOL, Reply, Request, Verb,
};
use serde_json::Value;

use crate::{Error, Result};

/// A holder answers in microseconds, unless it is stopped or its disk hangs.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Client {
    pub(crate) socket: UnixStream,
    pub(crate) decoder: Decoder,
    pub hello: Option<Hello>,
    requests: u64,
}

/// Reads the reply to `hello`, of which nothing but the version is assumed; `None` for an event.
pub fn check_greeting(json: &[u8]) -> Result<Option<Hello>> {
    let mut message: Value = serde_json::from_slice(json).map_err(FrameError::from)?;
    if message.get("event").is_some() {
        return Ok(None);
    }
    let hello = message.get_mut("hello").map(Value::take).unwrap_or_default();
    let problem = match hello["protocol"].as_u64() {
        Some(theirs) if theirs == u64::from(PROTOCOL) => {
            return Ok(serde_json::from_value(hello).map_err(FrameError::from)?);
        }
        Some(theirs) if theirs > u64::from(PROTOCOL) => {
            format!("speaks protocol {theirs}, and this cotter is too old for it; upgrade cotter")
        }
        Some(theirs) => format!(
            "speaks protocol {theirs}, and is too old for this cotter; use the cotter that started it"
        ),
        None => "does not say which protocol it speaks".to_owned(),
    };
    Err(Error::Unreachable(format!("its holder {problem}")))
}

impl Client {
    pub fn greet(socket: UnixStream) -> Result<Self> {
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let mut client = Self { socket, decoder: Decoder::default(), hello: None, requests: 0 };
        client.send(Verb::Hello, None)?;
        client.hello = Some(client.until(|frame| match frame {
            Frame::Json(json) => check_greeting(json),
            Frame::Chunk(_) => Ok(None),
        })?);
        Ok(client)
    }

    pub(crate) fn send(&mut self, verb: Verb, descriptor: Option<BorrowedFd<'_>>) -> Result<()> {
        self.requests += 1;
        let mut frame = Vec::new();
        cotter_wire::put_json(&mut frame, &Request { id: self.requests, verb })?;
        match descriptor {
            Some(descriptor) => {
                Ok(cotter_os::socket::send_with_descriptor(&self.socket, &frame, descriptor)?)
            }
            None => Ok(self.socket.write_all(&frame)?),
        }
    }

    pub(crate) fn receive(&mut self) -> Result<()> {
        let mut buffer = [0; 32 << 10];
        match self.socket.read(&mut buffer) {
            Ok(0) => {
                return Err(io::Error::new(
                    ErrorKind::UnexpectedEof,
                    "the session's holder hung up",
                )
                .into());
            }
            Ok(count) => self.decoder.push(&buffer[..count]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                return Err(Error::Unreachable(
                    "its holder does not answer; it may have been stopped".to_owned(),
                ));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Reads frames until `take` has what it wants.
    pub fn until<T>(&mut self, mut take: impl FnMut(Frame<'_>) -> Result<Option<T>>) -> Result<T> {
        loop {
            match self.decoder.next_frame()?.map(&mut take).transpose()? {
                Some(Some(taken)) => return Ok(taken),
                Some(None) => {}
                None => self.receive()?,
            }
        }
    }

    /// The answer to the last request. Events before it are dropped.
    pub(crate) fn answer(&mut self) -> Result<Answer> {
        self.until(|frame| match frame {
            Frame::Json(json) => match serde_json::from_slice(json).map_err(FrameError::from)? {
                Message::Reply(Reply { answer: Answer::Error(failure), .. }) => Err(failure.into()),
                Message::Reply(reply) => Ok(Some(reply.answer)),
                Message::Event(_) => Ok(None),
            },
            Frame::Chunk(_) => Ok(None),
        })
    }

    pub fn request(&mut self, verb: Verb) -> Result<Answer> {
        self.send(verb, None)?;
        self.answer()
    }

    pub fn dump(&mut self, history: bool, ansi: bool) -> Result<(Dump, String)> {
        let Answer::Dump(dump) = self.request(Verb::Dump { history, ansi })? else {
            return Err(Error::Unreachable(
                "its holder gave the answer to another question".to_owned(),
            ));
        };
        let mut text = Vec::new();
        while text.len() < dump.length {
            text.extend(self.until(|frame| {
                Ok(if let Frame::Chunk(bytes) = frame { Some(bytes.to_vec()) } else { None })
            })?);
        }
        Ok((dump, String::from_utf8_lossy(&text).into_owned()))
    }
}
