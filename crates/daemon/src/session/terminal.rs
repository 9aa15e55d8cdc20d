//! What a session's terminal has said and shown.

use std::collections::BTreeMap;

use cotter_conversation::Dated;
use cotter_conversation::status::{AttentionKind, Said, Sight, Source, Word};
use cotter_signs::{Profile, Reading};
use cotter_wire::{Dump, Hello, InputModes, Marks, Notice, Position, Report};
use jiff::{SignedDuration, Timestamp};

use super::timestamp;

/// A key that nothing has been drawn for by now is not going to change the screen.
const ECHO: SignedDuration = SignedDuration::from_millis(500);

#[derive(Clone, Default)]
pub struct Terminal {
    pub sight: Sight,
    /// As they were when `sight` was taken.
    pub marks: Marks,
    pub modes: InputModes,
    pub end: Position,
    pub typed_at: Option<Timestamp>,
    /// The screen may not show the last key yet.
    pub is_behind: bool,
    /// The count of keys when it last was not.
    pub(super) shown_keystrokes: u64,
    pub(super) words: BTreeMap<Source, Word>,
    pub(super) resume: Option<Dated<Vec<String>>>,
    pub(super) last_report: u64,
}

impl Terminal {
    /// A word that is only repeated keeps its time.
    fn set(&mut self, source: Source, said: Option<Said>, at: Timestamp) {
        match said {
            None => _ = self.words.remove(&source),
            Some(said)
                if source > Source::Report
                    && self.words.get(&source).is_some_and(|word| word.said == said) => {}
            Some(said) => _ = self.words.insert(source, Word { source, said, at }),
        }
    }

    pub(super) fn hear(
        &mut self,
        Report { number, at, notice }: Report,
        profile: Option<&Profile>,
    ) {
        self.last_report = number;
        let at = timestamp(at);
        match notice {
            Notice::Status { state, id: None, mut details } => {
                let background = profile.and_then(|profile| profile.background.as_ref());
                let is_background = background
                    .zip(details.get("msg"))
                    .is_some_and(|(sign, text)| sign.is_match(text));
                let said = match state.as_str() {
                    "working" if is_background => Said::Done,
                    "idle" => Said::Idle,
                    "working" => Said::Working,
                    "done" => Said::Done,
                    "error" => Said::Error,
                    "blocked" => {
                        let is_approval =
                            details.get("kind").is_some_and(|kind| kind == "permission");
                        let kind = if is_approval {
                            AttentionKind::Approval
                        } else {
                            AttentionKind::Input
                        };
                        Said::Blocked { kind, reason: details.remove("msg") }
                    }
                    "clear" => return self.set(Source::Report, None, at),
                    _ => return,
                };
                self.set(Source::Report, Some(said), at);
            }
            Notice::Progress { state, .. } => {
                let said = match state {
                    1 | 3 => Said::Working,
                    2 => Said::Error,
                    _ => Said::Idle,
                };
                self.words.insert(Source::Progress, Word { source: Source::Progress, said, at });
            }
            Notice::Bell | Notice::Notification { .. } => {
                self.words
                    .insert(Source::Bell, Word { source: Source::Bell, said: Said::Done, at });
            }
            Notice::Resume { argv } => self.resume = Some(Dated { what: argv, at }),
            Notice::Status { .. } | Notice::Unknown => {}
        }
    }

    /// `screen` is there where an agent is, whose profile can read it.
    pub(super) fn see(&mut self, hello: &Hello, screen: Option<(&Profile, Dump, &str)>) {
        let (title, drawn_at) = hello
            .info
            .as_ref()
            .map(|info| (info.title.as_str(), timestamp(info.active_at)))
            .unwrap_or_default();
        (self.end, self.marks, self.typed_at) =
            (hello.end, hello.marks, hello.typed_at.map(timestamp));
        self.is_behind = self
            .typed_at
            .is_some_and(|at| at > drawn_at && Timestamp::now().duration_since(at) < ECHO);
        if !self.is_behind {
            self.shown_keystrokes = hello.marks.typed;
        }
        self.set(
            Source::Title,
            screen.and_then(|(profile, ..)| profile.read_title(title)),
            drawn_at,
        );

        let read = |(profile, dump, text): (&Profile, Dump, &str)| {
            profile.read_screen(
                text,
                dump.size.cols.into(),
                (dump.cursor.0.into(), dump.cursor.1.into()),
            )
        };
        let Reading { dialog, input, said } = screen.map(read).unwrap_or_default();
        self.modes = screen.map(|(_, dump, _)| dump.modes).unwrap_or_default();
        self.set(Source::Screen, said, drawn_at);
        self.sight = match (dialog, &self.sight) {
            (Some(what), Sight::Dialog(before)) if before.what.text == what.text => {
                Sight::Dialog(Dated { what, at: before.at })
            }
            (Some(what), _) => Sight::Dialog(Dated { what, at: drawn_at }),
            (None, _) => input.map(Sight::Input).unwrap_or_default(),
        };
    }
}
