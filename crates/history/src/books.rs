//! All that a report is made from, in a form that can be sent to another machine and added to its own.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cotter_conversation::Spend;
use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ledger::{Ledger, Minute, Minutes};
use crate::source::Source;
use crate::threads::{Thread, Threads};
use crate::{Filter, Grouping, Limit};

#[derive(Serialize, Deserialize)]
pub struct Books<'a> {
    pub(crate) models: Cow<'a, [Option<String>]>,
    pub(crate) accounts: Vec<Account<'a>>,
    pub(crate) limits: Vec<Limit>,
    pub(crate) damaged: Vec<String>,
}

/// Of one conversation or subagent. All but its id and minutes are those of the conversation at the top.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Account<'a> {
    id: Cow<'a, str>,
    pub top: Cow<'a, str>,
    pub agent: Cow<'a, str>,
    pub project: Option<Cow<'a, str>>,
    pub title: Option<Cow<'a, str>>,
    pub block_hours: Option<u8>,
    /// The others only tell where blocks start.
    pub is_chosen: bool,
    /// Its last activity, if it has no usage.
    pub unrecorded_at: Option<Timestamp>,
    pub minutes: Cow<'a, [Minute]>,
}

impl<'a> Books<'a> {
    pub(crate) fn of(
        (threads, ledger): &'a (Threads<'a>, &'a Ledger),
        filter: &Filter,
        by: Grouping,
    ) -> Self {
        let is_chosen = filter.chooser();
        let mut books = Self {
            models: ledger.models[..].into(),
            accounts: Vec::new(),
            limits: Vec::new(),
            damaged: Vec::new(),
        };
        let is_counted = |thread: &&'a Thread<'a>| match by {
            Grouping::Block => thread.source.agent.allowance_hours().is_some(),
            _ => is_chosen(threads.top_of(thread)),
        };
        for thread in threads.all().filter(is_counted) {
            let top = threads.top_of(thread);
            let minutes = |source: &&Source| &ledger.account(source).minutes[..];
            let has_no_usage = !thread.is_worker()
                && thread.sources.iter().all(|source| source.facts.requests == 0);
            let account = Account {
                id: thread.source.facts.id.as_str().into(),
                top: thread.top.into(),
                agent: top.agent.name().into(),
                project: top
                    .facts
                    .checkout
                    .as_ref()
                    .map(|checkout| checkout.project.as_str().into()),
                title: threads.name(top).or(threads.title(top)).map(Into::into),
                block_hours: thread.source.agent.allowance_hours(),
                is_chosen: by != Grouping::Block || is_chosen(top),
                unrecorded_at: has_no_usage.then_some(top.facts.updated_at),
                minutes: match &thread.sources[..] {
                    [only] => minutes(only).into(),
                    several => several.iter().flat_map(minutes).copied().collect(),
                },
            };
            if account.is_chosen {
                let is_damaged = |source: &&&Source| {
                    source.facts.uncounted > 0
                        && filter.overlaps(source.started_at(), source.facts.updated_at)
                };
                books.damaged.extend(
                    thread
                        .sources
                        .iter()
                        .filter(is_damaged)
                        .map(|source| source.binding.path.display().to_string()),
                );
                books.note_limits(
                    thread.source.agent.name(),
                    thread.source.facts.about.limits.iter(),
                );
            }
            books.accounts.push(account);
        }
        books
    }

    /// They take the place of that agent's, if they are later.
    fn note_limits<'b>(
        &mut self,
        agent: &str,
        limits: impl Iterator<Item = &'b cotter_conversation::PlanLimit>,
    ) {
        let mut limits = limits.peekable();
        let known =
            self.limits.iter().find(|known| known.agent == agent).map(|known| known.limit.seen_at);
        if limits.peek().map(|limit| limit.seen_at) > known {
            self.limits.retain(|known| known.agent != agent);
            self.limits.extend(
                limits.map(|limit| Limit { agent: agent.to_owned(), limit: limit.clone() }),
            );
        }
    }

    /// A conversation that both have counts once: each of its minutes as the fuller copy has it.
    pub(crate) fn absorb(&mut self, other: &Books<'static>) {
        let models = self.models.to_mut();
        let mut number = |model: &Option<String>| {
            models.extend((!models.contains(model)).then(|| model.clone()));
            models.iter().position(|known| known == model).unwrap_or_default() as u32
        };
        let numbers: Vec<_> = other.models.iter().map(&mut number).collect();
        let key = |account: &Account<'_>| (account.top.to_string(), account.id.to_string());
        let places: HashMap<_, _> = self.accounts.iter().map(key).zip(0..).collect();
        for account in &other.accounts {
            let renumber = |minute: &Minute| {
                Some(Minute { model: *numbers.get(minute.model as usize)?, ..*minute })
            };
            let theirs = Account {
                minutes: account.minutes.iter().filter_map(renumber).collect(),
                ..account.clone()
            };
            match places.get(&key(account)) {
                Some(&place) => Account::absorb(&mut self.accounts[place], &theirs),
                None => self.accounts.push(theirs),
            }
        }
        for limits in other.limits.chunk_by(|a, b| a.agent == b.agent) {
            self.note_limits(&limits[0].agent, limits.iter().map(|limit| &limit.limit));
        }
        self.damaged.extend(other.damaged.iter().cloned());
    }
}

impl Account<'_> {
    fn by_minute(&self) -> BTreeMap<(Minutes, u32), Spend> {
        let mut sums = BTreeMap::<_, Spend>::new();
        self.minutes.iter().for_each(|minute| {
            *sums.entry((minute.start, minute.model)).or_default() += minute.spend
        });
        sums
    }

    fn absorb(&mut self, other: &Self) {
        let mut all = self.by_minute();
        for (key, theirs) in other.by_minute() {
            let own = all.entry(key).or_default();
            *own =
                std::cmp::max_by_key(theirs, *own, |spend| (spend.requests, spend.tokens.total()));
        }
        self.minutes =
            all.into_iter().map(|((start, model), spend)| Minute { start, model, spend }).collect();
        self.is_chosen |= other.is_chosen;
        self.unrecorded_at = self.unrecorded_at.and(other.unrecorded_at);
    }
}
