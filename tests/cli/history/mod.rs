//! Past conversations, written as the agents write them.

mod counting;
mod export;
mod listing;
mod search;
mod upkeep;
mod usage;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{World, answer, prompt};

const MODEL: &str = "claude-sonnet-4-5";
const NOON: &str = "2026-03-04T12:00:00Z";

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn append(file: &Path, records: &[Value]) {
    File::options().append(true).open(file).unwrap().write_all(lines(records).as_bytes()).unwrap();
}

fn with(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

fn asked(text: &str) -> Value {
    with(prompt(text), json!({"cwd": "/work/app", "gitBranch": "main", "timestamp": NOON}))
}

/// A response of 10 tokens in.
fn response(id: &str, output: u64) -> Value {
    let mut record = with(answer("Fine."), json!({"timestamp": NOON}));
    let usage = json!({"input_tokens": 10, "output_tokens": output});
    record["message"] =
        with(record["message"].take(), json!({"id": id, "model": MODEL, "usage": usage}));
    record
}

fn at(time: &str, record: Value) -> Value {
    with(record, json!({"timestamp": time}))
}

fn result(text: &str) -> Value {
    let content = json!([{"tool_use_id": "call", "type": "tool_result", "content": text}]);
    json!({"type": "user", "uuid": "r", "timestamp": NOON, "message": {"role": "user", "content": content}})
}

fn codex(kind: &str, payload: Value) -> Value {
    json!({"timestamp": NOON, "type": kind, "payload": payload})
}

/// Codex's running total, and the request that brought it there.
fn counted(total: u64, last: u64) -> Value {
    let [total, last] =
        [total, last].map(|output| json!({"input_tokens": 2 * output, "output_tokens": output}));
    codex(
        "event_msg",
        json!({"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": last}}),
    )
}

impl World {
    fn claude(&self, id: &str, records: &[Value]) -> PathBuf {
        self.write(&format!("home/.claude/projects/-work-app/{id}.jsonl"), lines(records))
    }

    fn codex(&self, id: &str, header: Value, records: &[Value]) -> PathBuf {
        let header = codex("session_meta", with(json!({"id": id, "cwd": "/work/api"}), header));
        let start = lines(&[header, codex("turn_context", json!({"model": "gpt-5.4"}))]);
        self.write(
            &format!("home/.codex/sessions/2026/03/04/rollout-2026-03-04T12-00-00-{id}.jsonl"),
            start + &lines(records),
        )
    }

    #[track_caller]
    fn output_tokens(&self) -> u64 {
        self.json(&["usage"])["total"]["output"].as_u64().unwrap()
    }

    /// One field of each item that a command lists.
    #[track_caller]
    fn column(&self, arguments: &[&str], field: &str) -> Vec<Value> {
        let printed = self.json(arguments);
        let items = printed.get("rows").unwrap_or(&printed).as_array().unwrap();
        items.iter().map(|item| item[field].clone()).collect()
    }

    #[track_caller]
    fn complaints(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}
