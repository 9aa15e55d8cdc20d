//! Cotter as it is used: the real binaries, on real PTYs and sockets, with the real agents.
//!
//! Each test has a [`support::World`] of its own, and waits for conditions, never for time.
#![allow(clippy::unwrap_used)]

mod agents;
mod assistant;
mod attach;
mod daemon;
mod docs;
mod doctor;
mod environment;
mod faults;
mod feed;
mod fleet;
mod history;
mod hooks;
mod hosts;
mod mcp;
mod notifications;
mod protocol;
mod read;
mod sessions;
mod status;
mod stored;
mod support;
mod viewers;
mod wait;
mod web;
