//! OpenCode's log as events. Each record is a whole row as it now stands, so most say nothing new.

use std::collections::VecDeque;

use cotter_conversation::{
    Body, Charge, Kind, Outcome, Recorder, Request, Seq, Tokens, WorkerState,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::json::{self, Lazy, WrittenTodo};
use crate::{Parser, Unread};

/// Bounds on the state, far above what is ever in flight at once.
const RECENT_MESSAGES: usize = 16;
const RECENT_PARTS: usize = 128;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change<'a> {
    #[serde(borrow)]
    info: Option<Info<'a>>,
    #[serde(borrow)]
    part: Option<Part<'a>>,
    time: Option<i64>,
}

/// A message or, with no role, the session.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Info<'a> {
    #[serde(borrow)]
    id: Lazy<'a>,
    role: Lazy<'a>,
    title: Lazy<'a>,
    directory: Lazy<'a>,
    cost: Lazy<'a>,
    #[serde(rename = "parentID")]
    parent: Lazy<'a>,
    #[serde(rename = "modelID")]
    model: Lazy<'a>,
    summary: Lazy<'a>,
    finish: Lazy<'a>,
    error: Option<serde_json::Value>,
    tokens: Counts,
    time: Times,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Times {
    created: Option<i64>,
    completed: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    input: u64,
    output: u64,
    reasoning: u64,
    cache: Cache,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cache {
    read: u64,
    write: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    #[serde(rename = "messageID")]
    message: Lazy<'a>,
    text: Lazy<'a>,
    synthetic: Lazy<'a>,
    tool: Lazy<'a>,
    #[serde(rename = "callID")]
    call: Lazy<'a>,
    state: ToolState<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolState<'a> {
    #[serde(borrow)]
    status: Lazy<'a>,
    input: Lazy<'a>,
    output: Lazy<'a>,
    error: Lazy<'a>,
    title: Lazy<'a>,
    metadata: Details<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details<'a> {
    /// Null for a command that was interrupted.
    #[serde(borrow, deserialize_with = "present")]
    exit: Option<Lazy<'a>>,
    session_id: Lazy<'a>,
    todos: Lazy<'a>,
}

fn present<'de: 'a, 'a, D: serde::Deserializer<'de>>(
    field: D,
) -> Result<Option<Lazy<'a>>, D::Error> {
    Lazy::deserialize(field).map(Some)
}

#[derive(Default, Serialize, Deserialize)]
pub struct OpenCodeParser {
    /// A fork copies messages with their times, and did not pay for them.
    created: Option<i64>,

