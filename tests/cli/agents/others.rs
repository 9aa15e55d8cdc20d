//! What is particular to OpenCode, Pi or Gemini CLI.

use serde_json::json;

use super::rig::Rig;
use crate::support::{World, said, until};

#[test]
fn opencodes_subagent_is_read_and_its_database_is_never_shown() {
    let rig = Rig::new("opencode");
    rig.launch("s", &[]);
    let task = json!({"description": "Count", "prompt": "inner task", "subagent_type": "general"});
    assert_eq!(rig.answer_to(&format!("go [[say:Asking.]] [[tool:task {task}]]")), "Done.");
    let events = rig.events("s");
    let call =
        events.iter().find(|event| event["type"] == "delegation").unwrap()["call_id"].as_str();
    assert_eq!(
        said(&rig.json_lines(&["read", "s", "--worker", call.unwrap()])),
        ["You said: inner task"]
    );
    rig.fails(&["read", "s", "--raw"], 1, "database");
}

#[test]
fn pi_is_followed_onto_a_branch_and_into_the_folder_of_its_variable() {
    let mut rig = Rig::new("pi");
    let folder = rig.path("moved");
    rig.world.env.insert("PI_CODING_AGENT_SESSION_DIR", folder.display().to_string());
    rig.launch("s", &[]);
    rig.answer_to("trunk");
    rig.answer_to("regret");
    rig.drive(&["send", "s", "/tree", "--command"]);
    rig.ok(&["keys", "s", "Up", "Up", "Enter"]);
    rig.drive(&["answer", "s", "No summary", "--request", &rig.request_about("Summarize")]);
    assert_eq!(rig.answer_to("branch"), "You said: branch");
    assert!(rig.ok(&["read", "s"]).contains("goes on from an earlier point"));
    assert!(folder.read_dir().unwrap().next().is_some());
}

#[test]
fn gemini_is_followed_into_the_file_that_it_begins_after_a_restart() {
    let world = World::new();
    world.install("gemini", "exec cat");
    let id = world.json(&["new", "-d", "--name", "s", "gemini"])["conversation"]
        .as_str()
        .unwrap()
        .to_owned();
    let header = json!({"sessionId": id, "projectHash": "p"});
    for minute in ["01", "02"] {
        let name = format!("session-2027-01-01T10-{minute}-{}.jsonl", &id[..8]);
        world.write(&format!("home/.gemini/tmp/p/chats/{name}"), format!("{header}\n"));
        let look = || {
            world.ok(&["status", "s"]);
            world.get("/v1/sessions/s/events?wait=none")["conversation"]["path"].to_string()
        };
        until(look, |path| path.contains(&name));
    }
}

#[test]
fn opencodes_debris_is_no_draft_and_its_shell_mode_takes_no_prompt() {
    let rig = Rig::new("opencode");
    rig.launch("s", &[]);
    for text in ["one", "good 👍🏽", "हिन्दी में लिखो", "ship 🧑‍💻 it", "ภาษาไทย น้ำ", "k"]
    {
        assert_eq!(rig.answer_to(text), format!("You said: {text}"));
    }
    rig.ok(&["keys", "s", "--text", "!"]);
    rig.shows("s", "Shell");
    rig.fails(&["send", "s", "touch ran"], 3, "other than its input box");
    assert!(!rig.path("project/ran").exists());
}
