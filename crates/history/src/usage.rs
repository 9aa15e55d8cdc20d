//! Usage, added up in rows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cotter_conversation::{PlanLimit, Spend};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};
use utoipa::ToSchema;

use crate::Filter;
use crate::books::Books;
use crate::ledger::{Minute, Minutes};

const UNKNOWN: &str = "unknown";

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    ToSchema,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Grouping {
    #[default]
    Day,
    /// From Monday.
    Week,
    Month,
    Model,
    Project,
    Agent,
    Conversation,
    /// The five hours in which a subscription's allowance is counted.
    Block,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    /// Times in their order; anything else dearest first.
    pub rows: Vec<Row>,
    pub total: Spend,
    /// Where there are any, each cost that includes one is incomplete.
    pub unpriced_models: Vec<String>,
    /// How many conversations have no usage recorded.
    pub unrecorded: usize,
    /// Transcripts with a broken record whose tokens are not counted.
    pub damaged: Vec<String>,
    /// As each agent last recorded them.
    pub limits: Vec<Limit>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Row {
    /// A date, a model, a folder, an agent, a conversation's id, or the start of a block.
    pub key: String,
    /// Of a conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Of a block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ends_at: Option<Timestamp>,
    #[serde(flatten)]
    pub spend: Spend,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Limit {
    pub agent: String,
    #[serde(flatten)]
    pub limit: PlanLimit,
}

/// The stretches of time that have rows, by their starts.
#[derive(Default)]
struct Periods(BTreeMap<Minutes, (Minutes, Row)>);

impl Periods {
    fn row(
        &mut self,
        minute: Minutes,
        around: impl FnOnce() -> Option<(Range<Minutes>, Row)>,
    ) -> Option<&mut Row> {
        if self.0.range(..=minute).next_back().is_none_or(|(_, (end, _))| *end <= minute) {
            let (Range { start, end }, row) = around()?;
            self.0.entry(start).or_insert((end, row));
        }
        self.0.range_mut(..=minute).next_back().map(|(_, (_, row))| row)
    }
}

fn calendar_period(
    minute: Minutes,
    by: Grouping,
    zone: &TimeZone,
) -> Option<(Range<Minutes>, Row)> {
    let day = zone.to_datetime(minute.time()).date();
    let (first, length, format) = match by {
        Grouping::Week => {
            (day.checked_sub(day.weekday().to_monday_zero_offset().days()).ok()?, 1.week(), "%F")
        }
        Grouping::Month => (day.first_of_month(), 1.month(), "%Y-%m"),
        _ => (day, 1.day(), "%F"),
    };
    let start = |day: Date| Some(Minutes::of(day.to_zoned(zone.clone()).ok()?.timestamp()));
    let row = Row { key: first.strftime(format).to_string(), ..Row::default() };
    Some((start(first)?..start(first.checked_add(length).ok()?)?, row))
}

/// A block starts on the hour before the first request that is in no earlier one.
fn blocks<'a>(minutes: impl Iterator<Item = (&'a Minute, i32)>, zone: &TimeZone) -> Periods {
    let (mut all, mut blocks) = (
        minutes.map(|(minute, hours)| (minute.start, hours)).collect::<Vec<_>>(),
        Periods::default(),
    );
    all.sort_unstable();
    for (minute, hours) in all {
        blocks.row(minute, || {
            let start = Minutes(minute.0 - minute.0.rem_euclid(60));
            let end = Minutes(start.0.saturating_add(hours * 60));
            let key = start.time().display_with_offset(zone.to_offset(start.time())).to_string();
            Some((start..end, Row { key, ends_at: Some(end.time()), ..Row::default() }))
        });
    }
    blocks
}

pub fn report(books: Books<'_>, filter: &Filter, by: Grouping, zone: &TimeZone) -> Report {
    let [since, until] = [filter.since, filter.until].map(|time| time.map(Minutes::of));
    let is_in_range = |minute: &&Minute| {
        since <= Some(minute.start) && until.is_none_or(|until| minute.start < until)
    };
    let (mut periods, mut named) = (Periods::default(), BTreeMap::<&str, Row>::new());
    if by == Grouping::Block {
        // Where one starts depends on all that came before, whatever is asked for.
        let all = books.accounts.iter().filter_map(|account| {
            Some(account.minutes.iter().zip(std::iter::repeat(account.block_hours?.into())))
        });
        periods = blocks(all.flatten(), zone);
    }
    let model = |minute: &Minute| books.models[minute.model as usize].as_deref().unwrap_or(UNKNOWN);
    let (mut total, mut unpriced, mut unrecorded) = (Spend::default(), BTreeSet::new(), 0);
    for account in books.accounts.iter().filter(|account| account.is_chosen) {
        let own_key = match by {
            Grouping::Project => Some(account.project.as_deref().unwrap_or(UNKNOWN)),
            Grouping::Agent => Some(&*account.agent),
            Grouping::Conversation => Some(&*account.top),
            _ => None,
        };
        let title = account.title.as_deref().filter(|_| by == Grouping::Conversation);
        let mut add = |start: Minutes, model: Option<_>, spend: Spend| {
            let row = match own_key.or(model.filter(|_| by == Grouping::Model)) {
                Some(key) => Some(named.entry(key).or_insert_with(|| Row {
                    key: key.to_owned(),
                    title: title.map(Into::into),
                    ..Row::default()
                })),
                None if by == Grouping::Model => None,
                None => periods.row(start, || {
                    calendar_period(start, by, zone).filter(|_| by != Grouping::Block)
                }),
            };
            row.into_iter().for_each(|row| row.spend += spend);
        };
        for minute in account.minutes.iter().filter(is_in_range) {
            add(minute.start, Some(model(minute)), minute.spend);
            total += minute.spend;
            unpriced.extend((minute.spend.unpriced_requests > 0).then(|| model(minute)));
        }
        if let Some(last) = account.unrecorded_at.filter(|&last| filter.overlaps(last, last)) {
            add(Minutes::of(last), None, Spend::default());
            unrecorded += 1;
        }
    }
    let mut limits = books.limits;
    limits.sort_by(|a, b| a.agent.cmp(&b.agent));

    let mut named: Vec<_> = named.into_values().collect();
    let weight = |row: &Row| (row.spend.cost_usd, row.spend.tokens.total());
    named.sort_by(|a, b| weight(b).partial_cmp(&weight(a)).unwrap_or(std::cmp::Ordering::Equal));
    let periods = periods
        .0
        .into_values()
        .map(|(_, row)| row)
        .filter(|row| by != Grouping::Block || row.spend.requests > 0);
    Report {
        rows: periods.chain(named).collect(),
        total: Spend {
            cost_usd: total.cost_usd.or((total.requests == 0 && unrecorded == 0).then_some(0.0)),
            ..total
        },
        unpriced_models: unpriced.into_iter().map(Into::into).collect(),
        unrecorded,
        damaged: books.damaged,
        limits,
    }
}
