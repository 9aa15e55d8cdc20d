//! A reply while it arrives.

use cotter_agents::builtin::records::{Block, Reply, Seal, ToolCall};
use cotter_conversation::Tokens;
use serde_json::Value;

use crate::link::Voice;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Done,
    /// It ran out of tokens.
    Length,
    Refused,
}

pub struct Draft<'a> {
    pub(super) reply: Reply,
    pub(super) ending: Option<Finish>,
    /// The server's index of each block that it numbers, and where that is in the reply.
    places: Vec<(u64, usize)>,
    show: &'a dyn Fn(Voice, &str),
}

fn fresh_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

impl<'a> Draft<'a> {
    pub fn new(model: &str, show: &'a dyn Fn(Voice, &str)) -> Self {
        // The server's own id will not do: local ones use the same again.
        let reply = Reply { id: fresh_id(), model: model.to_owned(), ..Reply::default() };
        Self { reply, ending: None, places: Vec::new(), show }
    }

    pub(super) fn set_model(&mut self, name: &Value) {
        if let Some(name) = name.as_str().filter(|name| !name.is_empty()) {
            name.clone_into(&mut self.reply.model);
        }
    }

    /// Counts are running totals, and an event need not repeat them all.
    pub(super) fn count(&mut self, tokens: Tokens) {
        self.reply.usage = Some(self.reply.usage.unwrap_or_default().zip(tokens, u64::max));
    }

    pub(super) fn start(&mut self, index: u64, block: Block) {
        self.places.push((index, self.reply.content.len()));
        self.reply.content.push(block);
    }

    pub(super) fn block(&mut self, index: u64) -> Option<&mut Block> {
        let &(_, place) = self.places.iter().rfind(|(own, _)| *own == index)?;
        self.reply.content.get_mut(place)
    }

    /// Adds to the last block, if that is of this voice.
    pub(super) fn say(&mut self, voice: Voice, more: &str) {
        if more.is_empty() {
            return;
        }
        (self.show)(voice, more);
        match (self.reply.content.last_mut(), voice) {
            (Some(Block::Text { text }), Voice::Answer)
            | (Some(Block::Reasoning { text, .. }), Voice::Reasoning) => *text += more,
            (_, Voice::Answer) => self.reply.content.push(Block::Text { text: more.to_owned() }),
            (_, Voice::Reasoning) => self
                .reply
                .content
                .push(Block::Reasoning { text: more.to_owned(), seal: Seal::new() }),
        }
    }

    /// Without blank texts, which an API refuses to be sent, and with an id of its own for each call.
    pub fn finish(mut self) -> Reply {
        self.reply
            .content
            .retain(|block| !matches!(block, Block::Text { text } if text.trim().is_empty()));
        for block in &mut self.reply.content {
            if let Block::Call(ToolCall { id, arguments, .. }) = block {
                // Servers give none, count from 0 in each reply, or use signs that another refuses.
                let is_sound = id.len() >= 9
                    && id.chars().all(|sign| sign.is_ascii_alphanumeric() || "_-".contains(sign));
                if !is_sound {
                    *id = format!("call_{}", fresh_id());
                }
                if arguments.trim().is_empty() {
                    *arguments = "{}".to_owned();
                }
            }
        }
        self.reply
    }

    /// What is worth saving of a reply that never ended.
    pub fn remains(self, keeps_words: bool) -> Option<Reply> {
        let mut reply = self.finish();
        reply.content.retain(|block| keeps_words && matches!(block, Block::Text { .. }));
        Some(reply).filter(|reply| reply.usage.is_some() || !reply.content.is_empty())
    }
}
