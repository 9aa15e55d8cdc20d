//! OpenAI's chat completions, as OpenAI and the servers that copy it speak them.

use cotter_agents::builtin::records::{Block, Image, Reply, Seal, ToolCall};
use cotter_conversation::Tokens;
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::{Dialect, Draft, Finish, Request, Tuning};
use crate::conversation::Message;
use crate::link::Voice;

pub static DIALECT: Dialect = Dialect {
    name: "openai",
    usual_model: "gpt-6.2-sol",
    usual_url: "https://api.openai.com/v1",
    url_variable: "OPENAI_BASE_URL",
    keys: &[("OPENAI_API_KEY", "authorization", "Bearer ")],
    headers: &[],
    route: "/chat/completions",
    path_has_version: true,
    body,
    hear,
};

/// llama.cpp and DeepSeek use the first; Ollama, vLLM and OpenRouter the second.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// In a seal: which of those it came in.
const FIELD: &str = "field";
/// OpenRouter's signatures.
const DETAILS: &str = "reasoning_details";
/// Google's, on a call.
const EXTRA: &str = "extra_content";

fn assistant(reply: &Reply) -> Value {
    let call = |call: &ToolCall| {
        // Servers parse them again for their templates, and fail the whole request if they cannot.
        let arguments = if call.input().is_object() { &call.arguments } else { "{}" };
        let mut sent = json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
        call.seal.iter().for_each(|(field, value)| sent[field] = value.clone());
        sent
    };
    let mut message = json!({"role": "assistant", "content": reply.text()});
    if reply.calls().next().is_some() {
        message["tool_calls"] = reply.calls().map(call).collect();
    }
    for block in &reply.content {
        let Block::Reasoning { text, seal } = block else { continue };
        match (seal.get(DETAILS), seal.get(FIELD).and_then(Value::as_str)) {
            (Some(details), _) => message[DETAILS] = details.clone(),
            (_, Some(field)) => message[field] = text.as_str().into(),
            _ => {}
        }
    }
    message
}

fn messages(request: &Request<'_>) -> Value {
    let image = |Image { mime_type, data }: &Image| json!({"type": "image_url", "image_url": {"url": format!("data:{mime_type};base64,{data}")}});
    let mut all = vec![json!({"role": "system", "content": request.system})];
    for run in request
        .messages
        .chunk_by(|one, next| matches!((one, next), (Message::Result(_), Message::Result(_))))
    {
        let mut images = Vec::new();
        for message in run {
            all.push(match message {
                Message::User(text) => json!({"role": "user", "content": text}),
                Message::Reply(reply) => assistant(reply),
                Message::Result(result) => {
                    images.extend(result.images.iter().map(image));
                    json!({"role": "tool", "tool_call_id": result.call_id, "content": result.text})
                }
            });
        }
        // A tool's message holds only text, and nothing may come between those of one reply.
        if !images.is_empty() {
            images.insert(0, json!({"type": "text", "text": "The images that were just read:"}));
            all.push(json!({"role": "user", "content": images}));
        }
    }
    all.into()
}

