//! What the agent tells the session that it runs in, in the ways that any other agent has.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use cotter_agents::builtin::Builtin;
use cotter_agents::reply::Piece;
use cotter_agents::{Agent, Binding, Setting, hooks};
use cotter_session::Folder;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Bytes. A terminal drops a longer sequence whole.
const LONGEST_MESSAGE: usize = 2000;

#[derive(Clone, PartialEq)]
pub enum State {
    Idle,
    Working,
    Blocked(String),
    Done,
    Error,
    Gone,
}

pub struct Host {
    /// `None` outside a session.
    program: Option<OsString>,
    reported: Option<State>,
    /// Where the session takes the reply that is being written.
    reply: Option<PathBuf>,
    has_begun_reply: bool,
}

impl Host {
    pub fn around(setting: &Setting) -> Self {
        let reply = setting
            .get(hooks::FOLDER)
            .and_then(|folder| Folder::at(folder.into())?.reply_if_kept());
        Self {
            program: setting.get(hooks::PROGRAM).cloned(),
            reported: None,
            reply,
            has_begun_reply: false,
        }
    }

    pub fn add_to_reply(&mut self, text: &str) {
        let piece = Piece {
            text: text.to_owned(),
            is_first: !std::mem::replace(&mut self.has_begun_reply, true),
        };
        let _ = self.reply.as_deref().map(|file| piece.add_to(file));
    }

    pub fn end_reply(&mut self) {
        self.has_begun_reply = false;
    }

    async fn hook(program: Option<OsString>, payload: Value) -> Option<()> {
        let mut command = Command::new(program?);
        command
            .args(["hook", Builtin.name()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut hook = command.spawn().ok()?;
        let _ = hook.stdin.take()?.write_all(payload.to_string().as_bytes()).await;
        hook.wait().await.ok().map(drop)
    }

    pub async fn bind(&self, Binding { id, path, .. }: &Binding) {
        Self::hook(self.program.clone(), json!({"hook_event_name": "SessionStart", "session_id": id, "transcript_path": path.to_str()})).await;
    }

    /// Ready once no prompt is on its way into the input box.
    pub fn before_asking(&self) -> impl Future<Output = Option<()>> + use<> {
        Self::hook(self.program.clone(), json!({"hook_event_name": "PermissionRequest"}))
    }

    /// Has the next report go out though it says the same, as a sign of progress.
    pub fn repeat(&mut self) {
        self.reported.take_if(|state| *state == State::Working);
    }

    /// OSC 7501, or nothing where that is no news.
    pub fn report(&mut self, state: State) -> String {
        if self.program.is_none() || self.reported.replace(state.clone()).as_ref() == Some(&state) {
            return String::new();
        }
        let fields = match &state {
            State::Idle => "idle",
            State::Working => "working",
            State::Done => "done",
            State::Error => "error",
            State::Gone => "clear",
            State::Blocked(about) => {
                let start = &about[..about.floor_char_boundary(LONGEST_MESSAGE)];
                let message = if start == about {
                    about
                } else {
                    &format!("{start}… ({} bytes in all)", about.len())
                };
                &format!("blocked:kind=permission:msg={}", BASE64_STANDARD.encode(message))
            }
        };
        format!("\x1b]7501;state={fields}:app=cotter\x07")
    }
}
