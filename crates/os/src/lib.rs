//! What cotter needs from the operating system.
//!
//! Every difference between Linux and macOS is in `linux.rs` and `macos.rs`, which offer the same
//! functions. This is also the only crate that may use `unsafe`.
#![allow(unsafe_code)]

mod cancel;
pub mod file;
pub mod process;
pub mod pty;
pub mod service;
pub mod signals;
pub mod socket;
pub mod terminal;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod platform;

pub use cancel::Cancel;
pub use platform::{
    Lookout, browser, desktop_notification, give_way, logout_risk, release_free_memory,
    use_few_heaps, widen_pipe,
};
