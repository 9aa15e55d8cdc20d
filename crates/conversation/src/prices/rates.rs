use serde::{Deserialize, Deserializer, de};

use crate::{Charge, Tokens};

/// Dollars for a million tokens. Where a user gives none, the catalog's stand.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rates {
    input: Option<Amount>,
    output: Option<Amount>,
    cache_read: Option<Amount>,
    cache_write: Option<Amount>,
    cache_write_1h: Option<Amount>,
    pub fast_factor: Option<Amount>,
    pub context_window: Option<u64>,
    /// The rates of a request that reads more than its `above` tokens.
    long_context: Option<Box<Rates>>,
    above: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Amount(pub f64);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amount =
            f64::deserialize(deserializer).ok().filter(|amount| (0.0..1e9).contains(amount));
        amount.map(Self).ok_or_else(|| {
            de::Error::custom("a price is a number such as 1.25, with no quotes or sign")
        })
    }
}

impl Rates {
    /// In the order of their fields.
    pub fn flat(rates: [f64; 5]) -> Self {
        let [input, output, cache_read, cache_write, cache_write_1h] =
            rates.map(|rate| Some(Amount(rate)));
        Self { input, output, cache_read, cache_write, cache_write_1h, ..Self::default() }
    }

    pub fn is_given(&self) -> bool {
        [self.input, self.output, self.cache_read, self.cache_write].iter().any(Option::is_some)
    }

    /// `None` if it has tokens of a kind with no rate.
    pub fn cost(&self, charge: &Charge) -> Option<f64> {
        if let Some(long) =
            self.long_context.as_ref().filter(|long| charge.tokens.read() > long.above)
        {
            return long.cost(charge);
        }
        let Tokens { input, output, cache_read, cache_write } = charge.tokens;
        let for_an_hour = charge.cache_write_1h.min(cache_write);
        let hourly = self.cache_write_1h.or(self.input.map(|Amount(rate)| Amount(2.0 * rate)));
        let parts = [
            (input, self.input),
            (output, self.output),
            (cache_read, self.cache_read),
            (cache_write - for_an_hour, self.cache_write),
            (for_an_hour, hourly),
        ];
        let used = parts.into_iter().filter(|&(tokens, _)| tokens > 0);
        used.map(|(tokens, rate)| Some(tokens as f64 * rate?.0 / 1e6)).sum()
    }
}
