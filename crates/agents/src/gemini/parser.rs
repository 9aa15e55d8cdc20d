//! Gemini CLI's log of changes as events.
//!
//! It takes messages back out after every interrupt and failure. That is not obeyed: those
//! prompts were sent, and those tokens spent.

use std::collections::HashMap;

use cotter_conversation::{Outcome, Recorder, Request, Tokens, WorkerState};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::json::{self, Lazy, tagged};
use crate::{Parser, Unread};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record<'a> {
    #[serde(borrow)]
    pub session_id: Lazy<'a>,
    pub project_hash: Lazy<'a>,
    #[serde(rename = "type")]
    kind: Lazy<'a>,
    id: Lazy<'a>,
    timestamp: Lazy<'a>,
    content: Lazy<'a>,
    /// What was typed, where files that it names were added to `content`.
    display_content: Lazy<'a>,
    model: Lazy<'a>,
    #[serde(borrow)]
    thoughts: Option<Vec<Thought<'a>>>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Call<'a>>>,
    tokens: Option<Counts>,
    #[serde(rename = "$set")]
    set: Option<Header>,
}

#[derive(Deserialize)]
struct Header {
    summary: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Thought<'a> {
    #[serde(borrow)]
    subject: Lazy<'a>,
    description: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Call<'a> {
    #[serde(borrow)]
    id: Lazy<'a>,
    name: Lazy<'a>,
    args: Lazy<'a>,
    status: Lazy<'a>,
    result: Lazy<'a>,
    timestamp: Lazy<'a>,
    agent_id: Lazy<'a>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Counts {
    input: u64,
    output: u64,
    cached: u64,
    thoughts: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct GeminiParser {
    /// The reply that is being written again and again, and which of its calls have a result.
    reply: String,
    calls: HashMap<String, bool>,
    will_call: bool,
    /// After a summary, it writes the messages that it keeps once more, under new ids.
    is_repeating: bool,
}

impl Parser for GeminiParser {
    fn record(&mut self, record: &str, out: &mut Recorder) -> Result<(), Unread> {
        let record: Record<'_> = serde_json::from_str(record)?;
        out.set_time(record.timestamp.word());
        let text = || record.content.text();
        self.is_repeating &= matches!(record.kind.word(), "user" | "gemini");
        match record.kind.word() {
            _ if self.is_repeating => {}
            "user" => match text() {
                // Results, repeated for the model.
                text if text.is_empty() => {}
                text if text.starts_with("<session_context>") => {}
                text if text.trim_end().ends_with("</state_snapshot>") => {
                    out.compaction(|| text);
                    self.is_repeating = true;
                }
                text => {
                    out.start_turn();
                    out.user(|| {
                        Some(record.display_content.text())
                            .filter(|typed| !typed.is_empty())
                            .unwrap_or(text)
                    });
                }
            },
            "gemini" => self.reply(&record, out),
            "info" if text() == "Request cancelled." => out.end_turn(Outcome::Interrupted),
            "info" | "warning" if record.content.is_empty() => {}
            "info" | "warning" => out.notice(text),
            "error" => {
                out.error(text);
                out.end_turn(Outcome::Failed);
            }
            "" => record
                .set
                .and_then(|header| header.summary)
                .iter()
                .for_each(|title| out.title(title)),
            _ => return Err(Unread),
        }
        Ok(())
    }

    /// A reply is first written without its calls.
    fn is_undecided(&self, record: &str) -> Option<Timestamp> {
        let record: Record<'_> = serde_json::from_str(record).ok()?;
        record
            .timestamp
            .parse()
            .filter(|_| record.kind.word() == "gemini" && record.tool_calls.is_none())
    }

    fn look_ahead(&mut self, record: &str, later: &str) -> bool {
        let [record, later] = [record, later]
            .map(|text| serde_json::from_str::<Record<'_>>(text).unwrap_or_default());
        let is_same = later.id.word() == record.id.word();
        self.will_call = is_same && later.tool_calls.is_some();
        self.will_call || (later.id.is_present() && !is_same)
    }
}

impl GeminiParser {
    fn reply(&mut self, record: &Record<'_>, out: &mut Recorder) {
        let id = record.id.word();
        if self.reply != id {
            id.clone_into(&mut self.reply);
            self.calls.clear();
            out.ensure_turn();
            for Thought { subject, description } in record.thoughts.iter().flatten() {
                out.reasoning(|| json::join([subject.text(), description.text()].into_iter()));
            }
            if !record.content.is_empty() {
                out.assistant(|| record.content.text());
            }
        }
        if let Some(Counts { input, output, cached, thoughts }) = record.tokens {
            let (input, output) = (input.saturating_sub(cached), output.saturating_add(thoughts));
            let charge = Tokens { input, output, cache_read: cached, cache_write: 0 }.into();
            out.usage(Request {
                id: record.id.some_word(),
                total: None,
                model: record.model.some_word(),
                charge,
            });
        }
        record.tool_calls.iter().flatten().for_each(|call| self.call(call, out));
        if self.calls.is_empty() && !std::mem::take(&mut self.will_call) {
            out.end_turn(Outcome::Completed);
        }
    }

    fn call(&mut self, call: &Call<'_>, out: &mut Recorder) {
        let (id, status) = (call.id.word(), call.status.word());
        out.set_time(call.timestamp.word());
        let has_result = self.calls.entry(id.to_owned()).or_insert_with(|| {
            out.tool_call(id, call.name.word(), || call.args.json());
            false
        });
        if !matches!(status, "success" | "error" | "cancelled")
            || std::mem::replace(has_result, true)
        {
            return;
        }
        let result: serde_json::Value = call.result.parse().unwrap_or_default();
        let response = &result[0]["functionResponse"]["response"];
        let text = response["output"].as_str().or(response["error"].as_str()).unwrap_or_default();
        let text = tagged(text, "untrusted_context").unwrap_or(text).trim();
        let has_exit_code = text
            .lines()
            .rev()
            .take(3)
            .any(|line| line.starts_with("Exit Code: ") && line != "Exit Code: 0");
        out.tool_result(id, status != "success" || has_exit_code, || text.to_owned());
        if let Some(worker) = call.agent_id.some_word() {
            let state =
                if status == "success" { WorkerState::Completed } else { WorkerState::Failed };
            out.delegation(id, worker, state, call.name.word());
        }
    }
}

#[cfg(test)]
mod tests {
    use cotter_conversation::Kind;

    use super::*;

    #[test]
    fn what_a_compression_writes_again_is_not_said_again() {
        let (mut parser, mut out) = (GeminiParser::default(), Recorder::new(Default::default()));
        for record in [
            r#"{"id":"1","type":"user","content":[{"text":"<state_snapshot>So far</state_snapshot>"}]}"#,
            r#"{"id":"2","type":"gemini","content":[{"text":"Got it."}]}"#,
            r#"{"id":"3","type":"user","content":[{"text":"an old prompt"}]}"#,
            r#"{"$patch":{}}"#,
            r#"{"id":"4","type":"user","content":[{"text":"a new one"}]}"#,
        ] {
            assert!(parser.record(record, &mut out).is_ok());
        }
        let kinds: Vec<_> = out.emitted.iter().map(|emitted| emitted.kind).collect();
        assert_eq!(kinds, [Kind::Compaction, Kind::TurnStart, Kind::User]);
    }
}
