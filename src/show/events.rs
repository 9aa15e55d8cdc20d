//! A conversation as a person reads it.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use cotter_conversation::{Body, Event, Json, Outcome, Tokens, subject_of};
use jiff::tz::TimeZone;

use super::{FAINT, Format, harmless};

const PLAIN: Style = Style::new();
const PROMPT: Style = Style::new().bold();
const CALL: Style = AnsiColor::Cyan.on_default();
const TROUBLE: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();

pub struct Printer {
    format: Format,
    text: String,
    has_printed: bool,
    /// How to see all of a text that was cut.
    cut_hint: &'static str,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, text: String::new(), has_printed: false, cut_hint: "--full shows all" }
    }

    pub fn cut_hint(self, cut_hint: &'static str) -> Self {
        Self { cut_hint, ..self }
    }

    pub fn print(&mut self, events: &[Event]) -> io::Result<()> {
        if self.format == Format::Json {
            return super::json_lines(events);
        }
        anstream::stdout().write_all(self.styled(events).as_bytes())
    }

    pub fn styled(&mut self, events: &[Event]) -> String {
        events.iter().for_each(|event| self.event(event));
        std::mem::take(&mut self.text)
    }

    /// Only the first line has the mark, so that no text can pass for another speaker's.
    fn block(&mut self, mark: &str, style: Style, text: &str) {
        let indent = " ".repeat(mark.chars().count());
        for (index, line) in harmless(text.trim_end()).split('\n').enumerate() {
            let line = format!("{}{line}", if index == 0 { mark } else { &indent });
            self.text += &format!("{style}{}{style:#}\n", line.trim_end());
        }
        self.has_printed = true;
    }

    fn event(&mut self, event: &Event) {
        let is_step = matches!(
            event.body,
            Body::ToolCall { parent_call_id: Some(_), .. }
                | Body::ToolResult { parent_call_id: Some(_), .. }
        );
        let step = if is_step { "  " } else { "" };
        match &event.body {
            Body::TurnStart => {
                let time = event
                    .time
                    .map(|time| time.to_zoned(TimeZone::system()).strftime(" · %F %R").to_string());
                self.text.push_str(if self.has_printed { "\n" } else { "" });
                self.block(
                    "── ",
                    FAINT,
                    &format!("turn {}{}", event.turn.0, time.unwrap_or_default()),
                );
            }
            Body::TurnEnd { outcome: Outcome::Completed } => {}
            Body::TurnEnd { outcome } => self.block("■ ", TROUBLE, outcome.into()),
            Body::User { text } => self.block("› ", PROMPT, text),
            Body::Assistant { text } => self.block("● ", PLAIN, text),
            Body::Reasoning { text } => self.block("∴ ", FAINT.italic(), text),
            Body::ToolCall { name, input, .. } => self.call(step, name, input),
            Body::ToolResult { text, is_error, .. } => {
                let text = if text.trim().is_empty() { "(no output)" } else { text };
                self.block(&format!("{step}  ↳ "), if *is_error { TROUBLE } else { FAINT }, text);
            }
            Body::Usage {
                model,
                tokens: Tokens { input, output, cache_read, cache_write },
                ..
            } => {
                let counts = format!(
                    "{input} in, {output} out, {cache_read} from cache, {cache_write} to cache"
                );
                self.block(
                    "· ",
                    FAINT,
                    &format!("{}: {counts}", model.as_deref().unwrap_or("tokens")),
                );
            }
            Body::Todos { todos } => {
                todos.iter().for_each(|todo| self.block(todo.status.mark(), FAINT, &todo.text));
            }
            Body::Delegation { call_id, state, text, .. } => {
                self.block(
                    "⇒ ",
                    CALL,
                    &format!("subagent {}: {text} (--worker {call_id})", <&str>::from(state)),
                );
            }
            Body::Compaction { text } => self.block("· ", FAINT, &format!("compacted\n{text}")),
            Body::Title { text } => self.block("· ", FAINT, &format!("title: {text}")),
            Body::Notice { text } => self.block("· ", FAINT, text),
            Body::Error { text } => self.block("✗ ", TROUBLE, text),
            Body::Reset => self.block("\n══ ", PROMPT, "the conversation starts again"),
        }
        if event.truncated {
            self.block("  ", FAINT, &format!("… (cut; {})", self.cut_hint));
        }
    }

    fn call(&mut self, step: &str, name: &str, input: &Json) {
        let input = input.value();
        let subject = subject_of(&input);
        self.block(&format!("{step}▸ "), CALL, &format!("{name}  {subject}"));

        let lines = |field: &str| input[field].as_str().unwrap_or_default().lines();
        let marked =
            |field, mark: &'static str| lines(field).map(move |line| format!("{mark}{line}"));
        for line in lines("diff")
            .map(String::from)
            .chain(marked("old_string", "-"))
            .chain(marked("new_string", "+"))
        {
            let style = match line.as_bytes().first() {
                Some(b'+') => ADDED,
                Some(b'-') => TROUBLE,
                _ => FAINT,
            };
            self.block(&format!("{step}    "), style, &line);
        }
    }
}
