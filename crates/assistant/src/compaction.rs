//! Makes room in the model's context: all but the latest messages give way to a summary.

use cotter_agents::builtin::records::{Record, Reply};

use crate::Assistant;
use crate::conversation::{BYTES_PER_TOKEN, Message};
use crate::link::{Link, Update};
use crate::model::{Failure, Finish, Request};
use crate::turn::Stop;

const FULL_PERCENT: u64 = 80;
/// Tokens of the latest messages that stay as they are.
const MOST_KEPT: u64 = 20_000;
/// Bytes of each call and result that the summary is made from.
const EXCERPT: usize = 2000;
/// Bytes. A model that cannot take this much cannot take the tools either.
const SMALLEST_PART: usize = 1000;

const TASK: &str = "You write the summary from which a coding agent will go on working, with no other memory. \
Keep what the user asked for and ruled out, in their words; what was done and found; the files, names and \
commands that matter; and what is left to do. Answer with the summary alone.";

fn excerpt(text: &str) -> String {
    if text.len() <= EXCERPT {
        return text.to_owned();
    }
    let [start, end] =
        [EXCERPT / 2, text.len() - EXCERPT / 2].map(|at| text.floor_char_boundary(at));
    format!("{} […] {}", &text[..start], &text[end..])
}

fn retell(message: &Message) -> String {
    match message {
        Message::User(text) => format!("User: {text}\n\n"),
        Message::Reply(reply) => {
            let calls = reply
                .calls()
                .map(|call| format!("\nCall: {} {}", call.name, excerpt(&call.arguments)));
            format!("Agent: {}{}\n\n", reply.text(), calls.collect::<String>())
        }
        Message::Result(result) => format!("Result: {}\n\n", excerpt(&result.text)),
    }
}

/// Where the messages that stay begin: never at a result, and never after a prompt that is unanswered.
fn first_kept(messages: &[Message], budget: u64) -> usize {
    let mut tokens = 0;
    let fits = |&index: &usize| {
        tokens += messages[index].estimate();
        tokens <= budget
    };
    let start = (0..messages.len())
        .rev()
        .take_while(fits)
        .filter(|&index| !matches!(messages[index], Message::Result(_)))
        .last();
    start.unwrap_or(messages.len() - usize::from(matches!(messages.last(), Some(Message::User(_)))))
}

impl Assistant {
    pub(crate) fn is_nearly_full(&self) -> bool {
        self.window().is_some_and(|window| self.conversation.tokens() > window / 100 * FULL_PERCENT)
    }

    /// Returns whether there was anything to summarise.
    pub(crate) async fn compact(&mut self, link: &Link) -> Result<bool, Stop> {
        let messages = &self.conversation.messages;
        let room =
            self.window().unwrap_or(u64::MAX).min(messages.iter().map(Message::estimate).sum());
        let start = first_kept(messages, MOST_KEPT.min(room / 4));
        if start == 0 {
            return Ok(false);
        }
        link.send(Update::Doing("Compacting"));
        let (story, kept): (String, _) =
            (messages[..start].iter().map(retell).collect(), messages.len() - start);
        let summary = self.summarise(&story, link).await?;
        self.record(Record::Compaction { summary, kept }, link)?;
        Ok(true)
    }

    /// A story that the model cannot take at once is folded into the summary part by part.
    async fn summarise(&mut self, mut story: &str, link: &Link) -> Result<String, Stop> {
        let mut size = self
            .window()
            .map_or(usize::MAX, |window| (window / 2 * BYTES_PER_TOKEN) as usize)
            .max(SMALLEST_PART);
        let mut summary = String::new();
        while !story.is_empty() {
            let (part, rest) = story.split_at(story.floor_char_boundary(size));
            let text = format!(
                "<earlier_summary>\n{summary}\n</earlier_summary>\n<conversation>\n{part}</conversation>\n\nNow create a detailed summary of both."
            );
            let request = Request { system: TASK, messages: &[Message::User(text)], tools: &[] };
            match self.request(Some(&request), link).await {
                Err(Stop::Model(Failure::TooLong(_))) if part.len() > SMALLEST_PART => {
                    size = part.len() / 2
                }
                reply => {
                    let (reply, finish) = reply?;
                    (summary, story) = (reply.text(), rest);
                    self.record(Record::Reply(Reply { content: Vec::new(), ..reply }), link)?;
                    if summary.trim().is_empty() || !matches!(finish, Finish::Done) {
                        let why = "the model gave no whole summary, so nothing was compacted; raise `max_output_tokens`, or use /clear";
                        return Err(Stop::Model(Failure::Final(why.to_owned())));
                    }
                }
            }
        }
        Ok(summary)
    }
}
