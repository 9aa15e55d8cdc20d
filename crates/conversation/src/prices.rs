//! What a request costs: by the user's own prices, or else by the `genai-prices` catalog.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, PoisonError, RwLock};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de};

use crate::{Charge, Key, Spend, Tokens};

/// What fast mode multiplies a price by, which the catalog does not say.
const FAST: [(&str, f64); 4] = [
    ("claude-opus-4-6", 6.0),
    ("claude-opus-4-7", 6.0),
    ("claude-opus-4-8", 2.0),
    ("claude-opus-5", 2.0),
];

#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Prices {
    own: BTreeMap<String, OwnPrice>,
    #[serde(skip)]
    listings: RwLock<HashMap<String, Option<Arc<Listing>>>>,
}

/// Dollars for a million tokens. With no `input`, the catalog's rates stand.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OwnPrice {
    input: Option<Amount>,
    output: Option<Amount>,
    cache_read: Option<Amount>,
    cache_write: Option<Amount>,
    cache_write_1h: Option<Amount>,
    fast_factor: Option<Amount>,
    context_window: Option<u64>,
    /// The rates of a request that reads more than its `above` tokens.
    long_context: Option<Box<OwnPrice>>,
    above: u64,
}

#[derive(Clone, Copy, Debug)]
struct Amount(f64);

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amount =
            f64::deserialize(deserializer).ok().filter(|amount| (0.0..1e9).contains(amount));
        amount.map(Self).ok_or_else(|| {
            de::Error::custom("a price is a number such as 1.25, with no quotes or sign")
        })
    }
}

impl OwnPrice {
    fn has_rates(&self) -> bool {
        [self.input, self.output, self.cache_read, self.cache_write].iter().any(Option::is_some)
    }

    /// `None` if it has tokens of a kind with no rate.
    fn cost(&self, charge: &Charge) -> Option<f64> {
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

/// A model in the catalog.
#[derive(Debug)]
struct Listing {
    provider: String,
    /// The spelling that the catalog knows it by.
    name: String,
    id: String,
    window: Option<u64>,
}

impl Listing {
    fn find(model: &str) -> Option<Self> {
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
        Some(Self { provider: provider_id, name: name.to_owned(), id: model_id, window })
    }

    fn cost(&self, time: Timestamp, charge: &Charge) -> Option<f64> {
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
fn is_release(suffix: &str) -> bool {
    let is_date = |rest: &str| {
        rest.starts_with("20") && rest.chars().filter(char::is_ascii_digit).count() >= 8
    };
    let is_label =
        |rest: &str| ["latest", "preview", "v1", "00"].iter().any(|label| rest.starts_with(label));
    suffix.is_empty()
        || suffix.strip_prefix(['-', '@']).is_some_and(|rest| is_date(rest) || is_label(rest))
}

impl Prices {
    /// Changes whenever the user's prices do.
    pub fn stamp(&self) -> Key {
        Key::of(&[&format!("{:?}", self.own)])
    }

    /// Decodes the catalog, which the first request would otherwise wait for.
    pub fn warm_up() {
        let _ = Calculator::bundled();
    }

    fn listing(&self, model: &str) -> Option<Arc<Listing>> {
        let known =
            self.listings.read().unwrap_or_else(PoisonError::into_inner).get(model).cloned();
        known.unwrap_or_else(|| {
            let found = Listing::find(model).map(Arc::new);
            self.listings
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(model.to_owned(), found.clone());
            found
        })
    }

    /// By the model's very name, or else by that without its release.
    fn own(&self, model: &str) -> Option<&OwnPrice> {
        let is_its = |name: &str| {
            model
                .split_at_checked(name.len())
                .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(name) && is_release(rest))
        };
        self.own
            .iter()
            .filter(|(name, _)| is_its(name))
            .max_by_key(|(name, _)| name.len())
            .map(|(_, price)| price)
    }

    fn cost(&self, model: &str, time: Timestamp, charge: &Charge) -> Option<f64> {
        let own = self.own(model);
        let usual = match own.filter(|own| own.has_rates()) {
            Some(own) => own.cost(charge),
            None => self.listing(model)?.cost(time, charge),
        };
        let listed_factor = || {
            let listing = self.listing(model)?;
            FAST.iter().find(|(id, _)| *id == listing.id).map(|&(_, factor)| factor)
        };
        match own.and_then(|own| own.fast_factor) {
            _ if !charge.is_fast => usual,
            Some(Amount(factor)) => Some(usual? * factor),
            None => Some(usual? * listed_factor()?),
        }
    }

    pub fn spend(&self, model: Option<&str>, time: Timestamp, charge: &Charge) -> Spend {
        let listed = model.and_then(|model| self.cost(model, time, charge));
        // An agent that knows no price states 0.
        Spend::of(charge.tokens, listed.or(charge.stated_usd.filter(|&cost| cost > 0.0)))
    }

    pub fn window(&self, model: &str) -> Option<u64> {
        self.own(model).and_then(|own| own.context_window).or_else(|| self.listing(model)?.window)
    }
}
