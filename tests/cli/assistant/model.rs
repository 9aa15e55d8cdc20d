//! A model that follows a script, in either dialect, and refuses what the real APIs refuse.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub enum Part {
    Say(&'static str),
    Think(&'static str),
    Call(&'static str, String),
}

#[derive(Clone)]
pub enum Step {
    Reply(Vec<Part>),
    /// The connection closes after these.
    Cut(Vec<Part>),
    /// Nothing more comes after these.
    Hang(Vec<Part>),
    /// With its message. A 429 asks for a short pause.
    Fail(u16, &'static str),
}

pub fn say(text: &'static str) -> Step {
    Step::Reply(vec![Part::Say(text)])
}

pub fn call(tool: &'static str, arguments: Value) -> Step {
    Step::Reply(vec![Part::Call(tool, arguments.to_string())])
}

pub fn bash(command: &str) -> Step {
    call("bash", json!({"command": command}))
}

#[derive(Clone, Debug)]
pub struct Heard {
    /// In lower case.
    pub head: String,
    pub body: Value,
}

#[derive(Default)]
struct Script {
    steps: std::collections::VecDeque<Step>,
    heard: Vec<Heard>,
}

pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, script) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
        let shared = Arc::clone(&script);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let script = Arc::clone(&shared);
                std::thread::spawn(move || serve(&stream, &script));
            }
        });
        Self { url, script }
    }

    pub fn will(&self, steps: impl IntoIterator<Item = Step>) {
        self.script.lock().unwrap().steps.extend(steps);
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.script.lock().unwrap().heard.clone()
    }

    /// The messages of the last request, as JSON.
    pub fn last(&self) -> String {
        self.heard().last().unwrap().body["messages"].to_string()
    }
}

fn serve(mut stream: &TcpStream, script: &Mutex<Script>) -> std::io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let body: Value = serde_json::from_reader((&mut reader).take(length.unwrap_or(0)))?;
    let is_anthropic = head.starts_with("post /v1/messages ");
    assert!(is_anthropic || head.starts_with("post /v1/chat/completions "), "{head}");
    let (step, number) = {
        let mut script = script.lock().unwrap();
        let step = match fault(body["messages"].as_array().unwrap()) {
            Some(fault) => Step::Fail(400, fault),
            None => script.steps.pop_front().unwrap_or(Step::Fail(400, "the script has run out")),
        };
        script.heard.push(Heard { head, body: body.clone() });
        (step, script.heard.len())
    };
    let parts = match &step {
        Step::Reply(parts) | Step::Cut(parts) | Step::Hang(parts) => parts,
        Step::Fail(status, message) => {
            let error = json!({"error": {"message": message}});
            let head = "connection: close\r\ncontent-type: application/json\r\nretry-after: 0.05";
            return write!(stream, "HTTP/1.1 {status} No\r\n{head}\r\n\r\n{error}");
        }
    };
    let [opening, closing] =
        if is_anthropic { anthropic } else { openai }(parts, number, &body["model"]);
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n{opening}"
    )?;
    match step {
        Step::Reply(_) => stream.write_all(closing.as_bytes()),
        Step::Hang(_) => reader.read(&mut [0]).map(drop),
        _ => Ok(()),
    }
}

/// Each call must have its result before anything else is said, and no text may be empty.
fn fault(messages: &[Value]) -> Option<&'static str> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut open = Vec::new();
    for message in messages {
        let blocks = list(&message["content"]);
        let results =
            blocks.iter().map(|block| &block["tool_use_id"]).chain([&message["tool_call_id"]]);
        for id in results.filter(|id| !id.is_null()) {
            let Some(index) = open.iter().position(|own| own == id) else {
                return Some("a result has no call");
            };
            open.remove(index);
        }
        if message["role"] != "tool" && !open.is_empty() {
            return Some("a call has no result");
        }
        let calls = list(&message["tool_calls"]);
        let is_garbled = |call: &Value| {
            serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap()).is_err()
        };
        let is_lacking = |block: &Value| {
            block["text"] == ""
                || (block["type"] == "thinking" && block["signature"] != "signed")
                || (block["type"] == "tool_use" && !block["input"].is_object())
        };
        if calls.iter().any(is_garbled)
            || blocks.iter().any(is_lacking)
            || message["content"] == json!([])
        {
            return Some("a message is malformed");
        }
        open.extend(blocks.iter().chain(&calls).filter_map(|call| call.get("id").cloned()));
    }
    (!open.is_empty()).then_some("a call has no result")
}

fn pieces(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(7).map(String::from_iter).collect()
}

/// Every request has 100 tokens in, 1000 from the cache and 20 out.
fn anthropic(parts: &[Part], number: usize, model: &Value) -> [String; 2] {
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 1000, "output_tokens": 1});
    let mut events = vec![
        json!({"type": "message_start", "message": {"model": model, "usage": usage}}),
        json!({"type": "ping"}),
    ];
    for (index, part) in parts.iter().enumerate() {
        let (block, kind, field, text) = match part {
            Part::Say(text) => (json!({"type": "text", "text": ""}), "text_delta", "text", *text),
            Part::Think(text) => {
                (json!({"type": "thinking", "thinking": ""}), "thinking_delta", "thinking", *text)
            }
            Part::Call(name, arguments) => (
                json!({"type": "tool_use", "id": format!("c{number}_{index}"), "name": name, "input": {}}),
                "input_json_delta",
                "partial_json",
                arguments.as_str(),
            ),
        };
        let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            pieces(text).into_iter().map(|piece| delta(json!({"type": kind, field: piece}))),
        );
        events.extend(
            matches!(part, Part::Think(_))
                .then(|| delta(json!({"type": "signature_delta", "signature": "signed"}))),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 20}});
    let event =
        |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    [events, vec![end, json!({"type": "message_stop"})]]
        .map(|events| events.iter().map(event).collect())
}

fn openai(parts: &[Part], number: usize, model: &Value) -> [String; 2] {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    for (index, part) in parts.iter().enumerate() {
        match part {
            Part::Say(text) => {
                deltas.extend(pieces(text).iter().map(|piece| json!({"content": piece})))
            }
            Part::Think(text) => {
                deltas.extend(pieces(text).iter().map(|piece| json!({"reasoning_content": piece})))
            }
            Part::Call(name, arguments) => {
                deltas.push(json!({"tool_calls": [{"index": index, "id": format!("c{number}_{index}"), "function": {"name": name}}]}));
                deltas.extend(pieces(arguments).iter().map(|piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})));
            }
        }
    }
    let chunk =
        |choice: Value| format!("data: {}\n\n", json!({"model": model, "choices": [choice]}));
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 1100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 1000}}});
    [
        deltas.into_iter().map(|delta| chunk(json!({"delta": delta}))).collect(),
        format!(
            "{}data: {usage}\n\ndata: [DONE]\n\n",
            chunk(json!({"delta": {}, "finish_reason": "stop"}))
        ),
    ]
}
