//! A conversation, whichever agent had it. Nothing here does I/O.
//!
//! An agent's parser tells a [`Recorder`] what each record means; the recorder numbers the
//! [`Event`]s and counts turns and tokens. A [`Selection`] says which events a reader wants, and a
//! [`Cursor`] where it has got to.

mod about;
mod cursor;
mod event;
pub mod figures;
mod prices;
mod recorder;
mod selection;
pub mod status;
mod text;
mod usage;

pub use about::{About, PlanLimit};
pub use cursor::{Cursor, CursorError, Key, Place};
pub use event::{
    Body, Event, Json, Kind, Outcome, Seq, Settling, Todo, TodoState, Turn, WorkerState, merge,
};
pub use prices::Prices;
pub use recorder::{
    Dated, Emission, Identity, Progress, Recorder, SHIELD, Sighting, Tally, Worker,
};
pub use selection::{Kinds, Selection};
pub use text::{harmless, is_dangerous, subject_of};
pub use usage::{Charge, Context, Request, Spend, Tokens, Usage};
