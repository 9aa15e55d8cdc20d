//! What the user enters: a prompt, or a command that starts with a slash.

use cotter_conversation::figures::brief;
use cotter_conversation::{SHIELD, Usage};

use crate::Assistant;

pub const HELP: &str = "\
/model NAME   go on with another model, such as anthropic/claude-sonnet-5-5
/usage        tokens and cost, by model
/compact      have the model summarise the conversation, to make room
/name NAME    name the conversation, for --resume
/clear        start a new conversation
/quit         leave; so does Ctrl-D
Esc interrupts. Alt-Enter, Ctrl-J or \\ and Enter start a new line. Up recalls a prompt.
A prompt entered during a turn joins it at its next step.";

pub enum Entry {
    Prompt(String),
    /// With its slash.
    Command(String),
}

impl Entry {
    /// A prompt may start with a path, and is then no command.
    pub fn of(text: &str) -> Self {
        let word = text.split(char::is_whitespace).next().and_then(|word| word.strip_prefix('/'));
        match word.is_some_and(|word| word.chars().all(|letter| letter.is_ascii_alphabetic())) {
            true => Self::Command(text.trim().to_owned()),
            false => Self::Prompt(text.strip_prefix(SHIELD).unwrap_or(text).trim_end().to_owned()),
        }
    }

    pub fn text(&self) -> &str {
        let (Self::Prompt(text) | Self::Command(text)) = self;
        text
    }
}

pub fn usage(assistant: &Assistant) -> String {
    let by_model = assistant.conversation.by_model.iter();
    let lines = by_model
        .map(|(model, &spend)| format!("\n{model}  {}", brief(&Usage { spend, context: None })));
    brief(&assistant.conversation.usage(assistant.window())) + &lines.collect::<String>()
}
