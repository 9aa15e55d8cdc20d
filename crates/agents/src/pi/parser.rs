//! Pi's records as events, in the order of the file. Where that leaves a branch, a notice says so.

use cotter_conversation::{Charge, Outcome, Recorder, Request, Tokens};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::json::Lazy;
use crate::{Parser, Unread};

const SILENT: [&str; 5] =
    ["context_edit", "custom", "label", "model_change", "thinking_level_change"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lazy<'a>,
    pub id: Lazy<'a>,
    pub cwd: Lazy<'a>,
    #[serde(borrow)]
    pub message: Option<Message<'a>>,
    parent_id: Lazy<'a>,
    parent_session: Lazy<'a>,
    target_id: Lazy<'a>,
    timestamp: Lazy<'a>,
    name: Lazy<'a>,
    summary: Lazy<'a>,
    content: Lazy<'a>,
    model: Lazy<'a>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message<'a> {
    #[serde(borrow)]
    role: Lazy<'a>,
    content: Lazy<'a>,
    model: Lazy<'a>,

    stop_reason: Lazy<'a>,
    error_message: Lazy<'a>,
    tool_call_id: Lazy<'a>,
    is_error: Lazy<'a>,
    command: Lazy<'a>,
    output: Lazy<'a>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lazy<'a>,
    text: Lazy<'a>,
    thinking: Lazy<'a>,
    id: Lazy<'a>,
    name: Lazy<'a>,
    arguments: Lazy<'a>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usage {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    #[serde(rename = "cacheWrite1h")]
    cache_write_1h: u64,
    cost: Option<Cost>,
}

#[derive(Clone, Copy, Deserialize)]
struct Cost {
    total: Option<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct PiParser {
    tip: String,
    /// A prompt now would be one that steers the running turn.
    is_between_steps: bool,
    will_retry: bool,
    /// A clone copies its parent's entries with their times, and did not pay for them.
    cloned_at: Option<Timestamp>,
}

impl Parser for PiParser {
    fn record(&mut self, record: &str, out: &mut Recorder) -> Result<(), Unread> {
        let record: Record<'_> = serde_json::from_str(record)?;
        out.set_time(record.timestamp.word());
        if record.kind.word() == "session" {
            out.tally.about.cwd = record.cwd.some_text();
            self.cloned_at = out.tally.progress.time.filter(|_| record.parent_session.is_present());
            return Ok(());
        }
        out.is_inherited |= out.tally.progress.time < self.cloned_at;
        let tip = std::mem::replace(&mut self.tip, record.id.word().to_owned());
        if !tip.is_empty() && record.parent_id.word() != tip {
            out.end_turn(Outcome::Interrupted);
            out.notice(|| crate::REWOUND.to_owned());
        }
        match record.kind.word() {
            "message" => return self.message(record.message.as_ref().ok_or(Unread)?, out),
            "session_info" => out.title(&record.name.text()),
            "compaction" => _ = out.compaction(|| record.summary.text()),
            "branch_summary" => out.notice(|| record.summary.text()),
            "custom_message" => out.notice(|| record.content.text()),
            kind if kind == "usage" || SILENT.contains(&kind) => {}
            _ => return Err(Unread),
        }
        self.usage(record.usage, record.model, out);
        Ok(())
    }

    fn is_undecided(&self, record: &str) -> Option<Timestamp> {
        memchr::memmem::find(record.as_bytes(), b"\"errorMessage\"")?;
        let record: Record<'_> = serde_json::from_str(record).ok()?;
        record
            .timestamp
            .parse()
            .filter(|_| record.message.is_some_and(|message| message.stop_reason.word() == "error"))
    }

    /// A failure that is about to be retried is taken out of the model's context.
    fn look_ahead(&mut self, record: &str, later: &str) -> bool {
        let [record, later] = [record, later]
            .map(|text| serde_json::from_str::<Record<'_>>(text).unwrap_or_default());
        self.will_retry =
            later.target_id.word() == record.id.word() || later.kind.word() == "compaction";
        true
    }
}

impl PiParser {
    fn usage(&self, usage: Option<Usage>, model: Lazy<'_>, out: &mut Recorder) {
        let Usage { input, output, cache_read, cache_write, cache_write_1h, cost } =
            usage.unwrap_or_default();
        let tokens = Tokens { input, output, cache_read, cache_write };
        if tokens == Tokens::default() {
            return;
        }
        // A fork keeps both. A response's own id will not do: local servers use the same ones again.
        let id = format!(
            "{}@{}",
            self.tip,
            out.tally.progress.time.unwrap_or_default().as_millisecond()
        );
        // A summary does not name its model.
        let model = model.some_text().or_else(|| out.tally.about.model.clone());
        let charge = Charge {
            cache_write_1h,
            stated_usd: cost.and_then(|cost| cost.total),
            ..tokens.into()
        };
        out.usage(Request {
            id: (!self.tip.is_empty()).then_some(&id),
            total: None,
            model: model.as_deref(),
            charge,
        });
    }

    fn message(&mut self, message: &Message<'_>, out: &mut Recorder) -> Result<(), Unread> {
        match message.role.word() {
            "user" => {
                if !(self.is_between_steps && out.is_in_turn()) {
                    out.start_turn();
                }
                out.user(|| message.content.text());
            }
            "assistant" => self.reply(message, out),
            "toolResult" => {
                self.is_between_steps = true;
                out.tool_result(message.tool_call_id.word(), message.is_error.is_true(), || {
                    message.content.text()
                });
                self.usage(message.usage, message.model, out);
            }
            "bashExecution" => out.notice(|| {
                format!("!{}\n{}", message.command.text(), message.output.text().trim_end())
            }),
            "custom" | "hookMessage" => out.notice(|| message.content.text()),
            "system" => {}
            _ => return Err(Unread),
        }
        Ok(())
    }

    fn reply(&mut self, message: &Message<'_>, out: &mut Recorder) {
        self.is_between_steps = false;
        out.ensure_turn();
        for block in message.content.parse::<Vec<Block<'_>>>().unwrap_or_default() {
            match block.kind.word() {
                "text" if !block.text.is_empty() => out.assistant(|| block.text.text()),
                "thinking" if !block.thinking.is_empty() => out.reasoning(|| block.thinking.text()),
                "toolCall" => {
                    out.tool_call(block.id.word(), block.name.word(), || block.arguments.json())
                }
                _ => {}
            }
        }
        self.usage(message.usage, message.model, out);
        match message.stop_reason.word() {
            "stop" | "length" => out.end_turn(Outcome::Completed),
            "aborted" => out.end_turn(Outcome::Interrupted),
            "error" if std::mem::take(&mut self.will_retry) => {
                out.notice(|| format!("Retrying after {}", message.error_message.text()))
            }
            "error" => {
                out.error(|| message.error_message.text());
                out.end_turn(Outcome::Failed);
            }
            _ => {}
        }
    }
}
