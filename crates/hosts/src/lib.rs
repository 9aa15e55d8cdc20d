//! Reaches cotter on another machine, through any command that gives standard streams.
//!
//! A [`Route`] is that command. It runs `cotter bridge`, which says its version and then speaks
//! yamux. The [`Link`] at this end opens streams over it, each to one [`Service`], and the
//! [`bridge`] at the other joins them to the sockets there.

pub mod bridge;
pub mod install;
mod link;
mod route;
mod wire;

pub use link::{Carrier, Link};
pub use route::{Route, Sharing, Way, load, save};
pub use wire::{Service, Stream};

/// What stands for this machine where a host is named.
pub const LOCAL: &str = "local";

/// Why there is no link.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// A password, a passphrase or a look at its key.
    #[error("its login needs a person ({0})")]
    NeedsPerson(String),
    /// The command got there, but started no bridge.
    #[error("that starts no cotter ({0})")]
    NoBridge(String),
    #[error("it has cotter {0}, which this one ({own}) cannot talk to; upgrade the older", own = env!("CARGO_PKG_VERSION"))]
    Version(String),
    #[error("it does not answer")]
    Silent,
    #[error("{0}")]
    Broken(String),
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

/// The host and the rest of `NAME:S`.
pub fn split(address: &str) -> (Option<&str>, &str) {
    address.split_once(':').map_or((None, address), |(host, rest)| (Some(host), rest))
}

/// The other way round.
pub fn on_host(host: Option<&str>, own: impl std::fmt::Display) -> String {
    host.map_or_else(|| own.to_string(), |host| format!("{host}:{own}"))
}
