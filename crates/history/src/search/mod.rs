//! Full-text search.

mod index;
mod query;
mod words;

use std::path::Path;
use std::sync::Arc;

use cotter_agents::{Agent, Binding};
use cotter_conversation::{Body, Cursor, Key, Kind, Kinds, Place, Selection, Seq, Turn};
use foldhash::HashMap;
pub use index::Index;
use jiff::Timestamp;
pub use query::Query;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::source::SourceKey;
use crate::threads::{Thread, Threads};
use crate::{Caller, Filter, Found, Result};

const SEARCHED: Selection = Selection {
    kinds: Kinds::TOOLS.with(Kind::User).with(Kind::Assistant),
    recent: None,
    limit: None,
    upto: None,
};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Hit {
    /// The agent's own id.
    pub conversation: String,
    /// Set where the hit is in a subagent of that conversation. `seq` and `cursor` are then its.
    pub worker: Option<String>,
    pub agent: String,
    /// Null for this machine.
    pub host: Option<String>,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub seq: Seq,
    /// Reading on from here starts with the hit.
    #[schema(value_type = String)]
    pub cursor: Cursor,
    /// `user`, `assistant`, `tool_call` or `tool_result`.
    #[serde(rename = "type")]
    pub kind: String,
    pub turn: Turn,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
    pub snippet: String,
    /// The start and end of each match in the snippet, in code points.
    pub highlights: Vec<[usize; 2]>,
}

/// What a search needs of a thread, so that the catalog is free meanwhile.
pub struct Document {
    key: SourceKey,
    agent: &'static dyn Agent,
    root: Arc<Path>,
    binding: Binding,
    stamp: u64,
    generation: u64,
    bytes: u64,
    is_chosen: bool,
    conversation: String,
    title: Option<String>,
    cwd: Option<String>,
}

pub fn documents<'a>(threads: &Threads<'a>, filter: &Filter, only: Option<&str>) -> Vec<Document> {
    let is_chosen = filter.chooser();
    let document = |thread: &Thread<'a>| {
        let (source, top) = (thread.source, threads.top_of(thread));
        Some(Document {
            key: source.key,
            agent: source.agent,
            root: source.root.clone(),
            binding: source.binding.clone(),
            stamp: source.facts.stamp?,
            generation: source.facts.generation,
            bytes: source.facts.bytes,
            is_chosen: is_chosen(top) && only.is_none_or(|own| own == thread.top),
            conversation: thread.top.to_owned(),
            title: threads.name(top).or(threads.title(top)).map(Into::into),
            cwd: top.facts.about.cwd.clone(),
        })
    };
    threads.all().filter_map(document).collect()
}

/// Takes the text out of an event.
fn text_of(body: &mut Body) -> String {
    fn values(value: &Value, text: &mut String) {
        match value {
            Value::String(part) => text.extend([part, "\n"]),
            Value::Number(number) => text.extend([&number.to_string(), "\n"]),
            Value::Array(items) => items.iter().for_each(|item| values(item, text)),
            Value::Object(fields) => fields.values().for_each(|field| values(field, text)),
            Value::Null | Value::Bool(_) => {}
        }
    }
    words::without_colours(match body {
        Body::ToolCall { name, input, .. } => {
            let mut text = format!("{name} ");
            values(&std::mem::take(input).value(), &mut text);
            text
        }
        body => body.text_mut().map(std::mem::take).unwrap_or_default(),
    })
}

/// What people said counts for more than what tools printed.
fn weight_of(body: &Body) -> u8 {
    match body.kind() {
        Kind::User => 6,
        Kind::Assistant => 5,
        Kind::ToolCall => 3,
        _ => 2,
    }
}

#[derive(Clone, Copy)]
struct Match<'a> {
    /// Lower is better.
    rank: (f64, i64),
    entry: i64,
    document: &'a Document,
}

fn keep_best(matches: &mut Vec<Match<'_>>, count: usize) {
    matches.sort_by(|a, b| {
        a.rank.0.total_cmp(&b.rank.0).then((a.rank.1, a.entry).cmp(&(b.rank.1, b.entry)))
    });
    matches.truncate(count);
}

