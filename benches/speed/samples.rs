//! Seeded text: what programs print, and what agents record.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const SOURCE: &str = concat!(
    include_str!("../../crates/agents/src/claude/parser.rs"),
    include_str!("../../crates/holder/src/holder.rs"),
    include_str!("../../crates/history/src/catalog.rs"),
);
const PROSE: &str = include_str!("../../ARCHITECTURE.md");
const GLYPHS: [&str; 8] = ["日本語", "한글", "café", "e\u{301}", "λ→μ", "✓", "───", "🚀"];

pub struct Samples {
    random: Rng,
    words: Vec<&'static str>,
}

pub type Piece = fn(&mut Samples) -> String;

impl Samples {
    pub fn new() -> Self {
        let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
        let words = PROSE.split(|letter: char| !letter.is_ascii_alphabetic());
        let words = words.filter(|word| (1..9).contains(&word.len())).collect();
        Self { random: Rng::with_seed(seed), words }
    }

    fn sentence(&mut self, most: usize) -> String {
        let count = self.random.usize(2..=most);
        let words: Vec<_> =
            (0..count).map(|_| self.words[self.random.usize(..self.words.len())]).collect();
        words.join(" ")
    }

    fn pen(&mut self) -> String {
        let [red, green, blue] = [(); 3].map(|()| self.random.u8(..));
        match self.random.u8(..3) {
            0 => format!("\x1b[{}m", 31 + red % 7),
            1 => format!("\x1b[1;38;5;{red}m"),
            _ => format!("\x1b[38;2;{red};{green};{blue}m"),
        }
    }

    pub fn log_line(&mut self) -> String {
        format!("2026-03-04 INFO [{:08x}] {}\n", self.random.u32(..), self.sentence(10))
    }

    pub fn coloured_line(&mut self) -> String {
        let word = |_| {
            let glyph = self.random.choice(GLYPHS).filter(|_| self.random.bool()).unwrap_or("");
            format!("{}{glyph}{}\x1b[0m ", self.pen(), self.sentence(2))
        };
        (0..4).map(word).collect::<String>() + "\n"
    }

    /// Cotter has to draw each of these, where it may pass over lines that only scroll.
    pub fn progress_line(&mut self) -> String {
        format!("\x1b[1G{}", self.coloured_line())
    }

    pub fn frame(&mut self) -> String {
        let row = |row| format!("\x1b[{row}H\x1b[2K{}●\x1b[0m {}", self.pen(), self.sentence(12));
        format!("\x1b[?2026h{}\x1b[?2026l", (1..=40).map(row).collect::<String>())
    }

    /// At least that many bytes.
    pub fn output(&mut self, piece: Piece, bytes: usize) -> String {
        let mut text = String::new();
        while text.len() < bytes {
            text += &piece(self);
        }
        text
    }

