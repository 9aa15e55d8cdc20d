//! Reads an agent's screen by its [`Profile`]: the input box, a dialog, signs of work. No I/O.
//!
//! Only the live part of a screen counts. A box must hold the cursor and a dialog must end the
//! screen, so that neither is taken from text that merely quotes one.

mod dialog;
mod input;
mod profile;
mod rows;

use cotter_conversation::status::{AttentionKind, Dialog, Said};
pub use profile::{Pattern, Profile};
use rows::Row;

/// How many of the last rows that hold text are searched for a sign of work.
const FOOT: usize = 8;

#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub dialog: Option<Dialog>,
    /// The text in the input box, if that shows and no dialog does.
    pub input: Option<String>,
    pub said: Option<Said>,
}

impl Profile {
    /// `screen` is a holder's dump with its colours, and `cursor` a column and a row.
    pub fn read_screen(&self, screen: &str, width: usize, cursor: (usize, usize)) -> Reading {
        let mut rows: Vec<Row<'_>> = screen.lines().map(Row::new).collect();
        rows.resize_with(rows.len().max(cursor.1 + 1), || Row::new(""));
        let dialog = self.dialogs.iter().find_map(|rule| dialog::find(rule, &rows, width));
        let input = self.input.as_ref().filter(|_| dialog.is_none());
        let input = input.and_then(|rule| input::find(rule, &rows, cursor));
        let foot = || rows.iter().rev().filter(|row| !row.text.is_empty()).take(FOOT);
        let said = match &self.working {
            Some(sign) if foot().any(|row| sign.is_match(&row.text)) => Some(Said::Working),
            Some(_) if input.is_some() => Some(Said::Idle),
            _ => None,
        };
        Reading { dialog, input, said }
    }

    pub fn read_title(&self, title: &str) -> Option<Said> {
        let signs = [
            (&self.title.blocked, Said::Blocked { kind: AttentionKind::Input, reason: None }),
            (&self.title.working, Said::Working),
            (&self.title.ready, Said::Idle),
        ];
        let is_shown =
            |sign: &Option<Pattern>| sign.as_ref().is_some_and(|sign| sign.is_match(title));
        signs.into_iter().find(|(sign, _)| is_shown(sign)).map(|(_, said)| said)
    }
}
