//! The input box: several lines, with the usual keys and a history.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthStr;

use super::canvas::fold;

/// Bytes on each side of the cursor that are laid out, which is more than the box can show.
const IN_SIGHT: usize = 8192;

pub struct Editor {
    input: Input,
    killed: String,
    history: Vec<String>,
    /// Gives the prompts of earlier runs, when they are first wanted.
    recall: Option<Box<dyn FnOnce() -> Vec<String>>>,
    /// How far back the box is, and what it held before.
    browsing: Option<(usize, String)>,
}

pub struct Layout {
    pub rows: Vec<String>,
    pub cursor: (usize, usize),
    pub has_more_above: bool,
}

impl Editor {
    pub fn new(recall: impl FnOnce() -> Vec<String> + 'static) -> Self {
        Self {
            input: Input::default(),
            killed: String::new(),
            history: Vec::new(),
            recall: Some(Box::new(recall)),
            browsing: None,
        }
    }

    pub fn text(&self) -> &str {
        self.input.value()
    }

    /// In bytes.
    fn cursor(&self) -> usize {
        self.text().char_indices().nth(self.input.cursor()).map_or(self.text().len(), |(at, _)| at)
    }

    fn go_to(&mut self, at: usize) {
        self.input.handle(InputRequest::SetCursor(self.text()[..at].chars().count()));
    }

    fn line_around(&self, at: usize) -> Range<usize> {
        let (before, after) = self.text().split_at(at);
        before.rfind('\n').map_or(0, |end| end + 1)..at + after.find('\n').unwrap_or(after.len())
    }

    /// Returns what was there.
    fn replace(&mut self, span: Range<usize>, with: &str) -> String {
        let mut text = self.input.value_and_reset();
        let (old, end) = (text[span.clone()].to_owned(), span.start + with.len());
        text.replace_range(span, with);
        self.input = Input::new(text);
        self.go_to(end);
        old
    }

    pub fn insert(&mut self, text: &str) {
        self.replace(self.cursor()..self.cursor(), &text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    /// Empties the box into the history.
    pub fn take(&mut self) -> String {
        let text = self.input.value_and_reset();
        self.browsing = None;
        self.history.push(text.clone());
        text
    }

    /// Whether an Enter is to start a new line, as it does after a backslash.
    pub fn continues(&mut self) -> bool {
        let at = self.cursor();
        let does = self.text()[..at].ends_with('\\');
        if does {
            self.replace(at - 1..at, "\n");
        }
        does
    }

    fn browse(&mut self, steps: isize) {
        if let Some(recall) = self.recall.take() {
            let mut earlier = recall();
            earlier.retain(|prompt| !self.history.contains(prompt));
            self.history.splice(..0, earlier);
        }
        self.history.dedup();
        let (back, draft) = self.browsing.take().unwrap_or((0, self.text().to_owned()));
        let back = back.saturating_add_signed(steps).min(self.history.len());
        self.input =
            Input::new(self.history.get(self.history.len() - back).unwrap_or(&draft).clone());
        self.browsing = (back > 0).then_some((back, draft));
    }

    /// To the same column of the line that holds `target`.
    fn change_line(&mut self, column: usize, target: usize) {
        let line = self.line_around(target);
        let offset =
            self.text()[line.clone()].char_indices().nth(column).map_or(line.len(), |(at, _)| at);
        self.go_to(line.start + offset);
    }

    fn kill(&mut self, span: Range<usize>) {
        if !span.is_empty() {
            self.killed = self.replace(span, "");
        }
    }

    pub fn press(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent) {
        use InputRequest as Do;
        use KeyCode::{Backspace, Char, Delete, Down, End, Enter, Home, Left, Right, Tab, Up};
        let (control, alt) =
            (modifiers.contains(KeyModifiers::CONTROL), modifiers.contains(KeyModifiers::ALT));
        let (at, line) = (self.cursor(), self.line_around(self.cursor()));
        let column = self.text()[line.start..at].chars().count();
        let request = match (code, control, alt) {
            (Char(character), false, false) => Do::InsertChar(character),
            (Enter, ..) | (Char('j'), true, _) => Do::InsertChar('\n'),
            (Tab, ..) => Do::InsertChar('\t'),
            (Backspace, false, false) | (Char('h'), true, _) => Do::DeletePrevChar,
            (Delete, false, false) | (Char('d'), true, _) => Do::DeleteNextChar,
            (Backspace, ..) | (Char('w'), true, _) => Do::DeletePrevWord,
            (Delete, ..) | (Char('d'), ..) => Do::DeleteNextWord,
            (Left, false, false) | (Char('b'), true, _) => Do::GoToPrevChar,
            (Right, false, false) | (Char('f'), true, _) => Do::GoToNextChar,
            (Left | Char('b'), ..) => Do::GoToPrevWord,
            (Right | Char('f'), ..) => Do::GoToNextWord,
            (Home, ..) | (Char('a'), true, _) => return self.go_to(line.start),
            (End, ..) | (Char('e'), true, _) => return self.go_to(line.end),
            (Char('u'), true, _) => return self.kill(line.start..at),
            (Char('k'), true, _) => return self.kill(at..line.end),
            (Char('y'), true, _) => return self.insert(&self.killed.clone()),
            (Up, ..) if line.start > 0 => return self.change_line(column, line.start - 1),
            (Down, ..) if line.end < self.text().len() => {
                return self.change_line(column, line.end + 1);
            }
            (Up, ..) | (Char('p'), true, _) => return self.browse(1),
            (Down, ..) | (Char('n'), true, _) if self.browsing.is_some() => return self.browse(-1),
            _ => return,
        };
        self.input.handle(request);
    }

    pub fn layout(&self, width: usize, height: usize) -> Layout {
        let (text, at) = (self.text(), self.cursor());
        let [start, end] =
            [at.saturating_sub(IN_SIGHT), at + IN_SIGHT].map(|edge| text.floor_char_boundary(edge));
        // A space stands for the cursor, which may need a row of its own.
        let before = fold(&format!("{} ", &text[start..at]), width);
        let (row, column) = (before.len() - 1, before.last().map_or(0, |last| last.width() - 1));
        let mut rows = fold(&text[start..end], width);
        rows.resize(rows.len().max(row + 1), String::new());
        let top = (row + 1).saturating_sub(height);
        Layout {
            rows: rows.into_iter().skip(top).take(height).collect(),
            cursor: (row - top, column),
            has_more_above: top > 0,
        }
    }
}
