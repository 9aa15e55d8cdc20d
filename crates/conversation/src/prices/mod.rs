//! What a request costs: by the user's own prices, or else by the `genai-prices` catalog.

mod catalog;
mod rates;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, PoisonError, RwLock};

use catalog::{Listing, is_release};
use jiff::Timestamp;
use rates::{Amount, Rates};
use serde::Deserialize;

use crate::{Charge, Key, Spend};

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
    own: BTreeMap<String, Rates>,
    #[serde(skip)]
    listings: RwLock<HashMap<String, Option<Arc<Listing>>>>,
}

impl Prices {
    /// Changes whenever the user's prices do.
    pub fn stamp(&self) -> Key {
        Key::of(&[&format!("{:?}", self.own)])
    }

    /// Decodes the catalog, which the first request would otherwise wait for.
    pub fn warm_up() {
        let _ = genai_prices::Calculator::bundled();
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

    /// By the model's very name, or else by that without its release. A name may be spelled as for `--model`.
    fn own(&self, model: &str) -> Option<&Rates> {
        let is_its = |name: &str| {
            model
                .split_at_checked(name.len())
                .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(name) && is_release(rest))
        };
        self.own
            .iter()
            .filter(|(name, _)| {
                is_its(name)
                    || ["anthropic/", "openai/"]
                        .iter()
                        .any(|api| name.strip_prefix(api).is_some_and(is_its))
            })
            .max_by_key(|(name, _)| name.len())
            .map(|(_, price)| price)
    }

    fn cost(&self, model: &str, time: Timestamp, charge: &Charge) -> Option<f64> {
        let own = self.own(model);
        let usual = match own.filter(|own| own.is_given()) {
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
