//! Asks the user whether a call may run.

use std::time::{Duration, Instant};

use cotter_session::Permission;
use crossterm::event::KeyCode;
use tokio::sync::oneshot;

use super::canvas::{Row, fold};
use super::styles::{ACCENT, BOLD, FAINT, PLAIN};
use crate::link::{Decision, Question};

/// A key that comes sooner after the dialog, or after other typing, was meant for the input box.
const GUARD: Duration = Duration::from_millis(300);
const DECISIONS: [Decision; 3] = [Decision::Once, Decision::Always, Decision::Refuse];
/// All but its subject, with the rule above it.
const OWN_ROWS: usize = 7;

pub struct Dialog {
    pub question: Question,
    decide: oneshot::Sender<Decision>,
    selected: usize,
    guarded_from: Instant,
    /// The input box holds text, which a digit or an Enter may be meant for.
    has_draft: bool,
}

pub enum Reaction {
    Moved,
    Decided(Decision),
    NotMeant,
}

impl Dialog {
    pub fn new(question: Question, decide: oneshot::Sender<Decision>) -> Self {
        Self { question, decide, selected: 0, guarded_from: Instant::now(), has_draft: false }
    }

    /// After typing, an Enter alone refuses.
    pub fn note_draft(&mut self, draft: &str) {
        (self.guarded_from, self.has_draft) = (Instant::now(), !draft.is_empty());
        if self.has_draft {
            self.selected = DECISIONS.len() - 1;
        }
    }

    pub fn press(&mut self, code: KeyCode) -> Reaction {
        match code {
            KeyCode::Up => self.selected = self.selected.saturating_sub(1),
            KeyCode::Down => self.selected = (self.selected + 1).min(DECISIONS.len() - 1),
            KeyCode::Enter if self.guarded_from.elapsed() > GUARD => {
                return Reaction::Decided(DECISIONS[self.selected]);
            }
            KeyCode::Char(digit @ '1'..='3')
                if !self.has_draft && self.guarded_from.elapsed() > GUARD =>
            {
                return Reaction::Decided(DECISIONS[digit as usize - '1' as usize]);
            }
            _ => return Reaction::NotMeant,
        }
        Reaction::Moved
    }

    pub fn close(self, decision: Decision) {
        let _ = self.decide.send(decision);
    }

    pub fn rows(&self, width: usize, height: usize) -> Vec<Row> {
        let mut subject = fold(self.question.subject.trim_end(), width.saturating_sub(2));
        let room = height.saturating_sub(OWN_ROWS).max(1);
        let hidden = subject.split_off(room.min(subject.len())).len();
        // Each row has a mark, so that no line of a command can pass for an option.
        let marked = subject.into_iter().enumerate().map(|(index, text)| Row {
            style: PLAIN,
            text: format!("{} {text}", if index == 0 { '$' } else { '·' }),
        });
        let always = match self.question.permission {
            Permission::Commands => "Yes, and don't ask again about commands",
            Permission::OutsideFiles => "Yes, and don't ask again about outside files",
        };
        let option = |(index, label)| match index == self.selected {
            true => Row::clipped(ACCENT, &format!("❯ {}. {label}", index + 1), width),
            false => Row::clipped(PLAIN, &format!("  {}. {label}", index + 1), width),
        };
        let mut rows = vec![Row::clipped(BOLD, self.question.text, width)];
        rows.extend(marked);
        rows.extend(
            (hidden > 0).then(|| {
                Row::clipped(BOLD, &format!("… and {hidden} more rows, shown above"), width)
            }),
        );
        rows.extend(["Yes", always, "No"].into_iter().enumerate().map(option));
        let draft =
            if self.has_draft { " · arrows move; what you type goes to your draft" } else { "" };
        rows.push(Row::clipped(FAINT, &format!("Enter chooses · Esc refuses{draft}"), width));
        rows
    }
}
