//! The far end, on its standard streams.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio_util::compat::FuturesAsyncReadCompatExt;

use crate::wire::{self, BRIDGE_PATIENCE, GREETING, PROTOCOL, Service, Stream};

const LONGEST_SERVICE: u64 = 64;

/// Tokio's own `stdin` would cost a thread's turn for each key.
fn unblocked(descriptor: impl AsFd) -> io::Result<OwnedFd> {
    rustix::io::ioctl_fionbio(&descriptor, true)?;
    descriptor.as_fd().try_clone_to_owned()
}

async fn pass(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) {
    let mut from = BufReader::with_capacity(16 << 10, from);
    // A failed write must not cut off the last words that are coming the other way.
    if tokio::io::copy_buf(&mut from, &mut to).await.is_err() {
        let _ = tokio::io::copy_buf(&mut from, &mut tokio::io::sink()).await;
    }
    let _ = to.shutdown().await;
}

/// Copies both ways, until either has no more to say.
pub async fn join(one: impl AsyncRead + AsyncWrite, other: impl AsyncRead + AsyncWrite) {
    let ((from_one, to_one), (from_other, to_other)) =
        (tokio::io::split(one), tokio::io::split(other));
    tokio::select! {
        () = pass(from_one, to_other) => {}
        () = pass(from_other, to_one) => {}
    }
}

async fn serve_one<F: Future<Output = io::Result<UnixStream>>>(
    stream: Stream,
    connect: impl Fn(Service) -> F,
) -> io::Result<()> {
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    (&mut stream).take(LONGEST_SERVICE).read_line(&mut line).await?;
    let socket = match line.trim_end().parse()? {
        Service::Pulse => return stream.shutdown().await,
        service => connect(service).await?,
    };
    socket.set_nonblocking(true)?;
    join(stream, tokio::net::UnixStream::from_std(socket)?).await;
    Ok(())
}

/// Returns once the other end has gone, or has been silent for long.
pub async fn serve<F: Future<Output = io::Result<UnixStream>> + Send + 'static>(
    connect: impl Fn(Service) -> F + Clone + Send + 'static,
) -> io::Result<()> {
    io::Write::write_all(
        &mut io::stdout(),
        format!("{GREETING}{PROTOCOL} {}\n", env!("CARGO_PKG_VERSION")).as_bytes(),
    )?;
    let reader = pipe::Receiver::from_owned_fd_unchecked(unblocked(io::stdin())?)?;
    let writer = pipe::Sender::from_owned_fd_unchecked(unblocked(io::stdout())?)?;
    let (mut connection, ear) =
        wire::connection(BufReader::with_capacity(64 << 10, reader), writer, yamux::Mode::Server);
    let accept = async {
        while let Some(Ok(stream)) = poll_fn(|context| connection.poll_next_inbound(context)).await
        {
            tokio::spawn(serve_one(stream.compat(), connect.clone()));
        }
    };
    tokio::select! {
        // Should this process have been stopped, what waits for it is stale.
        biased;
        () = ear.silent_for(BRIDGE_PATIENCE) => {}
        () = accept => {}
    }
    Ok(())
}
