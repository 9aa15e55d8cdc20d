//! A conversation, whichever agent had it. Nothing here does I/O.
//!
//! An agent's parser tells a [`Recorder`] what each record means; the recorder numbers the
//! [`Event`]s and counts turns and tokens. A [`Selection`] says which events a reader wants, and a
//! [`Cursor`] where it has got to.

mod cursor;
mod event;
mod recorder;
mod selection;
pub mod status;
mod usage;

pub use cursor::{Cursor, CursorError, Key, Place};
pub use event::{Body, Event, Json, Kind, Outcome, Seq, Todo, TodoState, Turn, WorkerState, merge};
pub use recorder::{Dated, Emission, Progress, Recorder, SHIELD, Tally, Worker};
pub use selection::{Kinds, Selection};
pub use usage::Tokens;
