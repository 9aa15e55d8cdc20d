//! Times each tool in one warm process, from its arguments as JSON to its output.
#![allow(clippy::unwrap_used)]

use std::time::Instant;

use cotter_tools::{Call, Cancel, Local, Tools};
use serde_json::{Value, json};

fn source(lines: usize) -> String {
    (0..lines)
        .map(|line| {
            format!("    let value_{line:07} = compute(\"input\", {:05});\n", line % 99_991)
        })
        .collect()
}

/// `prepare` is not timed.
fn time(tools: &Tools, what: &str, runs: usize, tool: &str, arguments: &Value, prepare: impl Fn()) {
    let once = |_| {
        prepare();
        let (arguments, began) = (arguments.clone(), Instant::now());
        let output =
            tools.run(&Call::of(tool, arguments).unwrap(), &Cancel::default(), &mut |_| {});
        let time = began.elapsed();
        assert!(!output.is_error, "{output:?}");
        output
            .details
            .full_output_path
            .iter()
            .for_each(|spill| std::fs::remove_file(spill).unwrap());
        time
    };
    let mut times: Vec<_> = (0..runs).map(once).collect();
    times.sort();
    println!("{what:<28} {:>10.3} ms", times[runs / 2].as_secs_f64() * 1e3);
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let tools = Tools::new(Local::new(folder.path()).unwrap());
    for (size, lines, runs) in [("1 KB", 20, 201), ("1 MB", 20_000, 21), ("50 MB", 1_000_000, 3)] {
        let (text, middle) = (source(lines), lines / 2);
        let edit = |quoted| {
            let old = format!("value_{middle:07} = compute({quoted}");
            json!({"path": "a", "edits": [{"oldText": old, "newText": "changed = compute(1"}]})
        };
        for (what, tool, arguments) in [
            ("read", "read", json!({"path": "a"})),
            ("read the end", "read", json!({"path": "a", "offset": lines - 10})),
            ("write", "write", json!({"path": "a", "content": text})),
            ("exact edit", "edit", edit("\"input\"")),
            ("fuzzy edit", "edit", edit("“input”")),
        ] {
            let restore = || std::fs::write(folder.path().join("a"), &text).unwrap();
            time(&tools, &format!("{what}, {size}"), runs, tool, &arguments, restore);
        }
    }
    for (what, runs, command) in [
        ("bash, true", 101, "true"),
        (
            "bash, 1 GB",
            3,
            "yes 'a line of a build log, with some words in it' | head -c 1000000000",
        ),
    ] {
        time(&tools, what, runs, "bash", &json!({"command": command}), || {});
    }
}
