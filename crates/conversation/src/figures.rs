//! Tokens and costs, as a person reads them.

use crate::{Spend, Tokens, Usage};

/// A `+` says that some requests have no price.
pub fn cost(spend: &Spend) -> String {
    match (spend.cost_usd, spend.unpriced_requests) {
        (None, _) if spend.requests == 0 => "not recorded".to_owned(),
        (None, _) => "unpriced".to_owned(),
        (Some(cost), 0) if cost > 0.0 && cost < 0.005 => "<$0.01".to_owned(),
        (Some(cost), 0) => format!("${cost:.2}"),
        (Some(cost), _) => format!("${cost:.2}+"),
    }
}

pub fn rounded(tokens: u64) -> String {
    match [(1e9, "B"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(unit, _)| tokens as f64 >= unit * 0.99995 && tokens >= 10_000)
    {
        Some((unit, sign)) => format!("{:.1}{sign}", tokens as f64 / unit),
        None => tokens.to_string(),
    }
}

pub fn context(usage: &Usage) -> String {
    let shown = usage.context.map(|context| {
        context.percent().map_or_else(|| rounded(context.tokens), |percent| format!("{percent}%"))
    });
    shown.unwrap_or_default()
}

pub fn counts(Tokens { input, output, cache_read, cache_write }: Tokens) -> [u64; 4] {
    [input, output, cache_read, cache_write]
}

/// In one line.
pub fn brief(usage: &Usage) -> String {
    let [input, output, read, written] = counts(usage.spend.tokens).map(rounded);
    let fill = usage.context.map(|_| format!("; context {}", context(usage))).unwrap_or_default();
    format!(
        "{}: {input} in, {output} out, {read} from cache, {written} to cache{fill}",
        cost(&usage.spend)
    )
}