impl Index {
    /// Each conversation's best comes before any second of another, so that none crowds the rest out.
    fn best<'a>(
        &self,
        documents: &'a [Document],
        expression: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<(Vec<Match<'a>>, usize)> {
        let chosen: HashMap<_, _> = documents
            .iter()
            .filter(|document| document.is_chosen)
            .map(|document| (document.key.0, document))
            .collect();
        let mut query = self.database.connection.prepare_cached(
            "SELECT entry.id, document, bm25(text) * weight, time FROM text CROSS JOIN entry ON entry.id = text.rowid
            WHERE text MATCH ? AND time >= ? AND time < ?",
        )?;
        let second = |time: Option<Timestamp>, default| time.map_or(default, Timestamp::as_second);
        let mut rows = query.query((
            expression,
            second(filter.since, i64::MIN),
            second(filter.until, i64::MAX),
        ))?;
        let (mut firsts, mut others, mut count) =
            (HashMap::<&str, Match<'a>>::default(), Vec::new(), 0);
        while let Some(row) = rows.next()? {
            let (entry, document, score, time) = <(i64, i64, f64, i64)>::try_from(row)?;
            let Some(&document) = chosen.get(&document) else { continue };
            let found = Match { rank: (score, -time), entry, document };
            let first = firsts.entry(&document.conversation).or_insert(found);
            if first.entry != entry {
                others.push(if found.rank < first.rank {
                    std::mem::replace(first, found)
                } else {
                    found
                });
            }
            if others.len() > 2 * limit + 1000 {
                keep_best(&mut others, limit);
            }
            count += 1;
        }
        let mut best: Vec<_> = firsts.into_values().collect();
        keep_best(&mut best, limit);
        keep_best(&mut others, limit - best.len());
        best.extend(others);
        keep_best(&mut best, limit);
        Ok((best, count))
    }

    pub fn find(
        &self,
        caller: &Caller,
        documents: &[Document],
        query: &Query,
        filter: &Filter,
        limit: usize,
    ) -> Result<Found<Vec<Hit>>> {
        let Some(expression) = query.expression() else {
            return Ok(Found {
                found: Vec::new(),
                notes: vec!["only words and numbers can be searched for".to_owned()],
            });
        };
        let (best, count) = self.best(documents, &expression, filter, limit)?;
        let mut entry = self
            .database
            .connection
            .prepare_cached("SELECT offset, digest, unread FROM entry WHERE id = ?")?;
        let before = |found: &Match<'_>| {
            let (offset, digest, unread) =
                entry.query_row([found.entry], |row| <(i64, i64, u32)>::try_from(row))?;
            Ok(Place {
                offset: offset.cast_unsigned(),
                digest: digest.cast_unsigned(),
                unread: unread + 1,
            })
        };
        let (places, open) =
            (best.iter().map(before).collect::<Result<Vec<_>>>()?, self.transcripts(caller));
        let hit = |(&Match { document, .. }, place): (&Match<'_>, Place)| {
            let id = &document.binding.id;
            let cursor = Cursor {
                subject: Key::of(&[id, ""]),
                conversation: document.binding.key(),
                place,
                seen: None,
            };
            let mut event =
                open(document).read_some(cursor, &SEARCHED, 1).ok()??.events.into_iter().next()?;
            let (snippet, highlights) = query.snippet(&text_of(&mut event.body));
            Some(Hit {
                host: None,
                conversation: document.conversation.clone(),
                worker: (*id != document.conversation).then(|| id.clone()),
                agent: document.agent.name().to_owned(),
                title: document.title.clone(),
                cwd: document.cwd.clone(),
                seq: event.seq,
                cursor,
                kind: <&str>::from(event.body.kind()).to_owned(),
                turn: event.turn,
                time: event.time,
                snippet,
                highlights,
            })
        };
        let notes = (count > limit).then(|| {
            format!("these are the best {limit} of {count} hits; a higher limit gives more")
        });
        let found = self.workers.install(|| best.par_iter().zip(places).filter_map(hit).collect());
        Ok(Found { found, notes: notes.into_iter().collect() })
    }
}
