//! Typing to an agent: prompts, answers to its dialogs, and interrupts.
//!
//! That is dangerous. Enter in a dialog approves it, and a pasted `!…` runs in a shell. So every
//! key follows a look at the screen, and the holder refuses it if anybody has typed or the agent
//! has reported since. No key is ever repeated without another look.

mod courier;
mod delivery;
mod dialogs;
mod interrupt;
mod keyboard;
mod options;
mod queue;
mod receipts;
mod text;
mod waits;

pub use courier::{run, settle_after_exit};
pub use dialogs::answer;
pub use interrupt::interrupt;
pub use queue::Queue;
pub use receipts::{cancel, receipt, receipts, submit};
pub use waits::wait;
