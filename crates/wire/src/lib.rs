//! The protocol between a session's holder and its clients.
//!
//! A holder keeps running the binary that started it, through any number of upgrades. So
//! everything here is a promise: add fields with defaults, and change none. `docs/protocol.md`
//! describes the conversation, and `tests/golden.rs` pins its bytes.

mod bytes;
pub mod files;
mod frame;
mod reply;
mod request;
mod state;

pub use bytes::{Bytes, OsText};
pub use frame::{Decoder, Frame, FrameError, MAX_FRAME, put_chunks, put_json};
pub use reply::{
    Answer, Attached, Departure, Dump, Event, Failure, Fault, Hello, Message, Reply, Tail, Written,
};
pub use request::{Attach, Request, Role, Spawn, Verb, Write};
pub use state::{
    Cause, Exit, Info, InputModes, Marks, Millis, Notice, Position, Report, Size, SizeError,
};

/// A client that meets any other version calls the session unreachable, and never guesses.
pub const PROTOCOL: u32 = 1;
