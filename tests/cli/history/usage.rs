use super::*;
use crate::support::{StandIn, until};

fn world() -> World {
    let world = World::new();
    let times = [
        "2026-02-28T23:30:00Z",
        "2026-03-01T03:59:00Z",
        "2026-03-01T04:10:00Z",
        "2026-03-02T00:00:00Z",
    ];
    let responses =
        times.iter().zip([1, 10, 100, 1000]).map(|(time, output)| at(time, response(time, output)));
    world.claude(
        "a",
        &[asked("=cmd|' /C calc'!A0, \"x\"")].into_iter().chain(responses).collect::<Vec<_>>(),
    );
    let mut request = counted(10_000, 10_000);
    request["payload"]["rate_limits"] =
        json!({"primary": {"used_percent": 42.0, "window_minutes": 300, "resets_in_seconds": 60}});
    world.codex("b", json!({}), &[request]);
    world
}

#[test]
fn each_grouping_goes_by_the_users_time_zone() {
    let mut world = world();
    let rows = |world: &World, options: &[&str]| {
        let [keys, outputs] =
            ["key", "output"].map(|field| world.column(&[&["usage"], options].concat(), field));
        keys.iter()
            .zip(outputs)
            .map(|(key, output)| format!("{} {output}", key.as_str().unwrap()))
            .collect::<Vec<_>>()
            .join(", ")
    };
    for (by, expected) in [
        ("day", "2026-02-28 1, 2026-03-01 110, 2026-03-02 1000, 2026-03-04 10000"),
        ("week", "2026-02-23 111, 2026-03-02 11000"),
        ("Month", "2026-02 1, 2026-03 11110"),
        ("model", "gpt-5.4 10000, claude-sonnet-4-5 1111"),
        ("project", "/work/api 10000, /work/app 1111"),
        ("agent", "codex 10000, claude 1111"),
        ("conversation", "b 10000, a 1111"),
        (
            "block",
            "2026-02-28T23:00:00+00:00 11, 2026-03-01T04:00:00+00:00 100, 2026-03-02T00:00:00+00:00 1000",
        ),
    ] {
        assert_eq!(rows(&world, &["--by", by]), expected);
    }
    assert_eq!(
        rows(&world, &["--by", "block", "--since", "2026-03-01", "--until", "2026-03-01T04:00"]),
        "2026-02-28T23:00:00+00:00 10"
    );
    world.env.insert("TZ", "AST4".to_owned());
    assert_eq!(
        rows(&world, &["--since", "2026-02-28", "--until", "2026-03-01"]),
        "2026-02-28 11, 2026-03-01 1100"
    );
    world.fails(&["usage", "--timezone", "Mars/Olympus"], 2, "not a time zone");
    world.fails(&["usage", "--since", "today", "--until", "2020-01-01"], 2, "later than");
}

#[test]
fn the_table_and_the_csv_say_what_is_unpriced_or_not_recorded() {
    let world = world();
    let mut unknown = response("x", 5);
    unknown["message"]["model"] = "mine".into();
    world.claude("c", &[asked("unknown model"), unknown]);
    world.claude("d", &[asked("no reply")]);
    let table = world.ok(&["usage", "--by", "conversation"]);
    let (table, limit) = table.split_once("\n\n").unwrap();
    insta::assert_snapshot!(format!(
        "{table}\n\n{}",
        world.ok(&["usage", "--by", "conversation", "--csv"])
    ));
    assert!(limit.starts_with("codex 5-hour limit: 42% used"), "{limit}");
    assert!(world.complaints(&["usage"]).contains("no price is known for 1 request to mine"));

    world.write("state/config.toml", "prices.mine = { input = 1000, output = 2000 }");
    let report = world.json(&["usage", "--by", "model"]);
    assert_eq!(
        (&report["rows"][1]["cost_usd"], &report["unpriced_models"]),
        (&json!(0.02), &json!([]))
    );
}

#[test]
fn a_session_shows_its_cost_and_how_full_its_context_is() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    let mut large = response("one", 10_000);
    large["message"]["usage"]["cache_read_input_tokens"] = 90_000.into();
    agent.record(&[asked("go"), response("one", 8), large]);
    let usage = until(|| world.session("s")["usage"].clone(), |usage| usage["output"] == 10_000);
    assert_eq!((usage["cost_usd"].as_f64().unwrap() * 1e6).round(), 177_030.0);
    assert_eq!(usage["context"], json!({"tokens": 100_010, "window": 200_000}));
    assert_eq!(world.get("/v1/sessions/s/events?wait=none")["usage"], usage);
    for command in [&["ls"][..], &["status", "s"]] {
        let shown = world.ok(command);
        assert!(shown.contains("$0.18") && shown.contains("50%"), "{shown}");
    }
    world.write("state/config.toml", format!("prices.{MODEL}.context_window = 1000000"));
    until(|| world.ok(&["status", "s"]), |shown| shown.contains("10%"));
}

#[test]
fn a_broken_request_is_said_to_be_missing() {
    let world = World::new();
    let file = world.claude("a", &[asked("one"), response("r1", 5)]);
    assert!(!world.complaints(&["usage"]).contains("broken"));
    let broken = response("r2", 7).to_string().replace("}}", "},}");
    writeln!(File::options().append(true).open(file).unwrap(), "{broken}").unwrap();
    assert!(
        world.complaints(&["usage"]).contains("broken records are not counted, in 1 transcript")
    );
}
