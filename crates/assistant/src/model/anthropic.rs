//! Anthropic's Messages API.

use cotter_agents::builtin::records::{Block, Image, Seal, ToolCall, ToolResult};
use cotter_conversation::Tokens;
use cotter_session::Effort;
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::{Dialect, Draft, Finish, Request, Tuning};
use crate::conversation::Message;
use crate::link::Voice;

pub static DIALECT: Dialect = Dialect {
    name: "anthropic",
    usual_model: "claude-opus-5-5",
    usual_url: "https://api.anthropic.com/",
    url_variable: "ANTHROPIC_BASE_URL",
    keys: &[
        ("ANTHROPIC_API_KEY", "x-api-key", ""),
        ("ANTHROPIC_AUTH_TOKEN", "authorization", "Bearer "),
    ],
    headers: &[("anthropic-version", "2023-06-01")],
    route: "/messages",
    path_has_version: false,
    body,
    hear,
};

/// The API needs a limit, and every model since Claude 4 takes this one.
const USUAL_OUTPUT: u32 = 32_000;
const SMALLEST_BUDGET: u32 = 1024;
/// These think within a budget. Later ones choose for themselves, and refuse one.
const BUDGETED: [&str; 5] = ["claude-3", "-4-0", "-4-1", "-4-5", "-4-2025"];

fn blocks(message: &Message) -> Vec<Value> {
    let text = |text: &str| json!({"type": "text", "text": text});
    let of_reply = |block: &Block| match block {
        Block::Text { text: own } => Some(text(own)),
        Block::Reasoning { text, seal } => match (seal.get("signature"), seal.get("data")) {
            (_, Some(data)) => Some(json!({"type": "redacted_thinking", "data": data})),
            (signature, _) => {
                Some(json!({"type": "thinking", "thinking": text, "signature": signature?}))
            }
        },
        Block::Call(call) => {
            let input = Some(call.input()).filter(Value::is_object).unwrap_or(json!({}));
            Some(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input}))
        }
    };
    let image = |Image { mime_type, data }: &Image| json!({"type": "image", "source": {"type": "base64", "media_type": mime_type, "data": data}});
    match message {
        Message::User(own) => vec![text(own)],
        Message::Reply(reply) => reply.content.iter().filter_map(of_reply).collect(),
        Message::Result(ToolResult { call_id, is_error, text: own, images }) => {
            let own = (!own.trim().is_empty()).then(|| text(own));
            let content: Vec<_> = own.into_iter().chain(images.iter().map(image)).collect();
            vec![
                json!({"type": "tool_result", "tool_use_id": call_id, "is_error": is_error, "content": content}),
            ]
        }
    }
}

fn body(endpoint: &Endpoint, tuning: &Tuning, request: &Request<'_>) -> Value {
    let (is_reply, cached) =
        (|message: &Message| matches!(message, Message::Reply(_)), json!({"type": "ephemeral"}));
    let turns = request.messages.chunk_by(|one, next| is_reply(one) == is_reply(next));
    let mut turns: Vec<(bool, Vec<_>)> =
        turns.map(|turn| (is_reply(&turn[0]), turn.iter().flat_map(blocks).collect())).collect();
    // The end is written to the cache, and the last request's end is read from it however far back it is.
    let marked = turns
        .iter_mut()
        .rev()
        .filter(|(is_reply, _)| !is_reply && !request.tools.is_empty())
        .take(2);
    marked
        .flat_map(|(_, blocks)| blocks.last_mut())
        .for_each(|block| block["cache_control"] = cached.clone());
    let turn = |(is_reply, content)| {
        Value::from_iter([
            ("role", Value::from(if is_reply { "assistant" } else { "user" })),
            ("content", Value::Array(content)),
        ])
    };

    let (model, most) = (&endpoint.model, tuning.most_output.unwrap_or(USUAL_OUTPUT));
    let system = json!([{"type": "text", "text": request.system, "cache_control": cached}]);
    let mut body = json!({"model": model, "max_tokens": most, "stream": true, "system": system});
    body["messages"] = turns.into_iter().map(turn).collect();
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools.map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})).collect();
    }
    let is_adaptive = model.contains("claude") && !BUDGETED.iter().any(|sign| model.contains(sign));
    match (tuning.effort, is_adaptive) {
        (Some(Effort::None), _) | (None, false) => {}
        (effort, true) => {
            body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
            effort.into_iter().for_each(|effort| body["output_config"] = json!({"effort": effort}));
        }
        (Some(effort), false) => {
            let budget = (SMALLEST_BUDGET << effort as u32).min(most / 4 * 3).max(SMALLEST_BUDGET);
            body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
        }
    }
    body
}

fn count(usage: &Value, draft: &mut Draft<'_>) {
    let [input, output, cache_read, cache_write] =
        ["input", "output", "cache_read_input", "cache_creation_input"]
            .map(|kind| usage[format!("{kind}_tokens")].as_u64().unwrap_or(0));
    if usage.is_object() {
        draft.count(Tokens { input, output, cache_read, cache_write });
    }
}

fn hear(event: &Value, draft: &mut Draft<'_>) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (index, block, delta) =
        (event["index"].as_u64().unwrap_or(0), &event["content_block"], &event["delta"]);
    match event["type"].as_str().unwrap_or_default() {
        "message_start" => {
            draft.set_model(&event["message"]["model"]);
            count(&event["message"]["usage"], draft);
        }
        "content_block_start" => match block["type"].as_str().unwrap_or_default() {
            "text" => draft.say(Voice::Answer, &text(&block["text"])),
            "thinking" | "redacted_thinking" => {
                let seal = Seal::from_iter(
                    block.get("data").map(|data| ("data".to_owned(), data.clone())),
                );
                draft.start(index, Block::Reasoning { text: String::new(), seal });
            }
            "tool_use" => draft.start(
                index,
                Block::Call(ToolCall {
                    id: text(&block["id"]),
                    name: text(&block["name"]),
                    ..ToolCall::default()
                }),
            ),
            _ => {}
        },
        "content_block_delta" => {
            match (delta["type"].as_str().unwrap_or_default(), draft.block(index)) {
                ("text_delta", _) => draft.say(Voice::Answer, &text(&delta["text"])),
                ("thinking_delta", _) => draft.say(Voice::Reasoning, &text(&delta["thinking"])),
                ("signature_delta", Some(Block::Reasoning { seal, .. })) => {
                    _ = seal.insert("signature".to_owned(), delta["signature"].clone())
                }
                ("input_json_delta", Some(Block::Call(call))) => {
                    call.arguments += &text(&delta["partial_json"])
                }
                _ => {}
            }
        }
        "message_delta" => {
            count(&event["usage"], draft);
            draft.ending = delta["stop_reason"]
                .as_str()
                .map(|reason| match reason {
                    "max_tokens" | "model_context_window_exceeded" => Finish::Length,
                    "refusal" => Finish::Refused,
                    _ => Finish::Done,
                })
                .or(draft.ending);
        }
        _ => {}
    }
}
