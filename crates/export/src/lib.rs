//! A conversation as a document to share: Markdown, one HTML page, or JSON. No I/O.
//!
//! An [`Exporter`] is given events in order, and returns the document piece by piece.

mod html;
mod markdown;
mod secrets;

use cotter_conversation::{Body, Event, Json, Outcome, TodoState, harmless};
use secrets::Masker;
pub use secrets::{holds_secret, masked_words};
use serde::Serialize;
use strum::{EnumString, VariantNames};

/// Code points of a call that stand for it while it is folded.
const GIST: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, EnumString, VariantNames)]
#[strum(ascii_case_insensitive, serialize_all = "lowercase")]
pub enum Format {
    #[default]
    #[strum(to_string = "markdown", serialize = "md")]
    Markdown,
    Html,
    Json,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Mask,
    Keep,
}

#[derive(Serialize)]
pub struct Heading {
    pub id: String,
    pub agent: String,
    pub title: Option<String>,
}

/// What a reader is shown. System text, reasoning and counts are none of these.
enum Block {
    Heading {
        title: String,
        byline: String,
    },
    Prompt(String),
    /// In Markdown.
    Answer(String),
    Tool(Tool),
    Remark(String),
}

struct Tool {
    id: String,
    gist: String,
    input: String,
    output: Option<String>,
    has_failed: bool,
}

pub struct Exporter {
    format: Format,
    masker: Option<Masker>,
    /// Calls wait for their results, to be shown with them.
    open_calls: Vec<Tool>,
    events: usize,
}

impl Exporter {
    pub fn new(format: Format, secrets: Secrets) -> Self {
        Self {
            format,
            masker: (secrets == Secrets::Mask).then(Masker::default),
            open_calls: Vec::new(),
            events: 0,
        }
    }

    /// How many secrets have been masked.
    pub fn masked(&self) -> u64 {
        self.masker.as_ref().map_or(0, |masker| masker.count)
    }

    fn clean(&mut self, text: &mut String) {
        // First, since a colour's code may hide a secret or split a fence.
        if self.format != Format::Json || self.masker.is_some() {
            *text = harmless(text).into_owned();
        }
        self.masker.iter_mut().for_each(|masker| masker.mask(text));
    }

    fn render(&self, blocks: impl IntoIterator<Item = Block>) -> String {
        let render = if self.format == Format::Html { html::render } else { markdown::render };
        blocks.into_iter().map(|block| render(&block)).collect()
    }

    pub fn open(&mut self, mut heading: Heading) -> String {
        heading.title.iter_mut().for_each(|title| self.clean(title));
        if self.format == Format::Json {
            return format!("{{\"conversation\":{},\"events\":[", Json::of(&heading).0);
        }
        let byline = harmless(&format!("{} · {}", heading.agent, heading.id)).into_owned();
        self.render([Block::Heading {
            title: heading.title.unwrap_or_else(|| "Conversation".to_owned()),
            byline,
        }])
    }

    pub fn add(&mut self, mut event: Event) -> String {
        match &mut event.body {
            Body::ToolCall { input, .. } => {
                let mut value = input.value();
                self.masker.iter_mut().for_each(|masker| masker.mask_fields(&mut value));
                *input = Json::of(&value);
            }
            Body::Todos { todos } => todos.iter_mut().for_each(|todo| self.clean(&mut todo.text)),
            body => body.text_mut().into_iter().for_each(|text| self.clean(text)),
        }
        self.events += 1;
        if self.format == Format::Json {
            return format!("{}\n{}", if self.events > 1 { "," } else { "" }, Json::of(&event).0);
        }
        let blocks = self.blocks(event.body);
        self.render(blocks)
    }

    fn blocks(&mut self, body: Body) -> Vec<Block> {
        let is_break = matches!(body, Body::User { .. } | Body::TurnEnd { .. });
        let own = match body {
            Body::User { text } => Some(Block::Prompt(text)),
            Body::Assistant { text } => Some(Block::Answer(text)),
            Body::ToolCall { call_id, name, input, .. } => {
                self.open_calls.push(Tool::of(call_id, &name, &input));
                None
            }
            Body::ToolResult { call_id, text, is_error, .. } => {
                let call = self.open_calls.extract_if(.., |call| call.id == call_id).next();
                let call = call.unwrap_or_else(|| Tool::of(call_id, "Result", &Json::of(&"")));
                Some(Block::Tool(Tool { output: Some(text), has_failed: is_error, ..call }))
            }
            Body::Todos { todos } => {
                let done = todos.iter().filter(|todo| todo.status == TodoState::Completed).count();
                Some(Block::Remark(format!("Plan: {done} of {} done", todos.len())))
            }
            Body::Error { text } => Some(Block::Remark(format!("Error: {text}"))),
            Body::TurnEnd { outcome: Outcome::Interrupted } => {
                Some(Block::Remark("Interrupted".to_owned()))
            }
            Body::Compaction { .. } => Some(Block::Remark("The context was compacted".to_owned())),
            _ => None,
        };
        self.open_calls.extract_if(.., |_| is_break).map(Block::Tool).chain(own).collect()
    }

    pub fn close(&mut self) -> String {
        let unanswered = std::mem::take(&mut self.open_calls);
        self.render(unanswered.into_iter().map(Block::Tool))
            + match self.format {
                Format::Markdown => "",
                Format::Html => html::END,
                Format::Json => "\n]}\n",
            }
    }
}

impl Tool {
    fn of(id: String, name: &str, input: &Json) -> Self {
        let value = input.value();
        let subject = cotter_conversation::subject_of(&value);
        let gist = format!("{name} {}", subject.trim().lines().next().unwrap_or_default());
        let input = match value
            .as_object()
            .map(|fields| fields.keys().filter(|key| *key != "description").count())
        {
            Some(2..) => format!("{value:#}"),
            _ => subject,
        };
        let gist = harmless(&gist).replace('\n', " ").chars().take(GIST).collect();
        Self { id, gist, input: harmless(&input).into_owned(), output: None, has_failed: false }
    }

    fn summary(&self) -> String {
        format!(
            "<summary><code>{}</code>{}</summary>",
            html::escaped(self.gist.trim_end()),
            if self.has_failed { " failed" } else { "" }
        )
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        [&self.input]
            .into_iter()
            .chain(&self.output)
            .map(|text| text.trim_end())
            .filter(|text| !text.is_empty())
    }
}
