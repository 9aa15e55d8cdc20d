//! Questions about all conversations, through each interface. Every answer is checked.

use std::fs;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::samples::{Samples, append};
use crate::support::World;
use crate::support::mcp::Client;
use crate::{find_peer, report, run, time};

pub fn questions(_: &World) {
    for megabytes in [100, 1000] {
        println!("{megabytes} MB of transcripts");
        ask(&World::new(), megabytes);
    }
}

fn ask(world: &World, megabytes: u64) {
    let mut samples = Samples::new();
    let mut truth = samples.history(&world.path("home"), megabytes);
    world.run("sync");
    let first = |what: &str, runs: usize, question: &dyn Fn()| {
        let once = |_| {
            world.ok(&["daemon", "stop"]);
            fs::remove_dir_all(world.path("state")).unwrap();
            let began = Instant::now();
            question();
            began.elapsed()
        };
        report(&format!("    {what}, first run"), (0..runs).map(once).collect());
        time("        again", 20, question);
    };
    let usage = |tokens: u64| assert_eq!(world.json(&["usage"])["total"]["output"], tokens);
    let count = |list: &Value| list.as_array().unwrap().len();

    time("    `cat` of them all", 3, || run(world.shell("find ../home -type f -exec cat {} +")));
    if let Some(ccusage) = find_peer("ccusage") {
        for question in ["daily", "session"] {
            time(&format!("    ccusage {question}"), 5, || {
                let output =
                    world.program(&ccusage).args([question, "--json", "--offline"]).output();
                let answer: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
                // It takes two equal requests of one moment for copies.
                let missed = answer["totals"]["outputTokens"]
                    .as_u64()
                    .unwrap()
                    .abs_diff(truth.output_tokens);
                assert!(missed < truth.output_tokens / 1000);
            });
        }
    }
    first("usage", 5, &|| usage(truth.output_tokens));
    first("history", 5, &|| {
        assert_eq!(count(&world.json(&["history", "--limit", "100000"])), truth.conversations)
    });
    first("search", 1, &|| assert!(count(&world.json(&["search", "holder"])) > 0));

    let (id, file) = &truth.latest;
    time("    usage, after a new turn", 20, || {
        append(file, &samples.claude_turn(id, Timestamp::now(), 7));
        truth.output_tokens += 7;
        usage(truth.output_tokens);
    });
    for target in ["/v1/usage", "/v1/conversations?limit=50", "/v1/search?q=holder"] {
        time(&format!("    GET {target}"), 20, || drop(world.get(target)));
    }
    let mut client = Client::start(world, &[]);
    time("    MCP history_search", 20, || {
        assert!(count(&client.json("history_search", json!({"query": "holder"}))["hits"]) > 0)
    });
    for format in ["markdown", "html"] {
        let what =
            format!("    export of {} KB as {format}", file.metadata().unwrap().len() / 1000);
        time(&what, 5, || run(world.cotter(&["export", id, "--format", format])));
    }
}
