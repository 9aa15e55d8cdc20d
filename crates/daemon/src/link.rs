//! The daemon's connection to one holder, on which it only listens.

use cotter_session::{Folder, Result, check_greeting};
use cotter_wire::{Decoder, Frame, FrameError, Hello, Message, Request, Verb};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

pub struct Link {
    socket: UnixStream,
    decoder: Decoder,
}

impl Link {
    pub async fn open(folder: Folder) -> Result<(Self, Hello)> {
        // The usual case is at once. Only a socket that is gone is worth a thread to wait in.
        let socket = match folder.try_socket() {
            Ok(socket) => socket,
            Err(_) => tokio::task::spawn_blocking(move || folder.socket())
                .await
                .map_err(std::io::Error::from)??,
        };
        socket.set_nonblocking(true)?;
        let mut link = Self { socket: UnixStream::from_std(socket)?, decoder: Decoder::default() };
        link.send(Verb::Hello).await?;
        let hello = link.until(check_greeting).await?;
        Ok((link, hello))
    }

    pub async fn send(&mut self, verb: Verb) -> Result<()> {
        let mut frame = Vec::new();
        cotter_wire::put_json(&mut frame, &Request { id: 1, verb })?;
        Ok(self.socket.write_all(&frame).await?)
    }

    pub async fn next(&mut self) -> Result<Message> {
        self.until(|json| Ok(Some(serde_json::from_slice(json).map_err(FrameError::from)?))).await
    }

    async fn until<T>(&mut self, take: impl Fn(&[u8]) -> Result<Option<T>>) -> Result<T> {
        let mut buffer = [0; 1024];
        loop {
            while let Some(frame) = self.decoder.next_frame()? {
                if let Frame::Json(json) = frame
                    && let Some(taken) = take(json)?
                {
                    return Ok(taken);
                }
            }
            match self.socket.read(&mut buffer).await? {
                0 => return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into()),
                count => self.decoder.push(&buffer[..count]),
            }
        }
    }
}
