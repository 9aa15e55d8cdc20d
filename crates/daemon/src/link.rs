//! The daemon's connections to a holder: one for its requests, and one for each viewer on the web.

use std::collections::VecDeque;
use std::io;
use std::os::unix::net::UnixStream as Socket;
use std::sync::Mutex;

use cotter_session::{Error, Folder, Result, check_greeting};
use cotter_wire::{Answer, Decoder, Event, Frame, FrameError, Hello, Message, Request, Verb};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};

use crate::locked;

/// With the text that follows a dump.
type Asker = oneshot::Sender<(Answer, Vec<u8>)>;

/// Requests go out in the order of the calls, whether or not their answers are awaited.
#[derive(Clone)]
pub struct Link(mpsc::UnboundedSender<(Verb, Asker)>);

/// Carries a link's requests, for as long as it is run.
pub struct Pump {
    requests: mpsc::UnboundedReceiver<(Verb, Asker)>,
    writer: OwnedWriteHalf,
    reader: Reader,
}

pub struct Reader {
    socket: OwnedReadHalf,
    pub decoder: Decoder,
}

fn hung_up() -> Error {
    io::Error::from(io::ErrorKind::UnexpectedEof).into()
}

pub fn frame(verb: Verb, out: &mut Vec<u8>) -> Result<()> {
    Ok(cotter_wire::put_json(out, &Request { id: 1, verb })?)
}

pub async fn connect(folder: Folder) -> Result<Socket> {
    // The usual case is at once. Only a socket that is gone is worth a thread to wait in.
    match folder.try_socket() {
        Ok(socket) => Ok(socket),
        Err(_) => {
            tokio::task::spawn_blocking(move || folder.socket()).await.map_err(io::Error::from)?
        }
    }
}

pub async fn greet(socket: Socket) -> Result<(Reader, OwnedWriteHalf, Hello)> {
    socket.set_nonblocking(true)?;
    let (socket, mut writer) = UnixStream::from_std(socket)?.into_split();
    let (mut reader, mut greeting) = (Reader { socket, decoder: Decoder::default() }, Vec::new());
    frame(Verb::Hello, &mut greeting)?;
    writer.write_all(&greeting).await?;
    let hello = reader
        .until(|frame| if let Frame::Json(json) = frame { check_greeting(json) } else { Ok(None) })
        .await?;
    Ok((reader, writer, hello))
}

/// Passes on a session's screen, with its colours, whenever it changes and no sooner than `pace`.
pub async fn watch_screen(
    socket: Socket,
    pace: std::time::Duration,
    show: impl Fn(String),
) -> Result<()> {
    let ((link, pump, _), stirred) = (Link::open(socket).await?, tokio::sync::Notify::new());
    let look = async {
        while let (Answer::Hello(hello), _) = link.ask(Verb::Hello).await? {
            show(
                String::from_utf8_lossy(
                    &link.ask(Verb::Dump { history: false, ansi: true }).await?.1,
                )
                .into_owned(),
            );
            tokio::time::sleep(pace).await;
            link.ask(Verb::Watch { after: hello.end }).await?;
            stirred.notified().await;
        }
        Ok(())
    };
    tokio::select! {
        ended = pump.run(|event| if matches!(event, Event::Output | Event::View { .. }) { stirred.notify_one() }) => ended,
        ended = look => ended,
    }
}

impl Link {
    pub async fn open(socket: Socket) -> Result<(Self, Pump, Hello)> {
        let (reader, writer, hello) = greet(socket).await?;
        let (link, requests) = mpsc::unbounded_channel();
        Ok((Self(link), Pump { requests, writer, reader }, hello))
    }

    pub fn ask(&self, verb: Verb) -> impl Future<Output = Result<(Answer, Vec<u8>)>> + use<> {
        let (asker, answer) = oneshot::channel();
        let _ = self.0.send((verb, asker));
        async {
            match answer.await.map_err(|_| hung_up())? {
                (Answer::Error(failure), _) => Err(failure.into()),
                answer => Ok(answer),
            }
        }
    }
}

impl Pump {
    /// Returns `Ok` at the program's exit.
    pub async fn run(self, hear: impl Fn(&Event)) -> Result<()> {
        let Self { mut requests, mut writer, mut reader } = self;
        let askers = Mutex::new(VecDeque::<Asker>::new());
        let write = async {
            let mut batch = Vec::new();
            while requests.recv_many(&mut batch, 8).await > 0 {
                let mut frames = Vec::new();
                for (verb, asker) in batch.drain(..) {
                    locked(&askers).extend(frame(verb, &mut frames).ok().map(|()| asker));
                }
                // If the holder has gone, its last words are still there to be read.
                let _ = writer.write_all(&frames).await;
            }
            std::future::pending().await
        };
        let read = async {
            loop {
                match reader.message().await? {
                    Message::Event(event) => {
                        hear(&event);
                        if let Event::Exit(_) = event {
                            return Ok(());
                        }
                    }
                    Message::Reply(reply) => {
                        let length =
                            if let Answer::Dump(dump) = reply.answer { dump.length } else { 0 };
                        let text = reader.chunks(length).await?;
                        let _ = locked(&askers)
                            .pop_front()
                            .map(|asker| asker.send((reply.answer, text)));
                    }
                }
            }
        };
        tokio::select! {
            ended = write => ended,
            ended = read => ended,
        }
    }
}

impl Reader {
    async fn message(&mut self) -> Result<Message> {
        self.until(|frame| match frame {
            Frame::Json(json) => Ok(Some(serde_json::from_slice(json).map_err(FrameError::from)?)),
            Frame::Chunk(_) => Ok(None),
        })
        .await
    }

    async fn chunks(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < length {
            text.extend(
                self.until(|frame| {
                    Ok(if let Frame::Chunk(bytes) = frame { Some(bytes.to_vec()) } else { None })
                })
                .await?,
            );
        }
        Ok(text)
    }

    async fn until<T>(&mut self, take: impl Fn(Frame<'_>) -> Result<Option<T>>) -> Result<T> {
        let mut buffer = [0; 2048];
        loop {
            while let Some(frame) = self.decoder.next_frame()? {
                if let Some(taken) = take(frame)? {
                    return Ok(taken);
                }
            }
            self.fill(&mut buffer).await?;
        }
    }

    /// Gives the decoder what one read brings.
    pub async fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        let count = self.socket.read(buffer).await?;
        self.decoder.push(&buffer[..count]);
        if count == 0 { Err(hung_up()) } else { Ok(()) }
    }
}
