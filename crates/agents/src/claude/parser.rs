//! Claude Code's records as events.
//!
//! Today's files say who sent each message and where each turn ends. For older ones, and for
//! subagents and `-p`, that is told from the text's opening tag and from `stop_reason`.

use std::collections::VecDeque;
use std::sync::LazyLock;

use cotter_conversation::{
    About, Body, Kind, Outcome, Recorder, Request, Seq, Todo, TodoState, WorkerState,
};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Dialect;
use super::records::{Attachment, Block, Content, Details, Input, Message, Origin, Record};
use crate::json::{self, Lazy, tagged};
use crate::{Binding, Parser, REWOUND, Unread, file_name};

/// Before the first record's uuid, as the id of a subagent that has no file of its own.
pub const INLINE_WORKER: &str = "inline-";

/// The model of a message that the program wrote itself.
const SYNTHETIC: &str = "<synthetic>";

/// Bounds on the state, far above what is ever in flight at once.
const AWAITED_CALLS: usize = 64;
const THREAD_TIPS: usize = 16;
const TASKS: usize = 200;
const REWOUND_TURNS: usize = 100;

/// Bookkeeping, and copies of what other records say.
const SILENT: [&str; 21] = [
    "agent-color",
    "agent-name",
    "agent-setting",
    "atis-latch",
    "attribution-snapshot",
    "call-started",
    "content-replacement",
    "cost-state",
    "declined-call",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "relocated",
    "tag",
    "tools-used",
    "worktree-state",
];
/// How the program's own additions open, in files that do not mark them.
const INJECTED: [&str; 8] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "<system-reminder>",
    "<user-prompt-submit-hook>",
    "<user-memory-input>",
    "Caveat: The messages below",
];

#[derive(Default, Serialize, Deserialize)]
pub struct ClaudeParser {
    scope: Scope,
    dialect: Dialect,
    /// This turn's end will be written as a record of its own.
    awaits_duration: bool,
    /// The last thing in this turn is a reply that could be its end.
    is_answered: bool,
    has_custom_title: bool,
    last_uuid: String,
    /// Digests of what the last prompts followed. After a rewind, another follows the same.
    prompted_after: VecDeque<u32>,
    /// The name of the transcript's folder, until a record's own folder is found to be spelled so.
    unmatched_slug: Option<String>,
    awaited: VecDeque<AwaitedCall>,
    tasks: Vec<(String, Todo)>,
    /// The compaction whose summary comes next.
    compaction: Option<Seq>,
}

/// Whose records these are. Old versions wrote subagents into their parent's file.
#[derive(Default, Serialize, Deserialize)]
enum Scope {
    #[default]
    Undecided,
    Main,
    WorkerFile,
    /// One subagent among its parent's records: its first record, and its latest ones.
    Thread {
        root: String,
        tips: VecDeque<String>,
    },
}

/// A call whose result has details that matter.
#[derive(Serialize, Deserialize)]
struct AwaitedCall {
    id: String,
    description: String,
    /// Of a subagent's prompt, by which its first record is known.
    prompt_hash: Option<u64>,
    inline_worker: Option<String>,
}

impl Parser for ClaudeParser {
    fn record(&mut self, record: &str, out: &mut Recorder) -> Result<(), Unread> {
        let record: Record<'_> = serde_json::from_str(record)?;
        if self.dialect.skips(&record) {
            return Ok(());
        }
        if !self.is_in_scope(&record, out) {
            self.requests(&record, |request| out.sight(request, record.timestamp.parse()));
            return Ok(());
        }
        self.note_facts(&record, &mut out.tally.about);
        if let Some(time) = record.timestamp.some_word() {
            out.set_time(time);
        }
        match record.kind.word() {
            "user" => self.user(&record, record.message.as_ref().ok_or(Unread)?, out),
            "assistant" => self.assistant(&record, record.message.as_ref().ok_or(Unread)?, out),
            "system" => self.system(&record, out),
            "attachment" => record.attachment.iter().for_each(|attachment| queued(attachment, out)),
            "custom-title" => {
                self.has_custom_title = true;
                out.title(&record.custom_title.text());
            }
            "ai-title" | "summary" if self.has_custom_title => {}
            "ai-title" => out.title(&record.ai_title.text()),
            // Most summaries are of other conversations.
            "summary" if record.leaf_uuid.word() == self.last_uuid => {
                out.title(&record.summary.text())
            }
            "summary" => {}
            "continued-in" => {
                out.notice(|| "It goes on as another conversation, in the background.".to_owned())
            }
            kind if kind.starts_with("api-request") || SILENT.contains(&kind) => {}
            _ => return Err(Unread),
        }
        if let Some(uuid) = record.uuid.some_word() {
            uuid.clone_into(&mut self.last_uuid);
        }
        Ok(())
    }

