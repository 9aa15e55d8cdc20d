//! Each request counts once.

use std::fs;

use super::*;

/// Both as the daemon has added it up bit by bit, and as a new one does from the store.
#[track_caller]
fn assert_output(world: &World, expected: u64) {
    assert_eq!(world.output_tokens(), expected);
    world.kill_daemon();
    assert_eq!(world.output_tokens(), expected);
}

#[test]
fn a_response_counts_with_its_final_figures_whenever_they_come() {
    let world = World::new();
    let file = world.claude("a", &[asked("go"), response("one", 8)]);
    assert_output(&world, 8);
    append(&file, &[response("one", 300), response("one", 300), response("two", 1)]);
    assert_output(&world, 301);
    let mut later = response("two", 1);
    later["message"]["usage"]["input_tokens"] = 1000.into();
    append(&file, &[later]);
    assert_eq!(world.json(&["usage"])["total"]["input"], 1010);
    assert_eq!(world.json(&["usage"])["total"]["requests"], 2);
}

#[test]
fn a_copy_is_charged_to_the_original_and_stands_in_for_it() {
    let world = World::new();
    world.claude("original", &[at("2026-03-01T00:00:00Z", asked("first")), response("one", 100)]);
    assert_output(&world, 100);
    world.claude("copy", &[asked("first"), response("one", 8), response("two", 20)]);
    assert_output(&world, 120);
    assert_eq!(world.column(&["usage", "--by", "conversation"], "output"), [100, 20]);
}

#[test]
fn subagents_count_for_their_parent_wherever_they_lie() {
    let world = World::new();
    let side = |record| with(record, json!({"isSidechain": true, "sessionId": "top"}));
    let mut advised = response("main", 1);
    advised["message"]["usage"]["iterations"] = json!([
        {"type": "message", "output_tokens": 1},
        {"type": "advisor_message", "model": "claude-opus-4-6", "output_tokens": 10_000},
    ]);
    world.claude("top", &[asked("go"), advised.clone(), advised, side(response("inline", 10))]);
    world.claude("agent-old", &[side(response("beside", 100))]);
    world.claude("top/subagents/workflows/deep/agent-new", &[side(response("below", 1000))]);
    world.claude("top/subagents/journal", &[json!({"step": 1})]);
    let listed = world.json(&["history"]);
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["output"]), (1, &json!(11_111)));
    assert_eq!(listed[0]["workers"].as_array().unwrap().len(), 2);
    assert_eq!(world.json_lines(&["read", "new", "--include", "usage"])[0]["output"], 1000);
}

#[test]
fn codexs_counters_are_followed_through_repeats_restarts_forks_and_archiving() {
    let world = World::new();
    let replayed = [counted(5, 5), counted(5, 5), counted(12, 7), counted(5, 5)];
    let parent = world.codex("parent", json!({}), &replayed);
    assert_output(&world, 17);
    world.codex("stranger", json!({}), &replayed[..1]);
    assert_output(&world, 22);
    world.codex(
        "fork",
        json!({"forked_from_id": "parent"}),
        &[&replayed[..], &[counted(105, 100)]].concat(),
    );
    append(&parent, &[counted(1005, 1000)]);
    assert_output(&world, 1122);

    let name = parent.file_name().unwrap().display();
    world.write(&format!("home/.codex/archived_sessions/{name}"), fs::read(&parent).unwrap());
    assert_output(&world, 1122);
    fs::remove_file(parent).unwrap();
    assert_output(&world, 1122);
    assert_eq!(world.column(&["history"], "id").len(), 3);
}

#[test]
fn every_agents_folder_is_read_by_the_callers_variables() {
    let mut world = World::new();
    let sample = |name: &str| {
        fs::read(format!("{}/crates/agents/tests/transcripts/{name}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    let pi = sample("pi-1.11.0.jsonl");
    world.write("home/.pi/agent/sessions/--project--/2027_one.jsonl", &pi);
    world.write("home/.gemini/tmp/project/chats/session-1.jsonl", sample("gemini-0.72.0.jsonl"));
    world.write("home/.gemini/tmp/project/.project_root", "/project\n");
    world.write("home/.qoder/projects/-project/q.jsonl", sample("qoder-1.1.jsonl"));
    world.write(
        "home/.gemini/antigravity-cli/brain/g/.system_generated/logs/transcript.jsonl",
        sample("antigravity-1.4.jsonl"),
    );
    world.write(
        "home/.gemini/antigravity-cli/history.jsonl",
        r#"{"workspace": "/project", "conversationId": "g"}"#,
    );
    let database =
        rusqlite::Connection::open(world.write("home/.local/share/opencode/opencode.db", ""))
            .unwrap();
    database
        .execute_batch(&format!(
            "BEGIN; {} COMMIT",
            String::from_utf8(sample("opencode-1.19.5.sql")).unwrap()
        ))
        .unwrap();
    assert_eq!(world.column(&["history"], "cwd"), ["/project"; 5]);
    for (agent, word) in [
        ("pi", "branch"),
        ("gemini", "bye"),
        ("qoder", "words"),
        ("antigravity", "folders"),
        ("opencode", "inner"),
    ] {
        assert_eq!(world.column(&["search", word], "agent")[0], agent);
    }

    let before = world.output_tokens();
    let fork = String::from_utf8(pi).unwrap().replacen(
        r#""id":""#,
        r#""parentSession":"/gone","id":"fork"#,
        1,
    );
    world.write("home/.pi/agent/sessions/--project--/2027_fork.jsonl", fork);
    assert_output(&world, before);

    world.claude("usual", &[asked("go"), response("one", 1)]);
    world.write("work/projects/p/moved.jsonl", lines(&[asked("go"), response("two", 20)]));
    assert_output(&world, before + 1);
    world.env.insert("CLAUDE_CONFIG_DIR", world.path("work").display().to_string());
    assert_eq!(world.output_tokens(), before + 20);
    assert_eq!(world.json(&["read", "mov", "--include", "user"])["text"], "go");
}

#[test]
fn opencodes_files_from_before_its_database_are_read() {
    let world = World::new();
    let tokens = json!({"input": 5, "output": 7, "reasoning": 3});
    for (file, row) in [
        (
            "session/global/ses_1",
            json!({"id": "ses_1", "directory": "/old", "title": "Old times", "time": {"created": 1000}}),
        ),
        ("message/ses_1/msg_1", json!({"id": "msg_1", "role": "user", "time": {"created": 2000}})),
        (
            "part/msg_1/prt_1",
            json!({"id": "prt_1", "messageID": "msg_1", "type": "text", "text": "a pond"}),
        ),
        (
            "message/ses_1/msg_2",
            json!({"id": "msg_2", "role": "assistant", "tokens": tokens, "time": {"created": 3000, "completed": 4000}}),
        ),
    ] {
        world.write(&format!("home/.local/share/opencode/storage/{file}.json"), format!("{row:#}"));
    }
    assert_output(&world, 10);
    assert_eq!(world.column(&["search", "pond"], "title"), ["Old times"]);
}
