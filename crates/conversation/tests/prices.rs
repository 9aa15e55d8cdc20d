#![allow(clippy::unwrap_used)]

use cotter_conversation::{Charge, Prices, Tokens};

fn charge(input: u64, output: u64, cache_read: u64, cache_write: u64) -> Charge {
    Tokens { input, output, cache_read, cache_write }.into()
}

/// In millionths of a dollar.
fn cost(own: &str, model: &str, charge: Charge) -> Option<u64> {
    let prices: Prices = toml::from_str(own).unwrap();
    let spend = prices.spend(Some(model), "2026-04-01T00:00:00Z".parse().unwrap(), &charge);
    assert_eq!(spend.unpriced_requests, u64::from(spend.cost_usd.is_none()));
    spend.cost_usd.map(|cost| (cost * 1e6).round() as u64)
}

#[test]
fn each_kind_of_token_has_its_rate() {
    let request = Charge { cache_write_1h: 400, ..charge(10, 100, 1000, 600) };
    let expected = 10 * 3 + 100 * 15 + 300 + 750 + 400 * 6;
    for model in [
        "claude-sonnet-4-5",
        "Claude-Sonnet-4-5-20250929",
        "anthropic/claude-sonnet-4.5",
        "claude-sonnet-4-5[1m]",
    ] {
        assert_eq!(cost("", model, request), Some(expected), "{model}");
    }
    assert!(cost("", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", request) >= Some(expected));
}

#[test]
fn a_whole_request_moves_to_the_long_context_tier_at_its_models_threshold() {
    assert_eq!(cost("", "claude-sonnet-4-5", charge(0, 100, 200_000, 0)), Some(1500 + 60_000));
    assert_eq!(
        cost("", "claude-sonnet-4-5", charge(10, 100, 200_000, 0)),
        Some(60 + 2250 + 120_000)
    );
    assert_eq!(cost("", "gpt-5.4", charge(272_000, 0, 0, 0)), Some(680_000));
    assert_eq!(cost("", "gpt-5.4", charge(272_001, 0, 0, 0)), Some(1_360_005));
}

#[test]
fn what_has_no_price_is_never_free_nor_priced_as_something_like_it() {
    let usual = charge(100, 0, 0, 0);
    for model in ["mine", "claude-opus-4-55", "claude-sonnet-4-5-turbo", "gpt-5.4-ultra"] {
        assert_eq!(cost("", model, usual), None, "{model}");
    }
    let fast = Charge { is_fast: true, ..usual };
    assert_eq!(
        ["claude-opus-4-6", "claude-sonnet-4-5"].map(|model| cost("", model, fast)),
        [Some(3000), None]
    );
    let stated = |usd| cost("", "mine", Charge { stated_usd: Some(usd), ..usual });
    assert_eq!([stated(0.0), stated(0.5)], [None, Some(500_000)]);
}

#[test]
fn the_users_prices_come_first() {
    let own = "
        mine = { input = 1, output = 2.5, long_context = { above = 1000, input = 3 } }
        claude-sonnet-4-5.fast_factor = 3
        'gpt-5.4'.input = 0";
    assert_eq!(cost(own, "MINE-20270101", charge(1000, 10, 0, 0)), Some(1025));
    assert_eq!(cost(own, "mine", charge(1001, 0, 0, 0)), Some(3003));
    assert_eq!(cost(own, "mine", charge(1, 0, 1, 0)), None);
    assert_eq!(cost(own, "mine-2", charge(1, 0, 0, 0)), None);
    assert_eq!(cost(own, "gpt-5.4", charge(9, 0, 0, 0)), Some(0));
    assert_eq!(
        cost(own, "claude-sonnet-4-5", Charge { is_fast: true, ..charge(1, 0, 0, 0) }),
        Some(9)
    );
}
