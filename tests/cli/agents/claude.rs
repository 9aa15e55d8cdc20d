use serde_json::json;

use super::rig::Rig;
use crate::support::{said, until};

fn touching(file: &str) -> String {
    let hook = json!({"type": "command", "command": format!("touch {file}")});
    json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}, "permissions": {"defaultMode": "default"}}).to_string()
}

#[test]
fn it_is_followed_through_resume_and_fork() {
    let rig = Rig::new("claude");
    rig.launch("first", &[]);
    rig.ask("first", "one");
    let id = rig.conversation("first");
    rig.ok(&["kill", "first"]);

    rig.launch("resumed", &["--continue"]);
    rig.assert_said("resumed", &["one", "You said: one"]);
    assert_eq!(rig.conversation("resumed"), id);
    rig.enter("resumed", "/clear");
    rig.assert_said("resumed", &[]);
    rig.becomes("resumed", "ready");
    rig.enter("resumed", &format!("/resume {id}"));
    rig.assert_said("resumed", &["one", "You said: one"]);

    rig.launch("fork", &["--resume", &id, "--fork-session"]);
    assert_eq!(said(&rig.ask("fork", "two")), ["one", "You said: one", "two", "You said: two"]);
    assert_ne!(rig.conversation("fork"), id);
    rig.assert_said("resumed", &["one", "You said: one"]);
}

#[test]
fn the_users_own_settings_hooks_and_prompt_keep_working() {
    let rig = Rig::new("claude");
    rig.write("home/.claude/settings.json", touching("from-home"));
    rig.write("project/mine.json", touching("from-file"));
    rig.launch("file", &["--settings", "mine.json"]);
    rig.launch("inline", &[&format!("--settings={}", touching("from-inline")), "a first prompt"]);
    rig.assert_said("inline", &["a first prompt", "You said: a first prompt"]);
    for file in ["from-home", "from-file", "from-inline"] {
        until(|| rig.path("project").join(file), |file| file.exists());
    }
    for session in ["file", "inline"] {
        until(
            || std::fs::read_to_string(rig.folder(session).spool()).unwrap_or_default(),
            |spool| spool.contains("bound"),
        );
    }
}

#[test]
fn it_is_followed_with_hooks_turned_off() {
    let rig = Rig::new("claude");
    rig.launch("s", &["--settings", r#"{"disableAllHooks": true}"#]);
    rig.ask("s", "one");
    rig.enter("s", "/clear");
    until(|| rig.ok(&["screen", "s"]), |screen| !screen.contains("You said"));
    assert_eq!(said(&rig.ask("s", "two")), ["two", "You said: two"]);
}

#[test]
fn a_one_shot_run_is_a_plain_session_whose_transcript_can_be_read() {
    let rig = Rig::new("claude");
    let id = "0c0ffee0-0000-4000-8000-000000000000";
    rig.ok(&["new", "-d", "claude", "-p", "hello", "--session-id", id]);
    assert_eq!(rig.becomes("claude", "exited")["exit_code"], 0);
    assert_eq!(said(&rig.events(id)), ["hello", "You said: hello"]);
}

#[test]
fn it_works_on_while_a_subagent_does_but_not_for_a_server_left_running() {
    let rig = Rig::new("claude");
    rig.launch("s", &["--allowedTools", "Bash"]);
    rig.answer_to(r#"serve [[tool:Bash {"command": "sleep 600", "run_in_background": true}]]"#);
    rig.drive(&["wait", "s"]);

    rig.answer_to("go [[background:{{run:until test -e go; do sleep 0.1; done}}]]");
    rig.fails(&["wait", "s", "--timeout", "1s"], 124, "is working");
    assert_eq!(rig.answer_to("meanwhile"), "You said: meanwhile");
    rig.write("project/go", "");
    rig.drive(&["wait", "s"]);
    assert_eq!(said(&rig.events("s")).last(), Some(&"The background task finished."));
}

#[test]
fn it_is_bound_through_a_wrapper() {
    let rig = Rig::new("claude");
    rig.install("npx", r#"while [ "${1#@}" = "$1" ]; do shift; done; shift; claude "$@"; exit"#);
    rig.install("my-agent", "claude; echo left; exec cat");
    for command in [&["npx", "-y", "@anthropic-ai/claude-code@latest"][..], &["my-agent"]] {
        rig.ok(&[&["new", "-d", "--name", "s"], command].concat());
        assert_eq!(rig.answer_to("hello"), "You said: hello");
        rig.ok(&["kill", "s"]);
    }
}

#[test]
fn as_an_mcp_client_it_starts_another_agent_and_reads_its_answer() {
    let rig = Rig::new("claude");
    let added = rig
        .program("claude")
        .args(["mcp", "add", "--scope", "user", "cotter", "--", "cotter", "mcp"])
        .output()
        .unwrap();
    assert!(added.status.success(), "{added:?}");
    rig.launch("s", &["--allowedTools", "mcp__cotter"]);
    let start = r#"[[tool:mcp__cotter__session_start {"agent": "codex", "name": "helper", "prompt": "marmalade"} ]]"#;
    let events = rig.ask(
        "s",
        &format!(r#"go {start} [[tool:mcp__cotter__session_wait {{"session": "helper"}} ]]"#),
    );
    let result = events.iter().rfind(|event| event["type"] == "tool_result").unwrap();
    assert!(result["text"].as_str().unwrap().contains("You said: marmalade"), "{result}");
    assert_eq!(rig.session("helper")["parent"], rig.session("s")["id"]);
}

#[test]
fn a_conversation_with_a_name_still_has_its_dialogs_read() {
    let rig = Rig::new("claude");
    rig.launch("s", &["--name", "Tidy up"]);
    rig.fails(&["send", "s", &rig.calling("touch made"), "--wait"], 3, "needs a person");
    rig.drive(&["approve", "s", "--request", &rig.request_about("touch made")]);
    rig.drive(&["wait", "s"]);
    assert!(rig.path("project/made").exists());
}

#[test]
fn it_is_followed_when_it_is_resumed_in_another_folder() {
    let rig = Rig::new("claude");
    rig.launch("first", &[]);
    rig.ask("first", "one");
    let id = rig.conversation("first");
    rig.ok(&["kill", "first"]);
    rig.write("project/other/file", "");
    let session = rig.json(&["resume", "-d", &id, "--cwd", "other"]);
    assert_eq!(
        said(&rig.ask(session["name"].as_str().unwrap(), "two")),
        ["one", "You said: one", "two", "You said: two"]
    );
}

#[test]
fn an_arrow_key_hands_nothing_to_its_own_daemon() {
    let rig = Rig::new("claude");
    rig.launch("s", &[]);
    rig.answer_to("one");
    assert!(!rig.ok(&["screen", "s"]).contains("for agents"));
    rig.ok(&["keys", "s", "Left"]);
    assert_eq!(rig.answer_to("two"), "You said: two");
}