    messages: VecDeque<Message>,
    parts: VecDeque<Emitted>,
    /// Prompts that were stored while a turn ran. What they mean shows when a reply starts.
    queued: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Message {
    id: String,
    role: Role,
    is_over: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Role {
    User,
    /// No step has started. One in which none ever does is a person's `!` command.
    Unstarted,
    Reply,
    /// Of which an approval was refused.
    Refused,
    Summary,
}

#[derive(Serialize, Deserialize)]
struct Emitted {
    key: u64,
    seq: Seq,
    content: u64,
}

impl Parser for OpenCodeParser {
    fn record(&mut self, record: &str, out: &mut Recorder) -> Result<(), Unread> {
        let Change { info, part, time } = serde_json::from_str(record)?;
        let own_time = || {
            info.as_ref()
                .filter(|info| info.role.is_present())
                .and_then(|info| info.time.completed.or(info.time.created))
        };
        let time =
            time.or_else(own_time).and_then(|millis| Timestamp::from_millisecond(millis).ok());
        out.set_timestamp(time.max(out.tally.progress.time));
        match (info, part) {
            (Some(message), _) if message.role.is_present() => self.message(&message, out),
            (Some(session), _) => {
                self.created = self.created.or(session.time.created);
                let about = &mut out.tally.about;
                about.parent = session.parent.some_text().or(about.parent.take());
                about.cwd = session.directory.some_text().or(about.cwd.take());
                let title = session.title.text();
                if !title.starts_with("New session - ") && !title.starts_with("Child session - ") {
                    out.title(&title);
                }
            }
            (None, Some(part)) => self.part(&part, out),
            // Undone rows are deleted, but they were said and paid for.
            (None, None) => {}
        }
        Ok(())
    }
}

impl OpenCodeParser {
    fn message(&mut self, info: &Info<'_>, out: &mut Recorder) {
        let id = info.id.word();
        let index = self.messages.iter().position(|known| known.id == id).unwrap_or_else(|| {
            let role = match info.role.word() {
                "user" => Role::User,
                _ if info.summary.is_true() => Role::Summary,
                _ => Role::Unstarted,
            };
            if role == Role::Unstarted {
                // The reply before never ended: the program was killed.
                if self
                    .messages
                    .iter()
                    .rfind(|known| known.role != Role::User)
                    .is_some_and(|reply| !reply.is_over)
                {
                    self.messages.iter_mut().for_each(|known| known.is_over = true);
                    out.end_turn(Outcome::Interrupted);
                }
                self.take_queued(out);
            }
            self.messages.drain(..self.messages.len().saturating_sub(RECENT_MESSAGES));
            self.messages.push_back(Message { id: id.to_owned(), role, is_over: false });
            self.messages.len() - 1
        });
        let message = &mut self.messages[index];
        if (info.time.completed.is_none() && info.error.is_none())
            || std::mem::replace(&mut message.is_over, true)
        {
            return;
        }
        let (role, Counts { input, output, reasoning, cache }) = (message.role, &info.tokens);
        let tokens = Tokens {
            input: *input,
            output: output.saturating_add(*reasoning),
            cache_read: cache.read,
            cache_write: cache.write,
        };
        if tokens != Tokens::default() && info.time.created >= self.created {
            let charge = Charge { stated_usd: info.cost.parse(), ..tokens.into() };
            out.usage(Request { id: Some(id), total: None, model: info.model.some_word(), charge });
        }
        // No later reply may come to bring them in.
        if info.error.is_some() {
            self.take_queued(out);
        }
        match (&info.error, info.finish.word()) {
            (Some(error), _) if error["name"] == "MessageAbortedError" => {
                out.end_turn(Outcome::Interrupted)
            }
            (Some(error), _) => {
                let text = error["data"]["message"].as_str().or(error["name"].as_str());
                out.error(|| text.unwrap_or_default().to_owned());
                out.end_turn(Outcome::Failed);
            }
            _ if role == Role::Refused => out.end_turn(Outcome::Interrupted),
            (None, "tool-calls" | "unknown" | "") => {}
            _ if role == Role::Reply => out.end_turn(Outcome::Completed),
            _ => {}
        }
    }

    fn take_queued(&mut self, out: &mut Recorder) {
        for text in self.queued.drain(..) {
            out.ensure_turn();
            out.user(|| text);
        }
    }

    /// Emits an event for a part the first time, and amends it if the part has changed since.
    fn once(
        &mut self,
        part: &Part<'_>,
        kind: Kind,
        content: &str,
        out: &mut Recorder,
        body: impl FnOnce() -> Body,
    ) -> bool {
        let (key, content) =
            (xxh3_64(part.id.word().as_bytes()) ^ kind as u64, xxh3_64(content.as_bytes()));
        if let Some(emitted) = self.parts.iter_mut().rfind(|emitted| emitted.key == key) {
            if std::mem::replace(&mut emitted.content, content) != content {
                out.amend(emitted.seq, kind, body);
            }
            return false;
        }
        self.parts.drain(..self.parts.len().saturating_sub(RECENT_PARTS));
        self.parts.push_back(Emitted { key, seq: out.emit(kind, body), content });
        true
    }

    fn part(&mut self, part: &Part<'_>, out: &mut Recorder) {
        // Old output is pruned long afterwards, which is no news.
        let Some(message) = self.messages.iter_mut().rfind(|known| known.id == part.message.word())
        else {
            return;
        };
        let (text, raw) = (|| part.text.text(), part.text.raw());
        match (message.role, part.kind.word()) {
            (Role::Unstarted, "step-start") => {
                message.role = Role::Reply;
                out.ensure_turn();
            }
            (_, "text" | "reasoning") if part.text.is_empty() => {}
            (Role::User, "text")
                if part.synthetic.is_true() || out.tally.about.parent.is_some() =>
            {
                _ = self.once(part, Kind::Notice, raw, out, || Body::Notice { text: text() });
            }
            (Role::User, "text") if std::mem::replace(&mut message.is_over, true) => {}
            (Role::User, "text") => {
                self.queued.push(text());
                if !out.is_in_turn() {
                    self.take_queued(out);
                }
            }
            (Role::Summary, "text") => {
                _ = self
                    .once(part, Kind::Compaction, raw, out, || Body::Compaction { text: text() })
            }
            (Role::User | Role::Summary, _) => {}
            (_, "text") => {
                _ = self.once(part, Kind::Assistant, raw, out, || Body::Assistant { text: text() })
            }
            (_, "reasoning") => {
                _ = self.once(part, Kind::Reasoning, raw, out, || Body::Reasoning { text: text() })
            }
            (Role::Unstarted, "tool")
                if part.tool.word() == "bash" && part.state.status.word() != "completed" => {}
            (Role::Unstarted, "tool") if part.tool.word() == "bash" => {
                let input: serde_json::Value = part.state.input.parse().unwrap_or_default();
                let lines = [
                    format!("!{}", input["command"].as_str().unwrap_or_default()),
                    part.state.output.text(),
                ];
                self.once(part, Kind::Notice, "", out, || Body::Notice {
                    text: json::join(lines.into_iter()),
                });
            }
            (_, "tool") => {
                if part.state.error.word().starts_with("The user rejected permission")
                    || part.state.error.word().starts_with("The user dismissed")
                {
                    message.role = Role::Refused;
                }
                self.tool(part, out);
            }
            _ => {}
        }
    }

    fn tool(&mut self, part: &Part<'_>, out: &mut Recorder) {
        let ToolState { status, input, output, error, title, metadata } = &part.state;
        let (call, status) = (part.call.word(), status.word());
        if status == "pending" {
            return;
        }
        self.once(part, Kind::ToolCall, input.raw(), out, || Body::ToolCall {
            call_id: call.into(),
            name: part.tool.word().into(),
            input: input.json(),
            parent_call_id: None,
        });
        let worker = metadata.session_id.some_word();
        if status == "running" {
            if let Some(worker) = worker
                .filter(|id| !out.tally.progress.workers.iter().any(|running| running.id == *id))
            {
                out.delegation(call, worker, WorkerState::Started, &title.text());
            }
            return;
        }
        let is_error = status == "error" || metadata.exit.is_some_and(|code| code.raw() != "0");
        let text = if error.is_present() { error } else { output };
        let result = || Body::ToolResult {
            call_id: call.into(),
            text: text.text(),
            is_error,
            parent_call_id: None,
        };
        if !self.once(part, Kind::ToolResult, text.raw(), out, result) {
            return;
        }
        if let Some(worker) = worker {
            out.delegation(
                call,
                worker,
                if is_error { WorkerState::Failed } else { WorkerState::Completed },
                &title.text(),
            );
        }
        if let Some(todos) = metadata.todos.parse::<Vec<WrittenTodo>>() {
            out.emit(Kind::Todos, || Body::Todos {
                todos: todos.into_iter().map(Into::into).collect(),
            });
        }
    }
}
