//! One turn, with nobody to ask.

use cotter_agents::Setting;
use cotter_agents::builtin::records::Record;
use cotter_conversation::{Outcome, Spend};
use cotter_session::Config;
use serde::Serialize;

use crate::link::{Link, Update};
use crate::{Assistant, Options, Result};

#[derive(Debug, Serialize)]
pub struct Answered {
    pub conversation: String,
    /// The text of the turn's last reply that had any.
    pub answer: String,
    pub outcome: Outcome,
    pub error: Option<String>,
    /// The commands and files that it was refused.
    pub refused: Vec<String>,
    /// Of the whole conversation.
    pub usage: Spend,
}

impl Answered {
    fn note(&mut self, update: Update, say: &impl Fn(&str)) {
        match update {
            Update::Recorded(Record::Prompt { .. }) => self.answer.clear(),
            Update::Recorded(Record::Reply(reply)) if !reply.text().is_empty() => {
                self.answer = reply.text()
            }
            Update::Recorded(Record::Notice { text }) => say(&text),
            Update::Recorded(Record::TurnEnd { outcome, error, usage, .. }) => {
                (self.outcome, self.error, self.usage) = (outcome, error, usage);
            }
            Update::Ask(question, _) => self.refused.push(question.subject),
            _ => {}
        }
    }
}

/// `say` is told of retries and the like. The turn is interrupted once `stop` is ready.
pub async fn answer(
    options: Options,
    config: Config,
    prompt: String,
    stop: impl Future<Output = ()>,
    say: impl Fn(&str),
) -> Result<Answered> {
    let (mut assistant, _) = Assistant::open(options, config, Setting::own())?;
    let mut answered = Answered {
        conversation: assistant.journal.binding.id.clone(),
        answer: String::new(),
        outcome: Outcome::Interrupted,
        error: None,
        refused: Vec::new(),
        usage: Spend::NOTHING,
    };
    let (link, mut updates) = Link::new();
    let (mut turn, mut stop) =
        (std::pin::pin!(assistant.turn(prompt, &link)), std::pin::pin!(stop));
    loop {
        tokio::select! {
            Some(update) = updates.recv() => answered.note(update, &say),
            () = &mut stop, if !link.stop.is_cancelled() => link.stop.cancel(),
            ended = &mut turn => break ended?,
        }
    }
    std::iter::from_fn(|| updates.try_recv().ok()).for_each(|update| answered.note(update, &say));
    Ok(answered)
}
