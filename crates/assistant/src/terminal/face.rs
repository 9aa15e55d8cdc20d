//! All that is on the screen, and what each key does to it.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use cotter_agents::builtin::records::Record;
use cotter_conversation::Outcome;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::canvas::{Canvas, Frame, Row};
use super::commands::Entry;
use super::dialog::{Dialog, Reaction};
use super::editor::Editor;
use super::host::{Host, State};
use super::story::Story;
use super::styles::{ACCENT, FAINT, PLAIN};
use crate::link::{Decision, Link, Update, Voice};

pub const TICK: Duration = Duration::from_millis(100);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// How often a command that keeps printing is reported to be at work.
const HEARTBEAT: Duration = Duration::from_secs(5);
const MOST_BOX_ROWS: usize = 10;
const MOST_QUEUED_ROWS: usize = 3;

pub struct Face {
    pub story: Story,
    pub host: Host,
    /// What has been entered, and waits for the running turn's end.
    pub entries: VecDeque<Entry>,
    pub standing: String,
    /// What is reported while nothing runs.
    pub resting: State,
    pub is_leaving: bool,
    canvas: Canvas,
    editor: Editor,
    dialog: Option<Dialog>,
    work: Option<(&'static str, Instant)>,
    beaten_at: Instant,
    is_about_to_leave: bool,
}

impl Face {
    pub fn open(host: Host, editor: Editor) -> io::Result<Self> {
        Ok(Self {
            story: Story::default(),
            host,
            entries: VecDeque::new(),
            standing: String::new(),
            resting: State::Idle,
            is_leaving: false,
            canvas: Canvas::open()?,
            editor,
            dialog: None,
            work: None,
            beaten_at: Instant::now(),
            is_about_to_leave: false,
        })
    }

    pub fn begin_work(&mut self) {
        (self.work, self.resting) = (Some(("Working", Instant::now())), State::Idle);
    }

    pub fn end_work(&mut self) {
        (self.work, self.dialog) = (None, None);
    }

    pub fn is_spinning(&self) -> bool {
        self.work.is_some() && self.dialog.is_none()
    }

    pub fn update(&mut self, update: Update) {
        match update {
            Update::Delta(voice, text) => {
                if voice == Voice::Answer {
                    self.host.add_to_reply(&text);
                }
                self.story.hear(voice, &text);
            }
            Update::Recorded(record) => {
                self.host.end_reply();
                if let Record::TurnEnd { outcome, .. } = record {
                    self.resting = match outcome {
                        Outcome::Completed => State::Done,
                        Outcome::Interrupted => State::Idle,
                        Outcome::Failed => State::Error,
                    };
                }
                self.story.record(&record);
            }
            Update::Calling => self.story.next_call(),
            Update::Output(output) => {
                self.story.set_output(output);
                if self.beaten_at.elapsed() > HEARTBEAT {
                    self.beaten_at = Instant::now();
                    self.host.repeat();
                }
            }
            Update::Diff(diff) => self.story.diff(&diff, false),
            Update::Ask(question, decide) => {
                question.diff.iter().for_each(|diff| self.story.diff(diff, true));
                self.dialog.insert(Dialog::new(question, decide)).note_draft(self.editor.text());
            }
            Update::Doing(what) => self.work.iter_mut().for_each(|work| work.0 = what),
            Update::Standing(standing) => self.standing = standing,
        }
    }

    /// `link` is that of the running turn.
    pub fn handle(&mut self, event: Event, link: Option<&Link>) -> io::Result<()> {
        match event {
            Event::Key(key) => return self.press(key, link),
            Event::Paste(text) => {
                self.editor.insert(&text);
                self.dialog.iter_mut().for_each(|dialog| dialog.note_draft(self.editor.text()));
            }
            _ => {}
        }
        Ok(())
    }

