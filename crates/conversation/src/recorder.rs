//! Numbers events, and counts turns and tokens, the same way for every agent.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Body, Kind, Kinds, Outcome, Seq, Tokens, Turn};

/// How many responses back a repeated count is still recognised.
const RECENT_RESPONSES: usize = 8;

/// All that the records so far add up to. It stays small, and is saved with a parser's state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub title: Option<String>,
    pub usage: Tokens,
    pub progress: Progress,
    /// Records that were broken, or of a kind that is not known.
    pub unread: u64,
    seq: Seq,
    turn: Turn,
    time: Option<Timestamp>,
    responses: VecDeque<Response>,
}

/// Where the last turn stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    #[default]
    NoTurnYet,
    Open {
        since: Option<Timestamp>,
    },
    Ended(Outcome),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Response {
    id: String,
    seq: Seq,
    tokens: Tokens,
}

/// An event of the record in hand.
pub struct Emission {
    pub seq: Seq,
    pub turn: Turn,
    pub time: Option<Timestamp>,
    pub kind: Kind,
    pub is_amendment: bool,
    /// Absent if it is not wanted.
    pub body: Option<Body>,
}

pub struct Recorder {
    pub tally: Tally,
    /// Other kinds are numbered, but never built.
    pub wanted: Kinds,
    /// The records are another conversation's, which this one continues, and which paid for them.
    pub is_inherited: bool,
    pub emitted: Vec<Emission>,
}

impl Recorder {
    pub fn new(tally: Tally) -> Self {
        Self { tally, wanted: Kinds::NONE, is_inherited: false, emitted: Vec::new() }
    }

    pub fn set_time(&mut self, time: &str) {
        self.tally.time = time.parse().ok().or(self.tally.time);
    }

    pub fn emit(&mut self, kind: Kind, body: impl FnOnce() -> Body) -> Seq {
        self.tally.seq.0 += 1;
        self.push(self.tally.seq, kind, false, body);
        self.tally.seq
    }

    pub fn amend(&mut self, seq: Seq, kind: Kind, body: impl FnOnce() -> Body) {
        self.push(seq, kind, true, body);
    }

    fn push(&mut self, seq: Seq, kind: Kind, is_amendment: bool, body: impl FnOnce() -> Body) {
        let Tally { turn, time, .. } = self.tally;
        let is_wanted = self.wanted.contains(kind) && !(self.is_inherited && kind == Kind::Usage);
        let body = is_wanted.then(body);
        debug_assert!(body.as_ref().is_none_or(|body| body.kind() == kind));
        self.emitted.push(Emission { seq, turn, time, kind, is_amendment, body });
    }

    pub fn user(&mut self, text: impl FnOnce() -> String) {
        self.emit(Kind::User, || Body::User { text: text() });
    }

    pub fn assistant(&mut self, text: impl FnOnce() -> String) {
        self.emit(Kind::Assistant, || Body::Assistant { text: text() });
    }

    pub fn reasoning(&mut self, text: impl FnOnce() -> String) {
        self.emit(Kind::Reasoning, || Body::Reasoning { text: text() });
    }

    pub fn notice(&mut self, text: impl FnOnce() -> String) {
        self.emit(Kind::Notice, || Body::Notice { text: text() });
    }

    pub fn error(&mut self, text: impl FnOnce() -> String) {
        self.emit(Kind::Error, || Body::Error { text: text() });
    }

    pub fn is_in_turn(&self) -> bool {
        matches!(self.tally.progress, Progress::Open { .. })
    }

    /// A turn that is still open when the next starts was interrupted.
    pub fn start_turn(&mut self) {
        self.end_turn(Outcome::Interrupted);
        self.tally.turn.0 += 1;
        self.tally.progress = Progress::Open { since: self.tally.time };
        self.emit(Kind::TurnStart, || Body::TurnStart);
    }

    pub fn ensure_turn(&mut self) {
        if !self.is_in_turn() {
            self.start_turn();
        }
    }

    /// Does nothing outside a turn.
    pub fn end_turn(&mut self, outcome: Outcome) {
        if self.is_in_turn() {
            self.tally.progress = Progress::Ended(outcome);
            self.emit(Kind::TurnEnd, || Body::TurnEnd { outcome });
        }
    }

    pub fn title(&mut self, title: &str) {
        if !title.is_empty() && self.tally.title.as_deref() != Some(title) {
            self.tally.title = Some(title.to_owned());
            self.emit(Kind::Title, || Body::Title { text: title.to_owned() });
        }
    }

    pub fn has_response(&self, id: &str) -> bool {
        self.tally.responses.iter().any(|response| response.id == id)
    }

    /// Counts a response once. Where it is repeated with larger counts, its event is amended.
    pub fn usage(&mut self, response_id: Option<&str>, model: Option<&str>, tokens: Tokens) {
        let body = |tokens| Body::Usage {
            model: model.map(Into::into),
            response_id: response_id.map(Into::into),
            tokens,
        };
        let growth = match self
            .tally
            .responses
            .iter_mut()
            .find(|response| Some(response.id.as_str()) == response_id)
        {
            Some(response) => {
                let growth = tokens.zip(response.tokens, u64::saturating_sub);
                response.tokens = tokens.zip(response.tokens, u64::max);
                let (seq, largest) = (response.seq, response.tokens);
                if growth != Tokens::default() {
                    self.amend(seq, Kind::Usage, || body(largest));
                }
                growth
            }
            None => {
                let seq = self.emit(Kind::Usage, || body(tokens));
                self.tally.responses.extend(response_id.map(|id| Response {
                    id: id.to_owned(),
                    seq,
                    tokens,
                }));
                if self.tally.responses.len() > RECENT_RESPONSES {
                    self.tally.responses.pop_front();
                }
                tokens
            }
        };
        if !self.is_inherited {
            self.tally.usage = self.tally.usage.zip(growth, u64::saturating_add);
        }
    }
}
