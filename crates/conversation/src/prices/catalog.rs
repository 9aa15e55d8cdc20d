use std::collections::HashMap;
use std::sync::{Arc, RwLock};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};
use jiff::Timestamp;

use super::rates::Rates;
use crate::{Charge, Tokens};

/// Seconds. The catalog's prices change at midnight, or off peak on the half hour.
const PERIOD: i64 = 1800;
/// Tokens.
const BAND: u64 = 200_000;

/// A period and a band.
type Cell = (i64, u64);

#[derive(Debug, Default)]
struct Known {
    /// `None` where a request has to be priced by itself.
    cells: HashMap<Cell, Option<Arc<Rates>>>,
    last: Option<Arc<Rates>>,
}

/// A model in the catalog.
#[derive(Debug)]
pub struct Listing {
    provider: String,
    /// The spelling that the catalog knows it by.
    name: String,
    pub id: String,
    pub window: Option<u64>,
    known: RwLock<Known>,
}

impl Listing {
    pub fn find(model: &str) -> Option<Self> {
        let model = model.to_lowercase();
        let model = model.trim_end_matches("[1m]");
        let bare = model.rsplit('/').next().unwrap_or(model);
        Self::named(bare, bare.contains("anthropic.").then_some("aws"))
    }

    fn named(name: &str, provider: Option<&str>) -> Option<Self> {
        let nothing = Usage::new();
        let look_up = |name: &str| {
            let mut request = PriceRequest::new(name, &nothing);
            request.provider_id = provider;
            Calculator::bundled().calculate(&request).ok()
        };
        let PriceCalculation { provider_id, model_id, .. } = look_up(name)?;
        // Many entries take any name that starts like theirs, which a new model's may.
        let takes_any =
            look_up(&format!("{name}~")).is_some_and(|other| other.model_id == model_id);
        let (dashed, own) = (name.replace('.', "-"), model_id.replace('.', "-"));
        if takes_any && !dashed.strip_prefix(&own).is_none_or(is_release) {
            return None;
        }
        let providers =
            Calculator::bundled().providers().filter(|listed| listed.id() == provider_id);
        let mut models = providers.flat_map(|listed| listed.models());
        let window = models
            .find(|listed| listed.id() == model_id)
            .and_then(|listed| listed.context_window());
        Some(Self {
            provider: provider_id,
            name: name.to_owned(),
            id: model_id,
            window,
            known: RwLock::default(),
        })
    }

    /// The library takes microseconds for a request, and a history has millions. So it is asked
    /// once for each half hour and band of sizes whether the plain rates hold there.
    pub fn cost(&self, time: Timestamp, charge: &Charge) -> Option<f64> {
        let cell = (time.as_second().div_euclid(PERIOD), charge.tokens.read() / BAND);
        let known = self.known.read().ok()?.cells.get(&cell).cloned();
        match known.or_else(|| self.learn(cell, time))? {
            Some(rates) => rates.cost(charge),
            None => self.ask(time, charge),
        }
    }

    fn learn(&self, cell: Cell, time: Timestamp) -> Option<Option<Arc<Rates>>> {
        // The largest request of the band, with some tokens of each kind.
        let input = cell.1.saturating_add(1).saturating_mul(BAND) - 5004;
        let largest = Charge {
            cache_write_1h: 1201,
            ..Tokens { input, output: 709, cache_read: 3001, cache_write: 2002 }.into()
        };
        let cost = self.ask(time, &largest)?;
        let holds = |rates: &Arc<Rates>| {
            rates.cost(&largest).is_some_and(|plain| (plain - cost).abs() < 1e-10)
        };
        let last = self.known.read().ok()?.last.clone();
        let rates =
            last.filter(holds).or_else(|| self.plain_rates(time).map(Arc::new).filter(holds));
        let mut known = self.known.write().ok()?;
        known.last = rates.clone().or(known.last.take());
        known.cells.insert(cell, rates.clone());
        Some(rates)
    }

    /// Those of a small request.
    fn plain_rates(&self, time: Timestamp) -> Option<Rates> {
        let of_kind = |kind| {
            let [input, output, cache_read, cache_write, cache_write_1h] =
                std::array::from_fn(|each| u64::from(each == kind));
            let tokens =
                Tokens { input, output, cache_read, cache_write: cache_write + cache_write_1h };
            Some(self.ask(time, &Charge { cache_write_1h, ..tokens.into() })? * 1e6)
        };
        Some(Rates::flat([of_kind(0)?, of_kind(1)?, of_kind(2)?, of_kind(3)?, of_kind(4)?]))
    }

    fn ask(&self, time: Timestamp, charge: &Charge) -> Option<f64> {
        let Tokens { output, cache_read, cache_write, .. } = charge.tokens;
        let counts = [
            (UsageKey::INPUT_TOKENS, charge.tokens.read()),
            (UsageKey::OUTPUT_TOKENS, output),
            (UsageKey::CACHE_READ_TOKENS, cache_read),
            (UsageKey::CACHE_WRITE_TOKENS, cache_write),
            (UsageKey::CACHE_WRITE_1H_TOKENS, charge.cache_write_1h.min(cache_write)),
        ];
        let used = counts.into_iter().filter(|&(_, count)| count > 0);
        let usage: Usage = used.map(|(kind, count)| (kind, count as f64)).collect();
        let request = PriceRequest::new(&self.name, &usage).with_provider_id(&self.provider);
        Some(Calculator::bundled().calculate(&request.with_timestamp(time)).ok()?.total_price)
    }
}

/// Whether what follows a model's name only says which release of it is meant.
pub fn is_release(suffix: &str) -> bool {
    let is_date = |rest: &str| {
        rest.starts_with("20") && rest.chars().filter(char::is_ascii_digit).count() >= 8
    };
    let is_label =
        |rest: &str| ["latest", "preview", "v1", "00"].iter().any(|label| rest.starts_with(label));
    suffix.is_empty()
        || suffix.strip_prefix(['-', '@']).is_some_and(|rest| is_date(rest) || is_label(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_gives_the_librarys_own_price_for_every_model() {
        let (mut state, mut priced) = (1u64, 0);
        let mut below = |end: u64| {
            state = xxhash_rust::xxh3::xxh3_64(&state.to_le_bytes());
            state % end
        };
        let models = Calculator::bundled().providers().flat_map(|provider| provider.models());
        for listing in models.filter_map(|model| Listing::find(model.id())) {
            let day = 1_750_000_000 + below(50_000_000);
            for _ in 0..40 {
                let time =
                    Timestamp::from_second((day + below(3) * 30_000 + below(2000)).cast_signed())
                        .unwrap();
                let tokens = Tokens {
                    input: below(9000),
                    output: below(9000),
                    cache_read: below(300_000),
                    cache_write: below(9000),
                };
                let charge = Charge { cache_write_1h: below(9000), ..tokens.into() };
                let [quick, exact] =
                    [Listing::cost, Listing::ask].map(|price| price(&listing, time, &charge));
                assert!(
                    (quick.unwrap_or(-1.0) - exact.unwrap_or(-1.0)).abs() < 1e-9,
                    "{} {time} {charge:?}",
                    listing.id
                );
                priced += usize::from(exact.is_some());
            }
        }
        assert!(priced > 4000, "{priced}");
    }
}
