//! Numbers events, and counts turns and tokens, the same way for every agent.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    About, Body, Charge, Context, Json, Kind, Kinds, Outcome, Prices, Request, Seq, Spend, Tokens,
    Turn, Usage, WorkerState,
};

/// Put before a prompt that would otherwise be a command, and no part of it. It looks like a
/// space, but agents neither trim it nor strip it as invisible.
pub const SHIELD: char = '\u{2800}';

/// How many responses back a repeated count is still recognised.
const RECENT_RESPONSES: usize = 8;
const RUNNING_WORKERS: usize = 64;
const MOST_DELEGATED: usize = 1000;
/// Code points.
const HEADLINE: usize = 120;

/// In whole words, since half a secret would no longer be known for one.
fn headline(text: &str) -> &str {
    let line = text.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(HEADLINE) {
        None => line,
        Some((end, next)) => {
            let whole = line[..end]
                .trim_end_matches(|c: char| next.is_ascii_graphic() && c.is_ascii_graphic());
            Some(whole.trim_end()).filter(|whole| !whole.is_empty()).unwrap_or(&line[..end])
        }
    }
}

/// All that the records so far add up to. It stays small, and is saved with a parser's state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub title: Option<String>,
    pub usage: Usage,
    pub about: About,
    pub progress: Progress,
    /// Records that were broken, or of a kind that is not known.
    pub unread: u64,
    /// Its first line, which stands in for a title that never comes.
    pub first_prompt: Option<Dated<String>>,
    /// Each subagent so far. What they spend is in their own transcripts.
    pub delegated: Vec<Worker>,
    seq: Seq,
    responses: VecDeque<Response>,
    window: Option<u64>,
}

/// Where the conversation stands, as far as its transcript tells.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub turn: Turn,
    /// `None` while the turn is open, and before the first.
    pub outcome: Option<Outcome>,
    /// When the turn started or, once it has ended, when it did that.
    pub since: Option<Timestamp>,
    /// The time of the last record.
    pub time: Option<Timestamp>,
    /// Tool calls of this turn that have no result yet.
    pub open_calls: u32,
    /// Subagents that have started and not ended.
    pub workers: Vec<Worker>,
    /// Asked with no dialog. The next prompt is its answer.
    pub question: Option<Dated<String>>,
}