    fn press(&mut self, key: KeyEvent, link: Option<&Link>) -> io::Result<()> {
        let is_control =
            |letter| key.code == KeyCode::Char(letter) && key.modifiers == KeyModifiers::CONTROL;
        let (is_empty, was_warned) =
            (self.editor.text().is_empty(), std::mem::take(&mut self.is_about_to_leave));
        if let Some(link) = link.filter(|_| {
            key.code == KeyCode::Esc || (is_control('c') && (is_empty || self.dialog.is_some()))
        }) {
            link.stop.cancel();
            self.decide(Decision::Refuse);
        } else if is_control('z') {
            self.canvas.suspend()?;
        } else if let Some(dialog) = &mut self.dialog {
            match dialog.press(key.code) {
                Reaction::Decided(decision) => self.decide(decision),
                Reaction::NotMeant => {
                    if key.code != KeyCode::Enter {
                        self.editor.press(key);
                    }
                    dialog.note_draft(self.editor.text());
                }
                Reaction::Moved => {}
            }
        } else if is_control('c') && !is_empty {
            self.editor.take();
        } else if is_empty && (is_control('c') || (is_control('d') && link.is_none())) {
            (self.is_leaving, self.is_about_to_leave) = (was_warned || is_control('d'), true);
        } else if key.code != KeyCode::Enter || !key.modifiers.is_empty() {
            self.editor.press(key);
        } else if !self.editor.continues() && !self.editor.text().trim().is_empty() {
            match (Entry::of(&self.editor.take()), link) {
                (Entry::Prompt(text), Some(link)) if self.entries.is_empty() => {
                    link.steering.borrow_mut().push_back(text)
                }
                (entry, _) => self.entries.push_back(entry),
            }
        }
        Ok(())
    }

    fn decide(&mut self, decision: Decision) {
        if decision == Decision::Always {
            self.story.remark("That kind is allowed until you leave.");
        }
        self.dialog.take().into_iter().for_each(|dialog| dialog.close(decision));
    }

    fn frame(&self, link: Option<&Link>) -> Frame {
        let (width, height) = Canvas::size();
        let rule = || Row { style: FAINT, text: "─".repeat(width) };
        if let Some(dialog) = &self.dialog {
            return Frame {
                rows: [rule()].into_iter().chain(dialog.rows(width, height)).collect(),
                cursor: None,
            };
        }
        let mut rows = self.story.live_rows(height / 2);
        rows.push(Row::default());
        if let Some((what, since)) = self.work {
            let turn = SPINNER[since.elapsed().div_duration_f32(TICK) as usize % SPINNER.len()];
            rows.push(Row::clipped(
                ACCENT,
                &format!("{turn} {what} · {}s · Esc interrupts", since.elapsed().as_secs()),
                width,
            ));
        }
        let steering = link.map(|link| link.steering.borrow());
        let queued = steering
            .iter()
            .flat_map(|all| all.iter().map(String::as_str))
            .chain(self.entries.iter().map(Entry::text));
        rows.extend(
            queued
                .take(MOST_QUEUED_ROWS)
                .map(|text| Row::clipped(FAINT, &format!("next: {text}"), width)),
        );

        let layout = self
            .editor
            .layout(width.saturating_sub(2).max(1), (height / 3).clamp(1, MOST_BOX_ROWS));
        rows.push(if layout.has_more_above {
            Row::clipped(FAINT, "──────── ↑ more", width)
        } else {
            rule()
        });
        let cursor = Some((rows.len() + layout.cursor.0, layout.cursor.1 + 2));
        let row = |(index, text)| Row {
            style: PLAIN,
            text: format!("{} {text}", if index == 0 { '❯' } else { ' ' }),
        };
        rows.extend(layout.rows.into_iter().enumerate().map(row));
        let footer = if self.is_about_to_leave { "Ctrl-C again leaves" } else { &self.standing };
        rows.extend([rule(), Row::clipped(FAINT, footer, width)]);
        Frame { rows, cursor }
    }

    pub fn paint(&mut self, link: Option<&Link>) -> io::Result<()> {
        let signal = self.host.report(match (&self.dialog, self.work) {
            (Some(Dialog { question, .. }), _) => {
                State::Blocked(format!("{} {}", question.text, question.subject))
            }
            (None, Some(_)) => State::Working,
            (None, None) => self.resting.clone(),
        });
        let frame = self.frame(link);
        self.canvas.paint(&std::mem::take(&mut self.story.finished), frame, &signal)
    }

    /// The terminal may be gone by now.
    pub fn close(mut self) {
        let _ = self.canvas.paint(
            &self.story.finished,
            Frame::default(),
            &self.host.report(State::Gone),
        );
    }
}
