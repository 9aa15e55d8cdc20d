use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Tokens {
    /// Leaves out what was read from or written to the cache.
    pub input: u64,
    /// Includes reasoning.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    /// All that the model read.
    pub fn read(self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    pub fn total(self) -> u64 {
        self.read().saturating_add(self.output)
    }

    /// Combines two sets of counts, kind by kind.
    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            output: combine(self.output, other.output),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
        }
    }
}

/// All that the price of one request depends on, besides its model and its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub tokens: Tokens,
    /// The part of `cache_write` that is kept for an hour.
    pub cache_write_1h: u64,
    pub is_fast: bool,
    /// What the agent took it to cost, which counts where no price is known.
    pub stated_usd: Option<f64>,
}

impl Charge {
    /// Of two records of one response, the later may know more, and never knows less.
    pub fn max(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.zip(other.tokens, u64::max),
            cache_write_1h: self.cache_write_1h.max(other.cache_write_1h),
            is_fast: self.is_fast || other.is_fast,
            stated_usd: other.stated_usd.or(self.stated_usd),
        }
    }
}

impl From<Tokens> for Charge {
    fn from(tokens: Tokens) -> Self {
        Self { tokens, ..Self::default() }
    }
}

/// One request to a model, as a parser found it.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// The same in each copy of it, in any file.
    pub id: Option<&'a str>,
    /// With no id: a running total, which is the same where a fork replays it.
    pub total: Option<Tokens>,
    pub model: Option<&'a str>,
    pub charge: Charge,
}

/// What requests add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Spend {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// At list prices, of the requests that have one. Null if none has.
    #[serde(serialize_with = "rounded")]
    pub cost_usd: Option<f64>,
    /// 0 where no usage is recorded.
    pub requests: u64,
    /// Those that `cost_usd` leaves out.
    pub unpriced_requests: u64,
}

/// The last digits of a sum depend on its order.
fn rounded<S: Serializer>(cost: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    cost.map(|cost| (cost * 1e9).round() / 1e9).serialize(serializer)
}

impl Spend {
    pub const NOTHING: Self = Self {
        tokens: Tokens { input: 0, output: 0, cache_read: 0, cache_write: 0 },
        cost_usd: None,
        requests: 0,
        unpriced_requests: 0,
    };

    pub fn of(tokens: Tokens, cost_usd: Option<f64>) -> Self {
        let cost_usd = cost_usd.or((tokens == Tokens::default()).then_some(0.0));
        Self { tokens, cost_usd, requests: 1, unpriced_requests: cost_usd.is_none().into() }
    }

    /// What a later record of the same request adds.
    pub fn growth_since(self, before: Self) -> Self {
        Self {
            tokens: self.tokens.zip(before.tokens, u64::saturating_sub),
            cost_usd: self.cost_usd.map(|cost| cost - before.cost_usd.unwrap_or(0.0)),
            requests: 0,
            unpriced_requests: self.unpriced_requests.saturating_sub(before.unpriced_requests),
        }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.tokens = self.tokens.zip(other.tokens, u64::saturating_add);
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b);
        self.requests += other.requests;
        self.unpriced_requests += other.unpriced_requests;
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

/// Of one conversation, without its subagents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    #[serde(flatten)]
    pub spend: Spend,
    /// Null before the first request, and after a compaction.
    pub context: Option<Context>,
}

/// How full the model's context was after the last request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Context {
    pub tokens: u64,
    /// Null where the model's is not known.
    pub window: Option<u64>,
}

impl Context {
    pub fn percent(self) -> Option<u64> {
        self.tokens.saturating_mul(100).checked_div(self.window?)
    }
}
