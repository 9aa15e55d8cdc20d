//! Codex's records as events.
//!
//! Most things are written twice: as the model sees them, and as the person does. Calls and their
//! results are taken from the first, and messages from the second.

use std::collections::VecDeque;
use std::sync::LazyLock;

use cotter_conversation::{
    Body, Json, Kind, Outcome, Recorder, Request, Tokens, Turn, WorkerState,
};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::records::{Counters, Item, Payload, RateLimits, Record};
use super::steps;
use crate::json::{self, Lazy};
use crate::{Parser, Unread};

/// Bounds on the state, far above what is ever in flight at once.
const RECENT_CALLS: usize = 16;
const WORKERS: usize = 64;
/// The tool through which a model runs JavaScript that calls the other tools.
const SCRIPT: &str = "exec";
const SILENT: [&str; 3] = ["world_state", "inter_agent_communication_metadata", "retained_context"];

#[derive(Default, Serialize, Deserialize)]
pub struct CodexParser {
    has_header: bool,
    /// Old files do not mark their turns.
    marks_turns: bool,
    turn_id: String,
    /// The last thing in this turn is a reply that could be its end.
    is_answered: bool,
    has_failed: bool,
    /// Which way of writing messages this turn uses, since some versions write both.
    style: Option<Style>,
    model: Option<String>,
    /// Running totals are used only where requests are not recorded one by one.
    has_usage_records: bool,
    total: Option<Tokens>,
    calls: VecDeque<Call>,
    /// The call that started each running subagent.
    workers: VecDeque<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Style {
    Items,
    Events,
}

#[derive(Serialize, Deserialize)]
struct Call {
    id: String,
    turn_id: String,
    turn: Turn,
    is_script: bool,
    is_open: bool,
    has_failed: bool,
}

impl Parser for CodexParser {
    fn record(&mut self, text: &str, out: &mut Recorder) -> Result<(), Unread> {
        let record: Record<'_> = serde_json::from_str(text)?;
        if let Some(time) = record.timestamp.some_word() {
            out.set_time(time);
        }
        let Some(payload) = &record.payload else {
            return match record.kind.word() {
                "" if record.id.is_present() || record.record_type.is_present() => Ok(()),
                _ => self.bare_item(&serde_json::from_str(text)?, out),
            };
        };
        match record.kind.word() {
            "event_msg" => self.event(payload, out)?,
            "response_item" => self.response_item(payload, out)?,
            "session_meta" => self.header(payload, out),
            "turn_context" => {
                self.model = payload.model.some_word().map(Into::into).or(self.model.take());
                let about = &mut out.tally.about;
                // It has been resumed elsewhere, and does not say on which branch.
                if let Some(cwd) =
                    payload.cwd.some_text().filter(|cwd| about.cwd.as_ref() != Some(cwd))
                {
                    (about.cwd, about.branch) = (Some(cwd), None);
                }
            }
            "compacted" => _ = out.compaction(|| payload.message.text()),
            "token_usage_record" => {
                self.has_usage_records = true;
                let model = payload.model.some_word().or(self.model.as_deref());
                let charge = Tokens::from(payload.usage.ok_or(Unread)?).into();
                out.usage(Request {
                    id: payload.response_id.some_word(),
                    total: None,
                    model,
                    charge,
                });
            }
            kind if SILENT.contains(&kind) => {}
            _ => return Err(Unread),
        }
        Ok(())
    }

