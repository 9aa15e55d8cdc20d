//! `cotter read` and its options, on files.

use serde_json::{Value, json};

use crate::support::{Terminal, World, answer, outline, prompt, said};

const FILE: &str = "talk.jsonl";

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn with_file(records: impl IntoIterator<Item = Value>) -> World {
    let world = World::new();
    world.write("project/talk.jsonl", lines(records));
    world
}

fn turns(count: usize) -> impl Iterator<Item = Value> {
    (1..=count).flat_map(|turn| [prompt(&format!("q{turn}")), answer(&format!("a{turn}"))])
}

fn read(world: &World, options: &[&str]) -> Vec<Value> {
    world.json_lines(&[&["read", FILE], options].concat())
}

fn with_a_tool() -> World {
    let call = json!({"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}});
    let result = json!({"type": "tool_result", "tool_use_id": "c", "content": "a\nb"});
    with_file([
        prompt("list"),
        json!({"type": "assistant", "message": {"content": [call]}}),
        json!({"type": "user", "message": {"content": [result]}}),
        answer("two\nfiles"),
    ])
}

#[test]
fn by_default_it_is_the_last_twenty_and_needs_no_daemon() {
    let world = with_file(turns(30));
    let events = read(&world, &[]);
    assert_eq!((said(&events).len(), said(&events)[0]), (20, "q21"));
    assert_eq!(said(&read(&world, &["--recent", "3"])), ["a29", "q30", "a30"]);
    assert_eq!(said(&read(&world, &["--all"])).len(), 60);
    assert_eq!(std::fs::read_dir(world.path("state")).unwrap().count(), 0);
}

#[test]
fn options_choose_the_types() {
    let world = with_a_tool();
    let types = |options: &[&str]| {
        let events = read(&world, options);
        events.iter().map(|event| event["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(types(&[]), "turn_start user assistant usage turn_end");
    assert_eq!(types(&["--tools"]), "turn_start user tool_call assistant usage turn_end");
    assert_eq!(
        types(&["--tool-output", "--exclude", "turn_start,turn_end,usage"]),
        "user tool_call tool_result assistant"
    );
    assert_eq!(types(&["--include", "User, tool-result"]), "user tool_result");
    assert_eq!(types(&["--tools", "--recent", "2"]), "tool_call assistant usage turn_end");
    world.fails(&["read", FILE, "--include", "users"], 2, "the types are user,");
}

#[test]
fn a_person_gets_text() {
    assert_eq!(
        with_a_tool().ok(&["read", FILE, "--tool-output"]),
        "── turn 1 · 2025-01-01 10:00\n› list\n▸ Bash  ls\n  ↳ a\n    b\n● two\n  files\n"
    );
}

#[test]
fn text_is_cut_by_code_points() {
    let world = with_file([prompt(&"🎉".repeat(2001))]);
    let length = |options: &[&str]| {
        let event = read(&world, options).pop().unwrap();
        (event["text"].as_str().unwrap().chars().count(), event["truncated"] == true)
    };
    assert_eq!(length(&[]), (2000, true));
    assert_eq!(length(&["--limit", "3"]), (3, true));
    assert_eq!(length(&["--limit", "2001"]), (2001, false));
    assert_eq!(length(&["--full"]), (2001, false));
}

#[test]
fn control_sequences_are_shown_and_not_obeyed() {
    let world = with_file([prompt("a\x1b]0;owned\x07\x1b[2J\u{9b}31m\x1b[?1049hz")]);
    for options in [&[][..], &["--json"]] {
        let mut terminal =
            Terminal::run(world.cotter(&[&["read", FILE], options].concat()), 300, 24);
        assert_eq!(terminal.exit_code(), Some(0));
        terminal.shows("?1049hz");
        assert_eq!(terminal.display().title, "");
        assert!(!String::from_utf8_lossy(&terminal.display().received).contains('\u{9b}'));
        terminal.becomes_clean();
    }
}

#[test]
fn all_stops_at_a_hundred_thousand_and_says_how_to_go_on() {
    let world = with_file(turns(20_001));
    let output = world.cotter(&["read", FILE, "--all", "--json"]).output().unwrap();
    assert_eq!(output.stdout.iter().filter(|&&byte| byte == b'\n').count(), 100_000);
    let hint = String::from_utf8(output.stderr).unwrap();
    let cursor = hint.split_once("there are more; go on with --after ").unwrap().1.trim();
    assert_eq!(
        outline(&read(&world, &["--after", cursor])),
        ["turn_start", "user: q20001", "assistant: a20001", "usage", "turn_end: completed"]
    );

    let exact = with_file(turns(20_000));
    assert_eq!(exact.cotter(&["read", FILE, "--all", "--json"]).output().unwrap().stderr, b"");
}

#[test]
fn a_broken_or_unknown_record_costs_only_itself_and_is_counted() {
    let world = World::new();
    let text =
        format!("{}\n{{\"torn\n{}\n{}\n{{\"half", prompt("q"), json!({"type": "new"}), answer("a"));
    world.write("project/talk.jsonl", text);
    assert_eq!(said(&read(&world, &[])), ["q", "a"]);
    world.fails(&["read", FILE], 0, "skipped 2 records");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let (clean, saved) = (with_file(turns(3)), World::new());
    saved.write(
        "project/talk.jsonl",
        format!("\u{feff}{}", lines(turns(3)).replace('\n', "\r\n\r\n").trim_end()),
    );
    assert_eq!(outline(&read(&saved, &[])), outline(&read(&clean, &[])));
}

#[test]
fn raw_gives_exact_byte_ranges() {
    let world = with_file(turns(2));
    let text = lines(turns(2));
    assert_eq!(world.ok(&["read", FILE, "--raw"]), text);
    assert_eq!(world.ok(&["read", FILE, "--raw", "--offset", "10", "--bytes", "25"]), text[10..35]);
    assert_eq!(world.ok(&["read", FILE, "--raw", "--offset", "999999"]), "");
    let range = world.json(&["read", FILE, "--raw", "--bytes", "3"]);
    assert_eq!(range, json!({"offset": 0, "next": 3, "eof": false, "base64": "eyJ0"}));
}

#[test]
fn a_file_is_followed_from_before_its_first_record() {
    let world = with_file([]);
    let follower = world.follow(&["read", FILE, "--follow"]);
    let mut file =
        std::fs::File::options().append(true).open(world.path("project/talk.jsonl")).unwrap();
    for (count, record) in turns(2).enumerate() {
        std::io::Write::write_all(&mut file, lines([record]).as_bytes()).unwrap();
        follower.until(|events| said(events).len() == count + 1);
    }
}

#[test]
fn what_is_no_transcript_is_named_as_that() {
    let world = with_a_tool();
    world.write("project/notes.txt", "plain words\n");
    assert!(world.program("mkfifo").arg("pipe").status().unwrap().success());
    world.fails(&["read", "notes.txt"], 1, "not a transcript");
    world.write("project/mac.jsonl", lines(turns(1)).replace('\n', "\r"));
    world.fails(&["read", "mac.jsonl"], 1, "ended by a line feed");
    world.fails(&["read", "pipe"], 1, "not a regular file");
    world.fails(&["read", "missing.jsonl"], 4, "No such file");
    world.fails(&["read", "nobody"], 4, "no session, conversation or file");
    world.fails(&["read", FILE, "--worker", "c"], 4, "no subagent is recorded");
}
