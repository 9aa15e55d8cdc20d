//! The conversation as it is printed, and the part of it that is still being written.

use std::collections::VecDeque;

use anstyle::Style;
use cotter_agents::builtin::records::{Record, Reply, ToolCall, ToolResult};
use cotter_conversation::{Outcome, harmless, subject_of};

use super::canvas::{Canvas, Row, fold};
use super::markdown::Markdown;
use super::styles::{ACCENT, ADDED, BOLD, FAINT, PLAIN, TROUBLE};
use crate::calls::PLANNER;
use crate::conversation::plan;
use crate::link::Voice;

/// How many lines are shown of each.
const PROMPT_LINES: usize = 30;
const OUTPUT_LINES: usize = 6;
const DIFF_LINES: usize = 80;
const MARGIN: usize = 2;

#[derive(Default)]
pub struct Story {
    /// Whole lines that are yet to be painted.
    pub finished: String,
    speech: Option<Speech>,
    has_streamed: bool,
    /// Of the last reply, until each has its turn.
    waiting: VecDeque<ToolCall>,
    running: Option<ToolCall>,
    has_shown_diff: bool,
    output: String,
}

struct Speech {
    voice: Voice,
    /// Since the last line end.
    line: String,
    has_begun: bool,
    markdown: Markdown,
}

fn width() -> usize {
    Canvas::size().0.saturating_sub(MARGIN).max(1)
}

impl Story {
    /// Only the first line has the mark, so that no text can pass for another speaker's.
    fn block(&mut self, mark: &str, style: Style, text: &str, most: usize) {
        let (text, indent) = (harmless(text.trim_end()), " ".repeat(mark.chars().count()));
        let mut lines = text.lines();
        for (index, line) in lines.by_ref().take(most).enumerate() {
            self.finished +=
                &format!("{style}{}{line}{style:#}\n", if index == 0 { mark } else { &indent });
        }
        self.left_out(lines.count(), &indent);
    }

    fn left_out(&mut self, lines: usize, indent: &str) {
        if lines > 0 {
            self.finished += &format!(
                "{FAINT}{indent}… {lines} more line{}{FAINT:#}\n",
                if lines == 1 { "" } else { "s" }
            );
        }
    }

    pub fn remark(&mut self, text: &str) {
        self.end_speech();
        self.block("· ", FAINT, text, usize::MAX);
    }

    pub fn trouble(&mut self, text: &str) {
        self.end_speech();
        self.block("✗ ", TROUBLE, text, usize::MAX);
    }

    pub fn prompt(&mut self, text: &str) {
        self.finished.push('\n');
        let start = &text[..text.floor_char_boundary(PROMPT_LINES * width())];
        self.block(
            "› ",
            BOLD,
            &format!("{start}{}", if start.len() < text.len() { "…" } else { "" }),
            usize::MAX,
        );
    }

    pub fn hear(&mut self, voice: Voice, text: &str) {
        if self.speech.as_ref().is_some_and(|speech| speech.voice != voice) {
            self.end_speech();
        }
        self.has_streamed = true;
        let fresh =
            Speech { voice, line: String::new(), has_begun: false, markdown: Markdown::default() };
        let speech = self.speech.get_or_insert(fresh);
        for piece in text.split_inclusive('\n') {
            speech.line += piece;
            if piece.ends_with('\n') {
                self.finished += &speech.finish_line();
            }
        }
    }

    fn end_speech(&mut self) {
        if let Some(mut speech) = self.speech.take().filter(|speech| !speech.line.trim().is_empty())
        {
            self.finished += &speech.finish_line();
        }
    }

    pub fn next_call(&mut self) {
        (self.running, self.has_shown_diff) = (self.waiting.pop_front(), false);
        let Some(call) = &self.running else { return };
        let subject = if call.name == PLANNER { String::new() } else { subject_of(&call.input()) };
        let heading = format!("{}  {subject}", call.name);
        self.finished.push('\n');
        // All of it, since the user may be about to allow it.
        self.block("▸ ", ACCENT, &heading, usize::MAX);
    }

    pub fn set_output(&mut self, output: String) {
        self.output = output;
    }

