//! This end of the connection to a host.

use std::future::poll_fn;
use std::io;
use std::process::{Command, Stdio};
use std::task::Poll;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::compat::FuturesAsyncReadCompatExt;

use crate::Fault;
use crate::wire::{self, Connection, Ear, GREETING, LINK_PATIENCE, PROTOCOL, Service, Stream};

const LOGGING_IN: Duration = Duration::from_secs(20);
/// Bytes that a login may print before the bridge starts.
const LONGEST_BANNER: u64 = 1 << 20;
const LONGEST_COMPLAINT: usize = 600;
/// What `ssh` exits with when the fault is its own.
const SSH_FAILED: i32 = 255;
const REFUSALS: [&str; 3] =
    ["Permission denied (", "Host key verification failed", "Too many authentication failures"];

type Opening = oneshot::Sender<yamux::Stream>;

#[derive(Clone)]
pub struct Link {
    /// Of the cotter there.
    pub version: String,
    openings: mpsc::UnboundedSender<Opening>,
    ear: Ear,
}

/// Moves a link's bytes, for as long as it is run.
pub struct Carrier {
    engine: Engine,
    connection: Connection,
    openings: mpsc::UnboundedReceiver<Opening>,
    ear: Ear,
}

/// The running command. All of it ends on drop.
struct Engine {
    child: Child,
    errors: Option<ChildStderr>,
    /// The end of what it has said there.
    complaint: Vec<u8>,
}

impl Drop for Engine {
    fn drop(&mut self) {
        // It has an id until it is collected, and until then that is its group's too.
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Engine {
    async fn listen(&mut self) {
        while let Some(errors) = &mut self.errors
            && let Ok(1..) = errors.read_buf(&mut self.complaint).await
        {
            self.complaint.drain(..self.complaint.len().saturating_sub(LONGEST_COMPLAINT));
        }
        self.errors = None;
    }

    async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            done = work => done,
            never = async { self.listen().await; std::future::pending().await } => never,
        }
    }

    /// Its exit code, and its last words on one line.
    async fn ending(&mut self) -> (Option<i32>, String) {
        let status = timeout(Duration::from_secs(1), self.child.wait()).await;
        // A shared connection that it has left behind keeps the pipe open.
        let _ = timeout(Duration::from_millis(50), self.listen()).await;
        let code = status.ok().and_then(|status| status.ok()?.code());
        let said = String::from_utf8_lossy(&self.complaint)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        (
            code,
            match code {
                _ if !said.is_empty() => said,
                Some(code @ 1..) => format!("its command exited with {code}"),
                _ => "its command has ended".to_owned(),
            },
        )
    }
}

impl Link {
    /// `command` runs `cotter bridge` there.
    pub async fn open(command: Command) -> Result<(Self, Carrier), Fault> {
        let program = command.get_program().display().to_string();
        let mut command = tokio::process::Command::from(command);
        let spawned =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            spawned.map_err(|error| Fault::Broken(format!("cannot run {program}: {error}")))?;
        let (writer, reader) = child.stdin.take().zip(child.stdout.take()).ok_or(Fault::Silent)?;
        let mut reader = BufReader::with_capacity(64 << 10, reader);
        let mut engine = Engine { errors: child.stderr.take(), child, complaint: Vec::new() };

        let greeting = async {
            let mut lines = (&mut reader).take(LONGEST_BANNER).split(b'\n');
            loop {
                let line = lines.next_segment().await.ok()??;
                if let Some((_, said)) = String::from_utf8_lossy(&line).split_once(GREETING) {
                    return said
                        .split_once(' ')
                        .map(|(protocol, version)| (protocol == PROTOCOL, version.to_owned()));
                }
            }
        };
        let version = match timeout(LOGGING_IN, engine.during(greeting))
            .await
            .map_err(|_| Fault::Silent)?
        {
            Some((_, version)) if version.ends_with('\r') => {
                return Err(Fault::Broken(
                    "its command gives a terminal, which garbles bytes; leave out its -t"
                        .to_owned(),
                ));
            }
            Some((true, version)) => version,
            Some((false, version)) => return Err(Fault::Version(version)),
            None => {
                return Err(match engine.ending().await {
                    (Some(SSH_FAILED), why) if REFUSALS.iter().any(|words| why.contains(words)) => {
                        Fault::NeedsPerson(why)
                    }
                    (Some(SSH_FAILED), why) => Fault::Broken(why),
                    (_, why) => Fault::NoBridge(why),
                });
            }
        };
        let ((connection, ear), (asked, openings)) =
            (wire::connection(reader, writer, yamux::Mode::Client), mpsc::unbounded_channel());
        Ok((
            Self { version, openings: asked, ear: ear.clone() },
            Carrier { engine, connection, openings, ear },
        ))
    }

    /// It costs no round trip.
    pub async fn stream(&self, service: &Service) -> io::Result<Stream> {
        let (opening, opened) = oneshot::channel();
        let _ = self.openings.send(opening);
        let mut stream = opened.await.map_err(|_| io::ErrorKind::NotConnected)?.compat();
        stream.write_all(format!("{service}\n").as_bytes()).await?;
        Ok(stream)
    }

    /// Both ends take silence for death, so this is due every few seconds. It returns with the answer.
    pub async fn pulse(&self) -> io::Result<()> {
        self.stream(&Service::Pulse).await?.read(&mut [0]).await.map(drop)
    }

    pub fn silence(&self) -> Duration {
        self.ear.silence()
    }
}

impl Carrier {
    /// Returns once the link is lost.
    pub async fn run(self) -> Fault {
        let Self { mut engine, mut connection, mut openings, ear } = self;
        let mut waiting = None;
        let carry = poll_fn(|context| {
            while let Poll::Ready(Some(opening)) = waiting
                .take()
                .map_or_else(|| openings.poll_recv(context), |opening| Poll::Ready(Some(opening)))
            {
                match connection.poll_new_outbound(context) {
                    Poll::Ready(Ok(stream)) => drop(opening.send(stream)),
                    Poll::Ready(Err(_)) => return Poll::Ready(()),
                    Poll::Pending => {
                        waiting = Some(opening);
                        break;
                    }
                }
            }
            // The far end opens none, so this only returns at the end.
            connection.poll_next_inbound(context).map(drop)
        });
        tokio::select! {
            () = engine.during(carry) => {}
            () = ear.silent_for(LINK_PATIENCE) => return Fault::Silent,
        }
        drop(connection);
        Fault::Broken(engine.ending().await.1)
    }
}
