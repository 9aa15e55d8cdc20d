//! What passes between a running turn and whoever watches it.

use std::cell::RefCell;
use std::collections::VecDeque;

use cotter_agents::builtin::records::Record;
use cotter_session::Permission;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub enum Update {
    /// More of the reply that is being written.
    Delta(Voice, String),
    Recorded(Record),
    /// The next call of the last reply has its turn.
    Calling,
    /// The end of the running command's output.
    Output(String),
    /// Of the edit whose result follows.
    Diff(String),
    /// With nobody to ask, it is dropped.
    Ask(Question, oneshot::Sender<Decision>),
    Doing(&'static str),
    Standing(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    Answer,
    Reasoning,
}

pub struct Question {
    pub permission: Permission,
    pub text: &'static str,
    /// The command, or the file's real path.
    pub subject: String,
    /// What would become of the file.
    pub diff: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    Once,
    Always,
    Refuse,
}

pub struct Link {
    pub updates: UnboundedSender<Update>,
    pub stop: CancellationToken,
    /// Prompts that join the turn at its next step.
    pub steering: RefCell<VecDeque<String>>,
}

impl Link {
    pub fn new() -> (Self, UnboundedReceiver<Update>) {
        let (updates, watcher) = unbounded_channel();
        (Self { updates, stop: CancellationToken::new(), steering: RefCell::default() }, watcher)
    }

    pub fn send(&self, update: Update) {
        let _ = self.updates.send(update);
    }
}