impl Progress {
    pub fn is_in_turn(&self) -> bool {
        self.turn.0 > 0 && self.outcome.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worker {
    pub call_id: String,
    pub id: String,
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dated<T> {
    pub what: T,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Response {
    id: String,
    seq: Seq,
    charge: Charge,
}

/// One record's word on a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub identity: Identity,
    pub time: Option<Timestamp>,
    pub model: Option<String>,
    pub charge: Charge,
}

/// How the copies of a request are known. These are stored, so they must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Identity {
    Global(u64),
    /// Only among a conversation and its forks. In one file, each is another request.
    Local(u64),
}

impl Identity {
    fn local(
        Tokens { input, output, cache_read, cache_write }: Tokens,
        time: Option<Timestamp>,
    ) -> Self {
        let millis = time.unwrap_or_default().as_millisecond().cast_unsigned();
        Self::Local(xxh3_64(
            [input, output, cache_read, cache_write, millis].map(u64::to_le_bytes).as_flattened(),
        ))
    }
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
    /// Without them, no request is priced.
    pub prices: Option<Arc<Prices>>,
    /// Filled if it is there.
    pub sightings: Option<Vec<Sighting>>,
}

impl Recorder {
    pub fn new(tally: Tally) -> Self {
        Self {
            tally,
            wanted: Kinds::NONE,
            is_inherited: false,
            emitted: Vec::new(),
            prices: None,
            sightings: None,
        }
    }

    pub fn set_time(&mut self, time: &str) {
        self.set_timestamp(time.parse().ok());
    }

    pub fn set_timestamp(&mut self, time: Option<Timestamp>) {
        self.tally.progress.time = time.or(self.tally.progress.time);
        self.tally.about.started_at =
            self.tally.about.started_at.or(time.filter(|_| !self.is_inherited));
    }

    fn dated(&self, text: &str) -> Dated<String> {
        Dated { what: headline(text).to_owned(), at: self.tally.progress.time.unwrap_or_default() }
    }

    pub fn emit(&mut self, kind: Kind, body: impl FnOnce() -> Body) -> Seq {
        let open = &mut self.tally.progress.open_calls;
        *open = (*open + u32::from(kind == Kind::ToolCall))
            .saturating_sub(u32::from(kind == Kind::ToolResult));
        self.tally.about.messages += u32::from(matches!(kind, Kind::User | Kind::Assistant));
        self.tally.usage.context.take_if(|_| kind == Kind::Compaction);
        self.tally.seq.0 += 1;
        self.push(self.tally.seq, kind, false, body);
        self.tally.seq
    }

    pub fn amend(&mut self, seq: Seq, kind: Kind, body: impl FnOnce() -> Body) {
        self.push(seq, kind, true, body);
    }

    fn push(&mut self, seq: Seq, kind: Kind, is_amendment: bool, body: impl FnOnce() -> Body) {
        let Progress { turn, time, .. } = self.tally.progress;
        let is_wanted = self.wanted.contains(kind) && !(self.is_inherited && kind == Kind::Usage);
        let body = is_wanted.then(body);
        debug_assert!(body.as_ref().is_none_or(|body| body.kind() == kind));
        self.emitted.push(Emission { seq, turn, time, kind, is_amendment, body });
    }

    pub fn user(&mut self, text: impl FnOnce() -> String) {
        let text = || {
            let text = text();
            text.strip_prefix(SHIELD).map(str::to_owned).unwrap_or(text)
        };
        self.tally.progress.question = None;
        if self.tally.first_prompt.is_some() {
            self.emit(Kind::User, || Body::User { text: text() });
        } else {
            let text = text();
            self.tally.first_prompt = Some(self.dated(&text));
            self.emit(Kind::User, || Body::User { text });
        }
    }

    pub fn question(&mut self, text: &str) {
        self.tally.progress.question = Some(self.dated(text));
    }

    pub fn tool_call(&mut self, id: &str, name: &str, input: impl FnOnce() -> Json) {
        self.emit(Kind::ToolCall, || Body::ToolCall {
            call_id: id.into(),
            name: name.into(),
            input: input(),
            parent_call_id: None,
        });
    }

    pub fn tool_result(&mut self, id: &str, is_error: bool, text: impl FnOnce() -> String) {
        self.emit(Kind::ToolResult, || Body::ToolResult {
            call_id: id.into(),
            text: text(),
            is_error,
            parent_call_id: None,
        });
    }

    pub fn compaction(&mut self, text: impl FnOnce() -> String) -> Seq {
        self.emit(Kind::Compaction, || Body::Compaction { text: text() })
    }

    pub fn delegation(&mut self, call: &str, worker: &str, state: WorkerState, text: &str) {
        let Tally { progress: Progress { workers, time, .. }, delegated, .. } = &mut self.tally;
        let named = || Worker { call_id: call.into(), id: worker.into(), since: *time };
        if !self.is_inherited
            && delegated.len() < MOST_DELEGATED
            && !delegated.iter().any(|known| known.id == worker)
        {
            delegated.push(named());
        }
        workers.retain(|running| running.id != worker);
        if state == WorkerState::Started {
            workers.push(named());
            workers.drain(..workers.len().saturating_sub(RUNNING_WORKERS));
        }
        self.emit(Kind::Delegation, || Body::Delegation {
            call_id: call.into(),
            worker: worker.into(),
            state,
            text: text.into(),
        });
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
        self.tally.progress.is_in_turn()
    }

    /// A turn that is still open when the next starts was interrupted.
    pub fn start_turn(&mut self) {
        self.end_turn(Outcome::Interrupted);
        let progress = &mut self.tally.progress;
        progress.turn.0 += 1;
        (progress.outcome, progress.since, progress.open_calls) = (None, progress.time, 0);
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
            let progress = &mut self.tally.progress;
            (progress.outcome, progress.since) = (Some(outcome), progress.time);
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

    /// Of a request that is no part of this conversation's events, but is paid for with it.
    pub fn sight(
        &mut self,
        Request { id, total, model, charge }: Request<'_>,
        time: Option<Timestamp>,
    ) {
        let Some(sightings) = &mut self.sightings else { return };
        let time = time.or(self.tally.progress.time);
        let identity = match (id, total) {
            (Some(id), _) => Identity::Global(xxh3_64(id.as_bytes())),
            (None, Some(total)) => Identity::local(total, None),
            (None, None) => Identity::local(charge.tokens, time),
        };
        sightings.push(Sighting { identity, time, model: model.map(Into::into), charge });
    }

    /// Counts a response once. Where it is repeated with larger counts, its event is amended.
    pub fn usage(&mut self, request: Request<'_>) {
        self.sight(request, None);
        let Request { id, model, charge, .. } = request;
        let known =
            self.tally.responses.iter().position(|response| Some(response.id.as_str()) == id);
        let before = known.map(|index| self.tally.responses[index].clone());
        let charge = before.as_ref().map_or(charge, |before| before.charge.max(charge));
        if before.as_ref().is_some_and(|before| before.charge == charge) {
            return;
        }
        let body = || Body::Usage {
            model: model.map(Into::into),
            response_id: id.map(Into::into),
            tokens: charge.tokens,
        };
        let mut spend = self.price(model, &charge);
        if let Some((index, before)) = known.zip(before) {
            self.tally.responses[index].charge = charge;
            self.amend(before.seq, Kind::Usage, body);
            spend = spend.growth_since(self.price(model, &before.charge));
        } else {
            let seq = self.emit(Kind::Usage, body);
            let responses = &mut self.tally.responses;
            responses.extend(id.map(|id| Response { id: id.to_owned(), seq, charge }));
            responses.drain(..responses.len().saturating_sub(RECENT_RESPONSES));
        }
        if !self.is_inherited {
            self.tally.usage.spend += spend;
        }
        if model.is_some() && self.tally.about.model.as_deref() != model {
            self.tally.about.model = model.map(Into::into);
        }
        let (tokens, listed) = (charge.tokens.total(), || self.prices.as_ref()?.window(model?));
        // More than that fitted, so this account has a larger one.
        let window = self.tally.window.or_else(listed).filter(|&window| window >= tokens);
        self.tally.usage.context = Some(Context { tokens, window });
    }

    fn price(&self, model: Option<&str>, charge: &Charge) -> Spend {
        let time = self.tally.progress.time.unwrap_or_default();
        self.prices
            .as_ref()
            .map_or(Spend::of(charge.tokens, None), |prices| prices.spend(model, time, charge))
    }

    /// The agent's own word for how much fits.
    pub fn set_window(&mut self, window: u64) {
        self.tally.window = Some(window);
        self.tally.usage.context.iter_mut().for_each(|context| context.window = Some(window));
    }
}