    fn is_bulk(&self, record: &[u8]) -> bool {
        static TYPE: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(br#""type":""#));
        static ITEM: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(br#""item":{"type":""#));
        match json::after(&TYPE, record) {
            Some(kind) if kind.starts_with(br#"response_item""#) => true,
            Some(kind) if kind.starts_with(br#"event_msg","payload":{"type":"item_completed""#) => {
                json::after(&ITEM, kind).is_some_and(|item| item.starts_with(b"CommandExecution"))
            }
            _ => false,
        }
    }
}

impl CodexParser {
    fn header(&mut self, header: &Payload<'_>, out: &mut Recorder) {
        // A file that goes on from another inherits its totals, and is new enough for records.
        self.has_usage_records |= header.history_base.is_present();
        let about = &mut out.tally.about;
        if out.is_inherited {
            return;
        }
        // A fork replays its ancestors' headers after its own.
        if std::mem::replace(&mut self.has_header, true) {
            about.forked_from = header.forked_from_id.some_text().or(header.id.some_text());
            return;
        }
        let within = |field: Lazy<'_>, pointer| {
            Some(field.parse::<Value>()?.pointer(pointer)?.as_str()?.to_owned())
        };
        let spawner = || within(header.source, "/subagent/thread_spawn/parent_thread_id");
        about.parent = header.parent_thread_id.some_text().or_else(spawner);
        about.forked_from = header.forked_from_id.some_text();
        (about.cwd, about.branch) = (header.cwd.some_text(), within(header.git, "/branch"));
    }

    fn event(&mut self, event: &Payload<'_>, out: &mut Recorder) -> Result<(), Unread> {
        let is_this_turn = event
            .turn_id
            .some_word()
            .is_none_or(|id| self.turn_id.is_empty() || id == self.turn_id);
        match event.kind.word() {
            // `/compact` and `!command` write this too, so the turn starts with its first message.
            "task_started" | "turn_started" => {
                out.end_turn(Outcome::Interrupted);
                (self.marks_turns, self.has_failed, self.style) = (true, false, None);
                event.turn_id.word().clone_into(&mut self.turn_id);
            }
            "task_complete" | "turn_complete" | "turn_aborted" if !is_this_turn => {}
            "task_complete" | "turn_complete" => {
                if event.error.is_present() {
                    self.error(event.error, out);
                }
                out.end_turn(if self.has_failed { Outcome::Failed } else { Outcome::Completed });
            }
            "turn_aborted" => out.end_turn(Outcome::Interrupted),
            "error" => self.error(event.message, out),
            "item_completed" => {
                self.item(event.item.as_ref().ok_or(Unread)?, event.turn_id.word(), out)
            }
            "user_message" => self.user(Style::Events, || event.message.text(), out),
            "agent_message" => self.assistant(Style::Events, event.message, out),
            "agent_reasoning" => self.reasoning(Style::Events, event.text, out),
            "token_count" => {
                let limits = event.rate_limits.parse::<RateLimits>().zip(out.tally.progress.time);
                let limits = limits.map(|(limits, time)| limits.dated(time));
                if let Some(limits) = limits.filter(|limits| !limits.is_empty()) {
                    out.tally.about.limits = limits;
                }
                event.info.parse().into_iter().for_each(|counters| self.token_count(counters, out));
            }
            "thread_name_updated" => out.title(&event.thread_name.text()),
            "thread_rolled_back" => out.notice(|| "The conversation was rewound.".to_owned()),
            "agent_reasoning_raw_content"
            | "context_compacted"
            | "entered_review_mode"
            | "exited_review_mode" => {}
            "thread_settings_applied" | "thread_goal_updated" | "undo_completed" => {}
            // Details of calls, which their outputs repeat.
            kind if kind.ends_with("_begin") || kind.ends_with("_end") => {}
            _ => return Err(Unread),
        }
        Ok(())
    }

    fn response_item(&mut self, item: &Payload<'_>, out: &mut Recorder) -> Result<(), Unread> {
        match item.kind.word() {
            "function_call" | "custom_tool_call" | "local_shell_call" | "tool_search_call" => {
                self.call(item, out)
            }
            "function_call_output" | "custom_tool_call_output" | "tool_search_output" => {
                self.result(item, out)
            }
            // The model's own server runs it, and no output is recorded.
            "web_search_call" => {
                self.call(item, out);
                self.result(item, out);
            }
            // Between agents: a subagent's task, or its answer.
            "agent_message" => out.notice(|| item.content.text().trim_end().to_owned()),
            "message" | "reasoning" | "additional_tools" | "ghost_snapshot" | "compaction" => {}
            _ => return Err(Unread),
        }
        Ok(())
    }

    /// The first versions wrote only what the model sees.
    fn bare_item(&mut self, item: &Payload<'_>, out: &mut Recorder) -> Result<(), Unread> {
        match (item.kind.word(), item.role.word()) {
            ("message", "user") => {
                let text = item.content.text();
                if !["<environment_context>", "<user_instructions>"]
                    .iter()
                    .any(|tag| text.starts_with(tag))
                {
                    self.user(Style::Events, || text, out);
                }
            }
            ("message", "assistant") => self.assistant(Style::Events, item.content, out),
            ("reasoning", _) => self.reasoning(Style::Events, item.summary, out),
            _ => return self.response_item(item, out),
        }
        Ok(())
    }

    fn uses(&mut self, style: Style) -> bool {
        *self.style.get_or_insert(style) == style
    }

    fn user(&mut self, style: Style, text: impl FnOnce() -> String, out: &mut Recorder) {
        if !self.uses(style) {
            return;
        }
        if !self.marks_turns {
            out.end_turn(if self.is_answered { Outcome::Completed } else { Outcome::Interrupted });
        }
        self.is_answered = false;
        out.ensure_turn();
        out.user(text);
    }

    fn assistant(&mut self, style: Style, text: Lazy<'_>, out: &mut Recorder) {
        if self.uses(style) && !text.is_empty() {
            self.is_answered = true;
            out.ensure_turn();
            out.assistant(|| text.text());
        }
    }

    fn reasoning(&mut self, style: Style, text: Lazy<'_>, out: &mut Recorder) {
        if self.uses(style) && !text.is_empty() {
            out.ensure_turn();
            out.reasoning(|| text.text());
        }
    }

    fn error(&mut self, error: Lazy<'_>, out: &mut Recorder) {
        /// The words for a person, which may lie inside JSON inside a string.
        fn innermost(value: Value) -> String {
            match value {
                Value::String(text) => serde_json::from_str(&text)
                    .ok()
                    .filter(Value::is_object)
                    .map_or(text, innermost),
                mut object => {
                    match ["error", "message"].into_iter().find(|key| object.get(key).is_some()) {
                        Some(key) => innermost(object[key].take()),
                        None => object.to_string(),
                    }
                }
            }
        }
        if !std::mem::replace(&mut self.has_failed, self.marks_turns) {
            out.error(|| innermost(error.parse().unwrap_or_default()));
        }
        if !self.marks_turns {
            out.end_turn(Outcome::Failed);
        }
    }

    fn item(&mut self, item: &Item<'_>, turn_id: &str, out: &mut Recorder) {
        match item.variant.word() {
            "UserMessage" => self.user(Style::Items, || prompt(item.content), out),
            "AgentMessage" => {
                self.assistant(Style::Items, item.content, out);
                if !item.questions.is_empty() {
                    out.question(&item.content.text());
                }
            }
            "Reasoning" => self.reasoning(Style::Items, item.summary_text, out),
            "Plan" if !item.text.is_empty() => out.assistant(|| item.text.text()),
            "CommandExecution" if item.source.word() == "user_shell" => {
                out.notice(|| {
                    format!("!{}\n{}", steps::command(item), steps::output(item))
                        .trim_end()
                        .to_owned()
                });
            }
            "CommandExecution" | "FileChange" | "McpToolCall" => self.step(item, turn_id, out),
            "SubAgentActivity" => self.delegation(item, out),
            _ => {}
        }
    }

    fn call(&mut self, call: &Payload<'_>, out: &mut Recorder) {
        let id = call_id(call);
        let name = call.name.some_word().unwrap_or(call.kind.word().trim_end_matches("_call"));
        self.is_answered = false;
        out.ensure_turn();
        out.tool_call(id, name, || input(call));

        let is_script = name == SCRIPT;
        self.calls.push_back(Call {
            id: id.into(),
            turn_id: self.turn_id.clone(),
            turn: out.tally.progress.turn,
            is_script,
            is_open: true,
            has_failed: false,
        });
        self.calls.drain(..self.calls.len().saturating_sub(RECENT_CALLS));

        // Inside a script a plan leaves no item, but it is there to read if it was written as JSON.
        const PLANNING: &str = "tools.update_plan(";
        let plan = match name {
            "update_plan" => steps::plan(&call.arguments.text()),
            SCRIPT if call.input.raw().contains(PLANNING) => {
                call.input.text().rsplit(PLANNING).next().and_then(steps::plan)
            }
            _ => None,
        };
        if let Some(todos) = plan {
            out.emit(Kind::Todos, || Body::Todos { todos });
        }
    }

    fn result(&mut self, result: &Payload<'_>, out: &mut Recorder) {
        let id = call_id(result);
        let mut is_error = steps::has_failed(result.output);
        if let Some(call) = self.calls.iter_mut().rfind(|call| call.id == id) {
            // A script "completes" even if a command in it failed.
            is_error |= call.has_failed;
            call.is_open = false;
        }
        out.tool_result(id, is_error, || steps::text_of(result.output));
    }

    fn step(&mut self, item: &Item<'_>, turn_id: &str, out: &mut Recorder) {
        let (id, is_error) = (item.id.word(), matches!(item.status.word(), "failed" | "declined"));
        if let Some(direct) = self.calls.iter_mut().find(|call| call.id == id) {
            direct.has_failed |= is_error;
            return;
        }
        // A command can outlive its script and its turn. Its item then comes late, and fails nothing.
        let scripts =
            self.calls.iter_mut().filter(|call| call.is_script && call.turn_id == turn_id);
        let Some(script) = scripts.max_by_key(|script| script.is_open) else { return };
        script.has_failed |= is_error;
        let parent_call_id = || Some(script.id.clone());
        out.emit(Kind::ToolCall, || {
            let (name, input) = steps::call(item);
            Body::ToolCall { call_id: id.into(), name, input, parent_call_id: parent_call_id() }
        });
        out.emit(Kind::ToolResult, || Body::ToolResult {
            call_id: id.into(),
            text: steps::output(item),
            is_error,
            parent_call_id: parent_call_id(),
        });
        out.emitted.iter_mut().for_each(|step| step.turn = script.turn);
    }

    fn delegation(&mut self, item: &Item<'_>, out: &mut Recorder) {
        let worker = item.agent_thread_id.word();
        let state = match item.kind.word() {
            "started" => {
                self.workers.push_back((worker.to_owned(), item.id.word().to_owned()));
                self.workers.drain(..self.workers.len().saturating_sub(WORKERS));
                WorkerState::Started
            }
            "completed" => WorkerState::Completed,
            "failed" | "errored" | "interrupted" => WorkerState::Failed,
            _ => return,
        };
        let call_id = self
            .workers
            .iter()
            .rfind(|(id, _)| id == worker)
            .map_or(item.id.word(), |(_, call)| call);
        out.delegation(call_id, worker, state, &item.agent_path.text());
    }

    fn token_count(&mut self, counters: Counters, out: &mut Recorder) {
        let Counters { total_token_usage, last_token_usage, model_context_window } = counters;
        model_context_window.into_iter().for_each(|window| out.set_window(window));
        if self.has_usage_records {
            return;
        }
        let (total, last) =
            (total_token_usage.map(Tokens::from), last_token_usage.map(Tokens::from));
        let request = match (std::mem::replace(&mut self.total, total), total) {
            // It is written again whenever only the rate limits move.
            (Some(before), Some(total)) if before == total => None,
            (Some(before), Some(total))
                if last != Some(total) && total.zip(before, u64::max) == total =>
            {
                Some(total.zip(before, u64::saturating_sub))
            }
            // The first count may be inherited, and any may start again from zero.
            _ => last.or(total),
        };
        if let Some(tokens) = request.filter(|&tokens| tokens != Tokens::default()) {
            out.usage(Request {
                id: None,
                total,
                model: self.model.as_deref(),
                charge: tokens.into(),
            });
            if self.is_answered && !self.marks_turns {
                out.end_turn(Outcome::Completed);
            }
        }
    }
}

fn call_id<'a>(item: &Payload<'a>) -> &'a str {
    item.call_id.some_word().unwrap_or(item.id.word())
}

/// A function's arguments are JSON inside a string; a script or a patch is plain text.
fn input(call: &Payload<'_>) -> Json {
    let arguments = call
        .arguments
        .parse::<String>()
        .map(|text| json::readable(text.as_bytes()).replace(['\n', '\r'], " "));
    match arguments.and_then(|text| RawValue::from_string(text).ok()) {
        Some(decoded) => Json(decoded),
        None => [call.arguments, call.input]
            .into_iter()
            .find(|field| field.is_present())
            .unwrap_or(call.action)
            .json(),
    }
}

/// The text already stands in for each image, as `[Image #1]`.
fn prompt(content: Lazy<'_>) -> String {
    #[derive(Deserialize)]
    struct Part {
        text: Option<String>,
    }
    let text =
        json::join(content.parse::<Vec<Part>>().into_iter().flatten().filter_map(|part| part.text));
    if text.is_empty() { content.text() } else { text }
}