    fn is_bulk(&self, record: &[u8]) -> bool {
        static MESSAGE: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(br#""message":{"#));
        let blocks = json::after(&MESSAGE, record)
            .and_then(|rest| rest.strip_prefix(br#""role":"user","content":[{"#));
        // Until then, any record may be the one that says whose file this is.
        !matches!(self.scope, Scope::Undecided)
            && blocks.is_some_and(|first| {
                first.starts_with(br#""tool_use_id""#)
                    || first.starts_with(br#""type":"tool_result""#)
            })
    }
}

impl ClaudeParser {
    pub fn new(Binding { path, thread, .. }: &Binding, dialect: Dialect) -> Self {
        let scope = thread.clone().map(|root| Scope::Thread { root, tips: VecDeque::new() });
        let unmatched_slug =
            path.parent().map(file_name).filter(|name| name.starts_with('-')).map(Into::into);
        Self { scope: scope.unwrap_or_default(), dialect, unmatched_slug, ..Self::default() }
    }

    fn is_in_scope(&mut self, record: &Record<'_>, out: &mut Recorder) -> bool {
        let is_sidechain = record.is_sidechain.is_true();
        match &mut self.scope {
            Scope::Undecided if is_sidechain => self.scope = Scope::WorkerFile,
            Scope::Undecided if record.uuid.is_present() => self.scope = Scope::Main,
            Scope::Main if is_sidechain => {
                if !record.parent_uuid.is_present() {
                    self.inline_worker(record, out);
                }
                return false;
            }
            Scope::Thread { root, tips } => {
                let (uuid, parent) = (record.uuid.word(), record.parent_uuid.word());
                if uuid != root && !(is_sidechain && tips.iter().any(|tip| tip == parent)) {
                    return false;
                }
                tips.push_back(uuid.to_owned());
                tips.drain(..tips.len().saturating_sub(THREAD_TIPS));
            }
            _ => {}
        }
        true
    }

    fn note_facts(&mut self, record: &Record<'_>, about: &mut About) {
        // A transcript that was moved to another project goes on there.
        let is_its_own = |slug: &mut String| {
            record.cwd.some_text().is_some_and(|cwd| super::slug(&cwd) == *slug)
        };
        if self.unmatched_slug.take_if(is_its_own).is_some() {
            about.cwd = None;
        }
        about.cwd = record
            .relocated_cwd
            .some_text()
            .or(about.cwd.take())
            .or_else(|| record.cwd.some_text());
        if record
            .git_branch
            .some_word()
            .is_some_and(|branch| about.branch.as_deref() != Some(branch))
        {
            // It writes HEAD where there is no branch.
            about.branch = record.git_branch.some_text().filter(|branch| branch != "HEAD");
        }
        if about.parent.is_none() && matches!(self.scope, Scope::WorkerFile) {
            about.parent = record.session_id.some_text();
        }
    }

    fn requests(&self, record: &Record<'_>, mut count: impl FnMut(Request<'_>)) {
        let message = record.message.as_ref().filter(|message| {
            record.kind.word() == "assistant" && message.model.word() != SYNTHETIC
        });
        let Some((message, usage)) = message.and_then(|message| Some((message, message.usage?)))
        else {
            return;
        };
        let id = message.id.some_word();
        for (index, advice) in usage.advice().enumerate() {
            let id = id.map(|id| format!("{id} advice {index}"));
            count(Request {
                id: id.as_deref(),
                total: None,
                model: advice.model.some_word(),
                charge: advice.charge(),
            });
        }
        if let Some(charge) = self.dialect.charge(record, usage.charge()) {
            count(Request { id, total: None, model: message.model.some_word(), charge });
        }
    }

    fn inline_worker(&mut self, first: &Record<'_>, out: &mut Recorder) {
        let prompt_hash =
            first.message.as_ref().map(|message| xxh3_64(text_of(&message.content).as_bytes()));
        let mut unmatched = self.awaited.iter_mut().filter(|call| call.inline_worker.is_none());
        if let Some(call) = unmatched.find(|call| call.prompt_hash == prompt_hash) {
            let worker = call.inline_worker.insert(format!("{INLINE_WORKER}{}", first.uuid.word()));
            out.delegation(&call.id, worker, WorkerState::Started, &call.description);
        }
    }

    fn start_turn(&mut self, record: &Record<'_>, out: &mut Recorder) {
        if std::mem::take(&mut self.is_answered) {
            out.end_turn(Outcome::Completed);
        }
        if let Some(parent) = record.parent_uuid.some_word().map(|id| xxh3_64(id.as_bytes()) as u32)
        {
            if self.prompted_after.contains(&parent) {
                out.end_turn(Outcome::Interrupted);
                out.notice(|| REWOUND.to_owned());
            }
            self.prompted_after.push_back(parent);
            self.prompted_after.drain(..self.prompted_after.len().saturating_sub(REWOUND_TURNS));
        }
        self.awaits_duration =
            record.turn_origin.is_present() && !record.entrypoint.word().starts_with("sdk");
        out.start_turn();
    }

    fn user(&mut self, record: &Record<'_>, message: &Message<'_>, out: &mut Recorder) {
        let content = &message.content;
        let mut has_results = false;
        for block in content.blocks.iter().filter(|block| block.kind.word() == "tool_result") {
            has_results = true;
            self.tool_result(block, record.tool_use_result, out);
        }
        let text = text_of(content);
        if has_results && text.is_empty() {
            return;
        }
        let origin = record.origin.parse::<Origin<'_>>().map(|origin| origin.kind);
        if record.is_compact_summary.is_true() {
            match self.compaction.take() {
                Some(seq) => out.amend(seq, Kind::Compaction, || Body::Compaction { text }),
                None => _ = out.compaction(|| text),
            }
        } else if origin.is_none() && text.starts_with("[Request interrupted by user") {
            out.end_turn(Outcome::Interrupted);
        } else if origin == Some("human") || (origin.is_none() && is_unmarked_prompt(record, &text))
        {
            // A prompt that came with results joined the turn that was running.
            if !has_results {
                self.start_turn(record, out);
            }
            out.user(|| unwrap_pastes(text));
        } else {
            let is_task =
                record.is_sidechain.is_true() && !record.is_meta.is_true() && !out.is_in_turn();
            if record.turn_origin.is_present() || is_task {
                self.start_turn(record, out);
            }
            if !record.is_meta.is_true() {
                injected(&text, out);
            }
        }
    }

    fn assistant(&mut self, record: &Record<'_>, message: &Message<'_>, out: &mut Recorder) {
        if record.is_api_error_message.is_true() {
            out.error(|| text_of(&message.content));
            return out.end_turn(Outcome::Failed);
        }
        // Such as "No response requested.", which a resume adds to a turn that was cut off.
        if message.model.word() == SYNTHETIC {
            return;
        }
        if !out.is_in_turn() && !out.has_response(message.id.word()) {
            self.start_turn(record, out);
        }
        let mut ends_in_text = message.content.string.is_some();
        if let Some(text) = message.content.string.as_ref().filter(|text| !text.is_empty()) {
            out.assistant(|| text.clone());
        }
        for block in &message.content.blocks {
            ends_in_text = block.kind.word() == "text";
            match block.kind.word() {
                "text" if !block.text.is_empty() => out.assistant(|| block.text.text()),
                "thinking" if !block.thinking.is_empty() => out.reasoning(|| block.thinking.text()),
                "tool_use" | "server_tool_use" => self.tool_call(block, out),
                kind if kind.ends_with("_tool_result") => {
                    self.tool_result(block, Lazy::default(), out)
                }
                _ => {}
            }
        }
        self.requests(record, |request| out.usage(request));

        let stop_reason = message.stop_reason.word();
        let has_stopped = matches!(stop_reason, "end_turn" | "stop_sequence" | "refusal")
            || (stop_reason == "max_tokens" && matches!(self.dialect, Dialect::Qoder { .. }));
        let may_have_stopped = has_stopped || (stop_reason.is_empty() && !self.awaits_duration);
        self.is_answered =
            ends_in_text && may_have_stopped && !record.is_aborted_mid_stream.is_true();
        if self.is_answered && has_stopped && !self.awaits_duration {
            out.end_turn(Outcome::Completed);
        }
    }

    fn system(&mut self, record: &Record<'_>, out: &mut Recorder) {
        match record.subtype.word() {
            "turn_duration" => out.end_turn(Outcome::Completed),
            "compact_boundary" => {
                self.compaction = Some(out.compaction(String::new));
            }
            "local_command" | "informational" => injected(&record.content.text(), out),
            _ => {}
        }
    }

    fn tool_call(&mut self, block: &Block<'_>, out: &mut Recorder) {
        let (id, name) = (block.id.word(), block.name.word());
        out.tool_call(id, name, || block.input.json());
        let input = || block.input.parse::<Input>().unwrap_or_default();
        match name {
            "Agent" | "Task" | "TaskCreate" => {
                let Input { description, prompt, .. } = input();
                let description = description.unwrap_or_default().chars().take(200).collect();
                let prompt_hash = prompt.map(|prompt| xxh3_64(prompt.as_bytes()));
                self.awaited.push_back(AwaitedCall {
                    id: id.to_owned(),
                    description,
                    prompt_hash,
                    inline_worker: None,
                });
                self.awaited.drain(..self.awaited.len().saturating_sub(AWAITED_CALLS));
            }
            "TodoWrite" => {
                let todos = || input().todos.into_iter().map(Into::into);
                out.emit(Kind::Todos, || Body::Todos { todos: todos().collect() });
            }
            "TaskUpdate" => self.update_task(input(), out),
            _ => {}
        }
    }

    fn tool_result(&mut self, block: &Block<'_>, details: Lazy<'_>, out: &mut Recorder) {
        let (call_id, is_error) = (block.tool_use_id.word(), block.is_error.is_true());
        self.is_answered = false;
        out.tool_result(call_id, is_error, || block.content.text());
        let awaited = self.awaited.iter().position(|call| call.id == call_id);
        let Some(call) = awaited.and_then(|index| self.awaited.remove(index)) else { return };
        let details = details.parse::<Details<'_>>().unwrap_or_default();
        if let Some(worker) = details.agent_id.some_word().or(call.inline_worker.as_deref()) {
            let state = match details.status.word() {
                _ if is_error => WorkerState::Failed,
                "async_launched" => WorkerState::Started,
                _ => WorkerState::Completed,
            };
            out.delegation(call_id, worker, state, &call.description);
        }
        if let Some(task) = details.task {
            self.tasks.push((task.id, Todo { text: task.subject, status: TodoState::Pending }));
            self.tasks.drain(..self.tasks.len().saturating_sub(TASKS));
            self.plan(out);
        }
    }

    fn update_task(&mut self, input: Input, out: &mut Recorder) {
        let Some(index) = self.tasks.iter().position(|(id, _)| Some(id) == input.task_id.as_ref())
        else {
            return;
        };
        let todo = &mut self.tasks[index].1;
        if let Some(subject) = input.subject {
            todo.text = subject;
        }
        match input.status.as_deref() {
            Some("pending") => todo.status = TodoState::Pending,
            Some("in_progress") => todo.status = TodoState::InProgress,
            Some("completed") => todo.status = TodoState::Completed,
            Some("deleted") => _ = self.tasks.remove(index),
            _ => {}
        }
        self.plan(out);
    }

    fn plan(&self, out: &mut Recorder) {
        out.emit(Kind::Todos, || Body::Todos {
            todos: self.tasks.iter().map(|(_, todo)| todo.clone()).collect(),
        });
    }
}

fn text_of(content: &Content<'_>) -> String {
    let texts = content
        .blocks
        .iter()
        .filter(|block| block.kind.word() == "text")
        .map(|block| block.text.text());
    let text = content.string.clone().unwrap_or_else(|| json::join(texts));
    let is_image_alone =
        text.is_empty() && content.blocks.iter().any(|block| block.kind.word() == "image");
    if is_image_alone { "[image]".to_owned() } else { text }
}

fn is_unmarked_prompt(record: &Record<'_>, text: &str) -> bool {
    // What `-p` was given is a local row too, but says where it came from.
    let is_local = record.row_source.is_present() && !record.prompt_source.is_present();
    let flags = [
        record.is_meta,
        record.is_sidechain,
        record.is_virtual,
        record.is_visible_in_transcript_only,
    ];
    let is_marked = is_local || flags.iter().any(|flag| flag.is_true());
    !is_marked && !INJECTED.iter().any(|opening| text.trim_start().starts_with(opening))
}

/// A prompt that was sent into a running turn is never written as a `user` record.
fn queued(attachment: &Attachment<'_>, out: &mut Recorder) {
    if attachment.kind.word() != "queued_command" {
        return;
    }
    match (attachment.origin.parse::<Origin<'_>>(), attachment.command_mode.word()) {
        (Some(Origin { kind: "human" }), _) | (None, "prompt") => {
            out.user(|| unwrap_pastes(attachment.prompt.text()))
        }
        _ => injected(&attachment.prompt.text(), out),
    }
}

/// What the program added, as a person would have seen it.
fn injected(text: &str, out: &mut Recorder) {
    let tag = |name| tagged(text, name).map(str::trim);
    let outputs = ["local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr"];
    let shown = if !text.trim_start().starts_with('<') {
        text.to_owned()
    } else if let Some(worker) = tag("task-id") {
        let summary = tag("summary").unwrap_or("A background task ended");
        // A command in the background is announced the same way, but is no subagent.
        if let Some(call) = tag("tool-use-id").filter(|_| summary.starts_with("Agent")) {
            let state = if tag("status") == Some("completed") {
                WorkerState::Completed
            } else {
                WorkerState::Failed
            };
            out.delegation(call, worker, state, summary);
        }
        json::join([summary, tag("result").unwrap_or_default()].into_iter().map(Into::into))
    } else if let Some(command) = tag("command-name") {
        format!("{command} {}", tag("command-args").unwrap_or_default())
    } else if let Some(command) = tag("bash-input") {
        format!("!{command}")
    } else if outputs.iter().any(|name| tag(name).is_some()) {
        json::join(outputs.into_iter().filter_map(tag).map(Into::into))
    } else {
        text.to_owned()
    };
    if !shown.trim().is_empty() {
        out.notice(|| shown.trim_end().to_owned());
    }
}

/// A long paste is recorded inside tags, which are not the person's words.
fn unwrap_pastes(text: String) -> String {
    let (mut unwrapped, mut rest) = (String::new(), text.as_str());
    while let Some((before, after)) = rest.split_once("<pasted_content id=\"")
        && let Some((id, after)) = after.split_once("\">\n")
        && let Some((pasted, after)) = after.split_once(&format!("\n</pasted_content id=\"{id}\">"))
    {
        unwrapped.extend([before.strip_suffix("\n\n").unwrap_or(before), pasted]);
        rest = after.strip_prefix('\n').unwrap_or(after);
    }
    if unwrapped.is_empty() { text } else { unwrapped + rest }
}
