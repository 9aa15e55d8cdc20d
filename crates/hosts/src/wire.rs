//! What both ends agree on.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use cotter_session::SessionId;
use tokio::io::{AsyncRead, AsyncWrite, BufWriter};
use tokio::time::Instant;
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};
use tokio_util::io::InspectReader;

/// Starts the bridge's first line, which goes on with [`PROTOCOL`] and its version.
pub const GREETING: &str = "cotter-bridge ";
/// Of the streams, and of the API within them.
pub const PROTOCOL: &str = "1";

/// The bridge gives up first, so that a key which was stuck in a dead link never arrives after the next link's.
pub const BRIDGE_PATIENCE: Duration = Duration::from_secs(12);
pub const LINK_PATIENCE: Duration = Duration::from_secs(15);

const MOST_STREAMS: usize = 4000;

pub type Stream = Compat<yamux::Stream>;

/// A stream's first line.
#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    /// It is closed at once, which shows that the other end is there.
    Pulse,
    Api,
    Holder(SessionId),
    Tools,
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pulse => "pulse",
            Self::Api => "api",
            Self::Holder(id) => id.as_str(),
            Self::Tools => "tools",
        })
    }
}

impl std::str::FromStr for Service {
    type Err = io::Error;

    fn from_str(word: &str) -> io::Result<Self> {
        let named = [Self::Pulse, Self::Api, Self::Tools]
            .into_iter()
            .find(|named| named.to_string() == word);
        named.or(SessionId::parse(word).map(Self::Holder)).ok_or(io::ErrorKind::Unsupported.into())
    }
}

/// When the last byte came.
#[derive(Clone)]
pub struct Ear(Arc<Mutex<Instant>>);

impl Ear {
    pub fn silence(&self) -> Duration {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).elapsed()
    }

    pub async fn silent_for(&self, span: Duration) {
        while let Some(rest) = span.checked_sub(self.silence()) {
            tokio::time::sleep(rest).await;
        }
    }
}

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Connection = yamux::Connection<Compat<Box<dyn Duplex>>>;

pub fn connection(
    reader: impl AsyncRead + Send + Unpin + 'static,
    writer: impl AsyncWrite + Send + Unpin + 'static,
    mode: yamux::Mode,
) -> (Connection, Ear) {
    let ear = Ear(Arc::new(Instant::now().into()));
    let heard = ear.clone();
    let reader = InspectReader::new(reader, move |_| {
        *heard.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now()
    });
    let mut config = yamux::Config::default();
    config.set_max_num_streams(MOST_STREAMS);
    // Buffered, so that a frame's head and body are one packet.
    let both: Box<dyn Duplex> =
        Box::new(tokio::io::join(reader, BufWriter::with_capacity(64 << 10, writer)));
    (yamux::Connection::new(both.compat(), config, mode), ear)
}
