//! Counts each request once among all the files that repeat it, and adds them up by the minute.
//!
//! It lives in memory and is made from the stored requests, so new prices need no migration.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use cotter_conversation::{Charge, Identity, Prices, Sighting, Spend, Tokens};
use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::source::{Source, SourceKey};

pub struct Ledger {
    pub prices: Arc<Prices>,
    pub models: Vec<Option<String>>,
    /// The output that each request has been counted with. The key is split to pack the entries.
    counted: HashMap<[u32; 2], u32>,
    accounts: HashMap<SourceKey, Account>,
}

#[derive(Default)]
pub struct Account {
    pub total: Spend,
    pub minutes: Vec<Minute>,
}

/// One model's requests within a minute.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Minute {
    pub start: Minutes,
    /// In [`Ledger::models`].
    pub model: u32,
    pub spend: Spend,
}

/// Since 1970.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Minutes(pub i32);

impl Minutes {
    pub fn of(time: Timestamp) -> Self {
        Self(time.as_second().div_euclid(60).clamp(i32::MIN.into(), i32::MAX.into()) as i32)
    }

    pub fn time(self) -> Timestamp {
        Timestamp::from_second(i64::from(self.0) * 60).unwrap_or_default()
    }
}

/// The same for a conversation and all its forks.
#[derive(Clone, Copy)]
pub struct Family(u64);

/// Which conversation each fork was made from.
pub struct Forks<'a>(HashMap<&'a str, &'a str>);

impl<'a> Forks<'a> {
    pub fn among(sources: impl Iterator<Item = &'a Source>) -> Self {
        Self(
            sources
                .filter_map(|source| {
                    Some((&*source.facts.id, source.facts.about.forked_from.as_deref()?))
                })
                .collect(),
        )
    }

    pub fn family(&self, source: &'a Source) -> Family {
        let line = std::iter::successors(Some(&*source.facts.id), |id| {
            self.0.get(id).copied().filter(|from| from != id)
        });
        Family(xxh3_64(line.take(self.0.len() + 1).last().unwrap_or_default().as_bytes()))
    }
}

pub fn price(prices: &Prices, request: &Sighting, charge: &Charge) -> Spend {
    prices.spend(request.model.as_deref(), request.time.unwrap_or_default(), charge)
}

impl Ledger {
    pub fn new(prices: Arc<Prices>, requests: usize) -> Self {
        let counted = HashMap::with_capacity_and_hasher(requests, Default::default());
        Self { prices, models: Vec::new(), counted, accounts: HashMap::default() }
    }

    pub fn account(&self, source: &Source) -> &Account {
        static EMPTY: Account = Account { total: Spend::NOTHING, minutes: Vec::new() };
        self.accounts.get(&source.key).unwrap_or(&EMPTY)
    }

    /// Returns whether the request was new. A copy adds only the output that the first one lacked.
    pub fn count(
        &mut self,
        source: SourceKey,
        family: Family,
        request: &Sighting,
        mut spend: Spend,
    ) -> bool {
        let key = match request.identity {
            Identity::Global(key) => key,
            Identity::Local(key) => key ^ family.0,
        };
        let tokens = request.charge.tokens;
        let output = tokens.output.try_into().unwrap_or(u32::MAX);
        match self.counted.entry([key as u32, (key >> 32) as u32]) {
            Entry::Vacant(unknown) => _ = unknown.insert(output),
            Entry::Occupied(known) if *known.get() >= output => return false,
            Entry::Occupied(mut known) => {
                let before = Charge {
                    tokens: Tokens { output: known.insert(output).into(), ..tokens },
                    ..request.charge
                };
                spend = spend.growth_since(price(&self.prices, request, &before));
            }
        }
        let model =
            self.models.iter().position(|model| *model == request.model).unwrap_or_else(|| {
                self.models.push(request.model.clone());
                self.models.len() - 1
            }) as u32;
        let (account, start) = (
            self.accounts.entry(source).or_default(),
            Minutes::of(request.time.unwrap_or_default()),
        );
        account.total += spend;
        match account.minutes.last_mut().filter(|last| (last.start, last.model) == (start, model)) {
            Some(last) => last.spend += spend,
            None => account.minutes.push(Minute { start, model, spend }),
        }
        spend.requests > 0
    }

    pub fn shrink(&mut self, source: SourceKey) {
        self.accounts.entry(source).and_modify(|account| account.minutes.shrink_to_fit());
    }
}