    pub fn diff(&mut self, diff: &str, is_asked_about: bool) {
        if std::mem::replace(&mut self.has_shown_diff, true) {
            return;
        }
        let mut lines = diff.lines();
        for line in lines.by_ref().take(if is_asked_about { usize::MAX } else { DIFF_LINES }) {
            let style = match line.as_bytes().first() {
                Some(b'+') => ADDED,
                Some(b'-') => TROUBLE,
                _ => FAINT,
            };
            self.block("  ", style, line, 1);
        }
        self.left_out(lines.count(), "  ");
    }

    fn reply(&mut self, reply: &Reply) {
        if !self.has_streamed {
            self.hear(Voice::Answer, &reply.text());
        }
        self.end_speech();
        (self.has_streamed, self.waiting) = (false, reply.calls().cloned().collect());
    }

    fn result(&mut self, result: &ToolResult) {
        if self.running.is_none() {
            self.next_call();
        }
        self.output.clear();
        let (name, lines) =
            (self.running.take().unwrap_or_default().name, result.text.lines().count());
        let text = match name.as_str() {
            _ if self.has_shown_diff && !result.is_error => return,
            PLANNER if !result.is_error => return,
            "read" if lines > 1 && !result.is_error => &format!("{lines} lines"),
            _ => &result.text,
        };
        self.left_out(text.lines().count().saturating_sub(OUTPUT_LINES), "  ");
        for Row { style, text } in last_lines(text, if result.is_error { TROUBLE } else { FAINT }) {
            self.finished += &format!("{style}{text}{style:#}\n");
        }
    }

    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Prompt { text, .. } => self.prompt(text),
            Record::Reply(reply) => self.reply(reply),
            Record::Result(result) => self.result(result),
            Record::Todos { todos } => {
                if self.running.is_none() {
                    self.next_call();
                }
                self.block("  ", PLAIN, &plan(todos), usize::MAX);
            }
            Record::Compaction { .. } => self.remark("The conversation was compacted."),
            Record::Name { name } => self.remark(&format!("This conversation is called {name}.")),
            Record::Notice { text } => self.remark(text),
            Record::TurnEnd { error: Some(error), .. } => self.trouble(error),
            Record::TurnEnd { outcome: Outcome::Interrupted, .. } => self.remark("Interrupted."),
            Record::TurnEnd { .. } | Record::Conversation(_) | Record::Model(_) => {}
        }
    }

    /// The line that is being written, or the end of a running command's output.
    pub fn live_rows(&self, most: usize) -> Vec<Row> {
        let mut rows = last_lines(&self.output, FAINT);
        if let Some(speech) = self.speech.as_ref().filter(|speech| !speech.line.trim().is_empty()) {
            let end = &speech.line[speech
                .line
                .floor_char_boundary(speech.line.len().saturating_sub(4 * most * width()))..];
            let style = if speech.voice == Voice::Answer { PLAIN } else { FAINT.italic() };
            let lines = textwrap::fill(&harmless(end), width());
            rows.extend((!speech.has_begun).then(Row::default));
            let row = |(index, text)| Row { style, text: format!("{}{text}", speech.mark(index)) };
            rows.extend(fold(&lines, width()).into_iter().enumerate().map(row));
        }
        rows.split_off(rows.len().saturating_sub(most))
    }
}

/// A row each. Of a line that redraws itself, as a progress bar does, only its last state.
fn last_lines(text: &str, style: Style) -> Vec<Row> {
    let row = |line: &str| {
        Row::clipped(
            style,
            &format!("  {}", line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default()),
            width() + MARGIN,
        )
    };
    let mut rows: Vec<_> = text.trim_end().lines().rev().take(OUTPUT_LINES).map(row).collect();
    rows.reverse();
    rows
}

impl Speech {
    fn mark(&self, row: usize) -> &'static str {
        match self.voice {
            _ if self.has_begun || row > 0 => "  ",
            Voice::Answer => "● ",
            Voice::Reasoning => "∴ ",
        }
    }

    fn finish_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        let line = harmless(line.trim_end());
        if line.is_empty() && !self.has_begun {
            return String::new();
        }
        let faint = |row| format!("{0}{row}{0:#}", FAINT.italic());
        let rows = match self.voice {
            Voice::Answer => self.markdown.rows(&line, width()),
            Voice::Reasoning => textwrap::wrap(&line, width()).into_iter().map(faint).collect(),
        };
        let rows: String = rows
            .iter()
            .enumerate()
            .map(|(index, row)| format!("{}{row}\n", self.mark(index)))
            .collect();
        if std::mem::replace(&mut self.has_begun, true) { rows } else { format!("\n{rows}") }
    }
}
