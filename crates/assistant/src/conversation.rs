//! What a conversation's records add up to.

use std::collections::BTreeMap;
use std::sync::Arc;

use cotter_agents::builtin::records::{Block, Line, ModelChoice, Record, Reply, ToolResult};
use cotter_conversation::{Context, Prices, Spend, Todo, Usage};

/// Code takes more tokens than prose, and too high a guess only compacts a little early.
pub const BYTES_PER_TOKEN: u64 = 3;
const IMAGE_TOKENS: u64 = 2000;

/// As a model is shown it. Each call is followed by its result.
pub enum Message {
    User(String),
    Reply(Reply),
    Result(ToolResult),
}

pub struct Conversation {
    pub messages: Vec<Message>,
    pub model: Option<ModelChoice>,
    pub todos: Vec<Todo>,
    pub by_model: BTreeMap<String, Spend>,
    /// The tokens of the last request and its reply, and how many messages those were.
    measured: Option<(u64, usize)>,
    open_calls: Vec<String>,
    prices: Arc<Prices>,
}

impl Message {
    pub fn estimate(&self) -> u64 {
        let of_block = |block: &Block| match block {
            Block::Text { text } | Block::Reasoning { text, .. } => text.len(),
            Block::Call(call) => call.arguments.len(),
        };
        let (bytes, images) = match self {
            Self::User(text) => (text.len(), 0),
            Self::Reply(reply) => (reply.content.iter().map(of_block).sum(), 0),
            Self::Result(result) => (result.text.len(), result.images.len()),
        };
        bytes as u64 / BYTES_PER_TOKEN + images as u64 * IMAGE_TOKENS
    }
}

pub fn plan(todos: &[Todo]) -> String {
    todos.iter().map(|todo| format!("{}{}\n", todo.status.mark(), todo.text)).collect()
}

impl Conversation {
    pub fn new(prices: Arc<Prices>) -> Self {
        Self {
            messages: Vec::new(),
            model: None,
            todos: Vec::new(),
            by_model: BTreeMap::new(),
            measured: None,
            open_calls: Vec::new(),
            prices,
        }
    }

    pub fn add_all(&mut self, lines: Vec<Line>) -> Vec<Record> {
        lines.iter().for_each(|line| self.add(line));
        lines.into_iter().map(|line| line.record).collect()
    }

    fn add(&mut self, Line { record, time }: &Line) {
        match record {
            Record::Prompt { text, .. } => self.push(Message::User(text.clone())),
            Record::Reply(reply) => {
                if let Some(charge) = reply.charge() {
                    let spend = self.prices.spend(Some(&reply.model), *time, &charge);
                    *self.by_model.entry(reply.model.clone()).or_default() += spend;
                }
                if reply.content.iter().any(|block| !matches!(block, Block::Reasoning { .. })) {
                    self.push(Message::Reply(reply.clone()));
                    self.open_calls = reply.calls().map(|call| call.id.clone()).collect();
                    let measured = reply.usage.map(|tokens| (tokens.total(), self.messages.len()));
                    self.measured = measured.or(self.measured);
                }
            }
            Record::Result(result) => {
                if let Some(open) = self.open_calls.iter().position(|id| *id == result.call_id) {
                    self.open_calls.remove(open);
                    self.messages.push(Message::Result(result.clone()));
                }
            }
            Record::Compaction { summary, kept } => self.compact(summary, *kept),
            Record::Model(choice) => {
                self.model = Some(choice.clone());
                self.forget_reasoning();
            }
            Record::Todos { todos } => self.todos.clone_from(todos),
            Record::TurnEnd { .. } => self.close_calls(),
            // The file has been replaced, and is read again from its start.
            Record::Conversation(_) => *self = Self::new(self.prices.clone()),
            Record::Name { .. } | Record::Notice { .. } => {}
        }
    }

    fn push(&mut self, message: Message) {
        self.close_calls();
        self.messages.push(message);
    }

    /// An API refuses a call that has no result, which is what a crash leaves.
    fn close_calls(&mut self) {
        let text =
            "The agent was stopped before this call ended. It may or may not have taken effect.";
        let lost = |call_id| ToolResult {
            call_id,
            is_error: true,
            text: text.to_owned(),
            images: Vec::new(),
        };
        self.messages.extend(self.open_calls.drain(..).map(lost).map(Message::Result));
    }

    fn compact(&mut self, summary: &str, kept: usize) {
        let mut text = format!("The conversation so far, in summary:\n\n{summary}");
        if !self.todos.is_empty() {
            text += &format!("\n\nThe plan:\n{}", plan(&self.todos));
        }
        let start = self.messages.len().saturating_sub(kept);
        let orphans =
            self.messages[start..].iter().take_while(|kept| matches!(kept, Message::Result(_)));
        self.messages.splice(..start + orphans.count(), [Message::User(text)]);
        self.measured = None;
        self.forget_reasoning();
    }

    /// A signature holds only for its model, and only while all that came before it is unchanged.
    pub fn forget_reasoning(&mut self) {
        for message in &mut self.messages {
            if let Message::Reply(reply) = message {
                reply.content.retain(|block| !matches!(block, Block::Reasoning { .. }));
            }
        }
    }

    /// For a model that takes none. Returns whether there were any.
    pub fn forget_images(&mut self) -> bool {
        let mut had_any = false;
        for message in &mut self.messages {
            if let Message::Result(result) = message
                && !std::mem::take(&mut result.images).is_empty()
            {
                result.text += " The model's server refused the image itself.";
                had_any = true;
            }
        }
        if had_any {
            self.forget_reasoning();
        }
        had_any
    }

    /// About how many the next request will have.
    pub fn tokens(&self) -> u64 {
        let (tokens, counted) = self.measured.unwrap_or_default();
        tokens + self.messages[counted..].iter().map(Message::estimate).sum::<u64>()
    }

    pub fn spend(&self) -> Spend {
        self.by_model.values().copied().sum()
    }

    pub fn usage(&self, window: Option<u64>) -> Usage {
        Usage {
            spend: self.spend(),
            context: self.measured.map(|(tokens, _)| Context { tokens, window }),
        }
    }
}
