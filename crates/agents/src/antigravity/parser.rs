//! Antigravity's steps as events. Calls have no ids: results answer them in order.

use std::collections::VecDeque;

use cotter_conversation::{Json, Outcome, Recorder, Request, Tokens, WorkerState};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json::{Lazy, tagged};
use crate::{Parser, Unread};

const AWAITED_CALLS: usize = 64;

#[derive(Deserialize)]
pub struct Step<'a> {
    step_index: u64,
    #[serde(borrow)]
    source: Lazy<'a>,
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    #[serde(default)]
    status: Lazy<'a>,
    #[serde(default)]
    created_at: Lazy<'a>,
    #[serde(default)]
    content: Lazy<'a>,
    #[serde(default)]
    thinking: Lazy<'a>,
    #[serde(default)]
    error: Lazy<'a>,
    #[serde(default)]
    model: Lazy<'a>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Call<'a>>>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call<'a> {
    #[serde(borrow)]
    name: Lazy<'a>,
    args: Lazy<'a>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct AntigravityParser {
    is_encoded_twice: bool,
    /// Each with whether it starts a subagent.
    awaited: VecDeque<(String, bool)>,
    /// The last thing was an error, which a retry may yet get past.
    has_failed: bool,
}

impl Parser for AntigravityParser {
    fn record(&mut self, record: &str, out: &mut Recorder) -> Result<(), Unread> {
        let step: Step<'_> = serde_json::from_str(record)?;
        out.set_time(step.created_at.word());
        let text = || if step.error.is_present() { step.error.text() } else { step.content.text() };
        let unwrapped = |tag| {
            let text = text();
            tagged(&text, tag).unwrap_or(&text).trim().to_owned()
        };
        match (step.kind.word(), step.source.word()) {
            ("USER_INPUT", "USER_EXPLICIT") => {
                if std::mem::take(&mut self.has_failed) {
                    out.end_turn(Outcome::Failed);
                }
                self.awaited.clear();
                out.start_turn();
                out.user(|| unwrapped("USER_REQUEST"));
            }
            ("PLANNER_RESPONSE", _) => self.response(&step, out),
            ("ERROR_MESSAGE", _) if self.awaited.is_empty() => {
                self.has_failed = true;
                out.error(text);
            }
            ("ERROR_MESSAGE", _) => self.result(true, text(), out),
            ("CHECKPOINT", _) => _ = out.compaction(text),
            ("CONVERSATION_HISTORY" | "EPHEMERAL_MESSAGE", _) => {}
            (_, "MODEL") => self.result(step.status.word() == "ERROR", text(), out),
            ("SYSTEM_MESSAGE" | "USER_INPUT", _) => out.notice(|| unwrapped("SYSTEM_MESSAGE")),
            _ => return Err(Unread),
        }
        Ok(())
    }
}

impl AntigravityParser {
    pub fn new(is_encoded_twice: bool) -> Self {
        Self { is_encoded_twice, ..Self::default() }
    }

    fn response(&mut self, step: &Step<'_>, out: &mut Recorder) {
        self.has_failed = false;
        self.awaited.clear();
        out.ensure_turn();
        if !step.thinking.is_empty() {
            out.reasoning(|| step.thinking.text());
        }
        if !step.content.is_empty() {
            out.assistant(|| step.content.text());
        }
        for (index, call) in step.tool_calls.iter().flatten().enumerate().take(AWAITED_CALLS) {
            let id = format!("{}.{index}", step.step_index);
            out.tool_call(&id, call.name.word(), || self.arguments(call.args));
            self.awaited.push_back((id, call.name.word() == "invoke_subagent"));
        }
        if let Some(input) = step.input_tokens {
            let [output, cache_read] =
                [step.output_tokens, step.cache_read_tokens].map(Option::unwrap_or_default);
            let charge = Tokens { input, output, cache_read, cache_write: 0 }.into();
            out.usage(Request { model: step.model.some_word(), charge, ..Request::default() });
        }
        if self.awaited.is_empty() {
            out.end_turn(if step.content.is_empty() {
                Outcome::Interrupted
            } else {
                Outcome::Completed
            });
        }
    }

    fn arguments(&self, written: Lazy<'_>) -> Json {
        let Some(mut fields) =
            written.parse::<Map<String, Value>>().filter(|_| self.is_encoded_twice)
        else {
            return written.json();
        };
        for value in fields.values_mut() {
            // One that was cut short no longer decodes, and stays as it is.
            if let Some(decoded) = value.as_str().and_then(|text| serde_json::from_str(text).ok()) {
                *value = decoded;
            }
        }
        Json::of(&fields)
    }

    fn result(&mut self, is_error: bool, text: String, out: &mut Recorder) {
        let Some((id, starts_worker)) = self.awaited.pop_front() else {
            return out.notice(|| text);
        };
        let head = text.split("utput:").next().unwrap_or_default();
        let code = ["failed with exit code: ", "exited with code "]
            .iter()
            .find_map(|label| head.split_once(label));
        let is_error = is_error || code.is_some_and(|(_, code)| !code.starts_with('0'));
        let words =
            text.split(|character: char| !character.is_ascii_hexdigit() && character != '-');
        let worker =
            words.filter(|_| starts_worker).find(|word| word.len() == 36).map(str::to_owned);
        out.tool_result(&id, is_error, || text);
        if let Some(worker) = worker {
            out.delegation(&id, &worker, WorkerState::Started, "");
        }
    }
}