    fn code(&mut self) -> &'static str {
        let start = SOURCE.floor_char_boundary(self.random.usize(..SOURCE.len()));
        let scale = self.random.u32(7..15);
        let end = SOURCE.floor_char_boundary(start + self.random.usize(..1 << scale));
        &SOURCE[start..end]
    }

    fn id(&mut self) -> String {
        uuid::Builder::from_random_bytes(self.random.u128(..).to_le_bytes()).into_uuid().to_string()
    }

    /// One prompt, call and answer, as Claude Code records them.
    pub fn claude_turn(&mut self, session: &str, at: Timestamp, tokens: u64) -> Vec<Value> {
        let (call, output, words) = (self.id(), self.code(), self.sentence(120));
        let mut reply = |content: Value, stop: &str, tokens: u64| {
            let usage = json!({"input_tokens": 9, "cache_read_input_tokens": 30_000, "output_tokens": tokens});
            let message = json!({"model": "claude-sonnet-4-5", "id": self.id(), "role": "assistant", "content": [content], "stop_reason": stop, "usage": usage});
            json!({"message": message, "requestId": self.id(), "type": "assistant"})
        };
        let calling = json!({"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "cat src/lib.rs"}});
        let calling = reply(calling, "tool_use", 1);
        let answering = reply(json!({"type": "text", "text": words}), "end_turn", tokens - 1);
        let result = json!([{"tool_use_id": call, "type": "tool_result", "content": output}]);
        let records = [
            json!({"type": "user", "message": {"role": "user", "content": self.sentence(40)}}),
            calling,
            json!({"type": "user", "message": {"role": "user", "content": result}, "toolUseResult": {"stdout": output}}),
            answering,
        ];
        let complete = |mut record: Value| {
            let rest = json!({"uuid": self.id(), "timestamp": format!("{at:.3}"), "cwd": "/work/app", "sessionId": session, "version": "2.1.358", "gitBranch": "main"});
            record.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
            record
        };
        records.map(complete).into()
    }

    /// `total` is the count of output tokens with these.
    fn codex_turn(&mut self, at: Timestamp, tokens: u64, total: u64) -> Vec<Value> {
        let usage = |output: u64| json!({"input_tokens": 9 * output, "cached_input_tokens": 0, "output_tokens": output, "total_tokens": 10 * output});
        let call = self.id();
        let payloads = [
            ("turn_context", json!({"cwd": "/work/api", "model": "gpt-5.4"})),
            ("event_msg", json!({"type": "user_message", "message": self.sentence(40)})),
            (
                "response_item",
                json!({"type": "function_call", "name": "shell", "arguments": "{}", "call_id": call}),
            ),
            (
                "response_item",
                json!({"type": "function_call_output", "call_id": call, "output": self.code()}),
            ),
            ("event_msg", json!({"type": "agent_message", "message": self.sentence(80)})),
            (
                "event_msg",
                json!({"type": "token_count", "info": {"total_token_usage": usage(total), "last_token_usage": usage(tokens)}}),
            ),
        ];
        payloads.map(|(kind, payload)| codex_record(at, kind, payload)).into()
    }

    /// Fills a home with conversations of all sizes, a third of them Codex's.
    pub fn history(&mut self, home: &Path, megabytes: u64) -> History {
        let (mut history, mut bytes) = (History::default(), 0);
        while bytes < megabytes * 1_000_000 {
            let (id, is_codex) = (self.id(), history.conversations % 3 == 1);
            let mut at =
                Timestamp::from_second(1_770_000_000 + self.random.i64(0..90 * 86_400)).unwrap();
            let path = home.join(match is_codex {
                true => format!(
                    "{}-{id}.jsonl",
                    at.strftime(".codex/sessions/%Y/%m/%d/rollout-%FT%H-%M-%S")
                ),
                false => format!(".claude/projects/-work-app/{id}.jsonl"),
            });
            let opening = is_codex
                .then(|| codex_record(at, "session_meta", json!({"id": id, "cwd": "/work/api"})));
            let (mut records, mut total) = (Vec::from_iter(opening), 0);
            for _ in 0..1 << self.random.u32(1..11) {
                let tokens = self.random.u64(2..900);
                (total, at) = (total + tokens, at + SignedDuration::from_secs(20));
                records.extend(match is_codex {
                    true => self.codex_turn(at, tokens, total),
                    false => self.claude_turn(&id, at, tokens),
                });
            }
            bytes += append(&path, &records);
            history.conversations += 1;
            history.output_tokens += total;
            if !is_codex {
                history.latest = (id, path);
            }
        }
        history
    }
}

#[derive(Default)]
pub struct History {
    pub conversations: usize,
    pub output_tokens: u64,
    /// One of Claude Code's, by id and file.
    pub latest: (String, PathBuf),
}

fn codex_record(at: Timestamp, kind: &str, payload: Value) -> Value {
    json!({"timestamp": format!("{at:.3}"), "type": kind, "payload": payload})
}

/// Returns how many bytes that took.
pub fn append(path: &Path, records: &[Value]) -> u64 {
    let text: String = records.iter().map(|record| format!("{record}\n")).collect();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
    text.len() as u64
}