fn body(endpoint: &Endpoint, tuning: &Tuning, request: &Request<'_>) -> Value {
    let mut body =
        json!({"model": endpoint.model, "stream": true, "stream_options": {"include_usage": true}});
    body["messages"] = messages(request);
    if !request.tools.is_empty() {
        let tool = |tool: &cotter_tools::Spec| json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
        body["tools"] = request
            .tools
            .iter()
            .map(|own| json!({"type": "function", "function": tool(own)}))
            .collect();
    }
    if let Some(effort) = tuning.effort {
        body["reasoning_effort"] = json!(effort);
    }
    if let Some(most) = tuning.most_output {
        // OpenAI has renamed it, and not all the others have followed.
        body[if endpoint.is_usual() { "max_completion_tokens" } else { "max_tokens" }] =
            most.into();
    }
    // Other models are cached unasked.
    if endpoint.url.host_str() == Some("openrouter.ai") && endpoint.model.starts_with("anthropic/")
    {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    body
}

fn count(usage: &Value, draft: &mut Draft<'_>) {
    let Some(prompt) = usage["prompt_tokens"].as_u64() else { return };
    let details = &usage["prompt_tokens_details"];
    let cache_read = details["cached_tokens"]
        .as_u64()
        .or(usage["prompt_cache_hit_tokens"].as_u64())
        .unwrap_or(0);
    let cache_write = details["cache_write_tokens"].as_u64().unwrap_or(0);
    let (input, output) = (
        prompt.saturating_sub(cache_read).saturating_sub(cache_write),
        usage["completion_tokens"].as_u64().unwrap_or(0),
    );
    (draft.reply.usage, draft.reply.cost_usd) =
        (Some(Tokens { input, output, cache_read, cache_write }), usage["cost"].as_f64());
}

/// Of the reply's reasoning, which is begun if there is none.
fn seal<'a>(draft: &'a mut Draft<'_>) -> Option<&'a mut Seal> {
    let content = &mut draft.reply.content;
    if !content.iter().any(|block| matches!(block, Block::Reasoning { .. })) {
        content.push(Block::Reasoning { text: String::new(), seal: Seal::new() });
    }
    content.iter_mut().find_map(|block| match block {
        Block::Reasoning { seal, .. } => Some(seal),
        _ => None,
    })
}

/// A detail's text comes in pieces and its signature last, and they must go back as one.
fn add_detail(details: &mut Vec<Value>, piece: &Value) {
    let is_same = |last: &&mut Value| {
        piece["data"].is_null() && ["type", "index"].iter().all(|key| last[key] == piece[key])
    };
    let Some((Value::Object(last), Value::Object(piece))) =
        details.last_mut().filter(is_same).map(|last| (last, piece))
    else {
        return details.push(piece.clone());
    };
    for (key, value) in piece.iter().filter(|(_, value)| !value.is_null() && *value != "") {
        match (last.entry(key).or_insert(Value::Null), value) {
            (Value::String(text), Value::String(more)) if key == "text" || key == "summary" => {
                *text += more
            }
            (old, _) => *old = value.clone(),
        }
    }
}

fn hear_reasoning(delta: &Value, draft: &mut Draft<'_>) {
    let said =
        |field: &'static str| Some((field, delta[field].as_str().filter(|text| !text.is_empty())?));
    if let Some((field, text)) = REASONING_FIELDS.into_iter().find_map(said) {
        draft.say(Voice::Reasoning, text);
        seal(draft).map(|seal| seal.insert(FIELD.to_owned(), field.into()));
    }
    for piece in delta[DETAILS].as_array().into_iter().flatten() {
        if let Some(Value::Array(details)) =
            seal(draft).map(|seal| seal.entry(DETAILS).or_insert(json!([])))
        {
            add_detail(details, piece);
        }
    }
}

fn hear_call(piece: &Value, draft: &mut Draft<'_>) {
    let (index, id) =
        (piece["index"].as_u64().unwrap_or(0), piece["id"].as_str().unwrap_or_default());
    // Some servers give each call the index 0, or none.
    if !matches!(draft.block(index), Some(Block::Call(call)) if id.is_empty() || call.id == id) {
        draft.start(index, Block::Call(ToolCall { id: id.to_owned(), ..ToolCall::default() }));
    }
    let Some(Block::Call(call)) = draft.block(index) else { return };
    if let Some(name) = piece["function"]["name"].as_str().filter(|name| !name.is_empty()) {
        name.clone_into(&mut call.name);
    }
    match &piece["function"]["arguments"] {
        Value::Null => {}
        Value::String(more) => call.arguments += more,
        whole => call.arguments = whole.to_string(),
    }
    call.seal.extend(piece.get(EXTRA).map(|extra| (EXTRA.to_owned(), extra.clone())));
}

fn hear(event: &Value, draft: &mut Draft<'_>) {
    draft.set_model(&event["model"]);
    count(&event["usage"], draft);
    let choice = &event["choices"][0];
    let delta = &choice["delta"];
    hear_reasoning(delta, draft);
    ["content", "refusal"]
        .into_iter()
        .filter_map(|field| delta[field].as_str())
        .for_each(|text| draft.say(Voice::Answer, text));
    delta["tool_calls"].as_array().into_iter().flatten().for_each(|piece| hear_call(piece, draft));
    draft.ending = match choice["finish_reason"].as_str() {
        None | Some("") => draft.ending,
        Some("length") => Some(Finish::Length),
        Some("content_filter") => Some(Finish::Refused),
        Some(_) => Some(Finish::Done),
    };
}
