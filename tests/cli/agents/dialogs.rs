//! Questions, start-up dialogs, and who may answer them.

use serde_json::json;

use super::rig::Rig;
use crate::support::{Terminal, said, until};

pub fn a_question_takes_an_option_or_words(rig: Rig) {
    let size = if rig.agent == "opencode" { "40x30" } else { "120x40" };
    rig.ok(&["new", "-d", "--name", "s", "--size", size, rig.agent]);
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": "A colour"}));
    let question = json!({"question": "Which colour?", "header": "Colour", "options": options});
    let marker = match rig.agent {
        "opencode" => format!("[[tool:question {{\"questions\": [{question} ] }}]]"),
        _ => "[[choose]]".to_owned(),
    };
    if rig.agent == "codex" {
        rig.answer_to("first");
        rig.drive(&["send", "s", "/plan", "--command"]);
        rig.shows("s", "Plan mode");
    }
    for (given, recorded) in [("blue", "Blue"), ("a pale green", "a pale green")] {
        rig.fails(&["send", "s", &format!("ask {marker}"), "--wait"], 3, "needs a person");
        let request = rig.request_about("Blue");
        assert_eq!(rig.session("s")["attention"]["kind"], "input");
        rig.fails(&["approve", "s", "--request", &request], 1, "Red · Blue");
        rig.drive(&["answer", "s", given, "--request", &request]);
        rig.drive(&["wait", "s"]);
        let events = rig.events("s");
        let result = events.iter().rfind(|event| event["type"] == "tool_result").unwrap();
        assert!(result["text"].as_str().unwrap().contains(recorded), "{result}");
    }
}

pub fn several_options_are_ticked(rig: Rig) {
    rig.launch("s", &[]);
    let (tool, flag) = if rig.agent == "claude" {
        ("AskUserQuestion", "multiSelect")
    } else {
        ("question", "multiple")
    };
    let options =
        ["Cat", "Dog", "Eel"].map(|label| json!({"label": label, "description": "A pet"}));
    let question =
        json!({"options": options, "question": "Which pets?", "header": "Pets", flag: true});
    rig.drive(&["send", "s", &format!("ask [[tool:{tool} {{\"questions\": [{question} ] }}]]")]);
    rig.drive(&["answer", "s", "cat, 3", "--request", &rig.request_about("Eel")]);
    rig.drive(&["wait", "s"]);
    let events = rig.events("s");
    let result = events.iter().rfind(|event| event["type"] == "tool_result").unwrap();
    assert!(result["text"].as_str().unwrap().contains("Cat, Eel"), "{result}");

    // Where labels are numbers, only `options` means places.
    let options = ["3", "1", "2"].map(|label| json!({"label": label, "description": "A count"}));
    let question =
        json!({"options": options, "question": "How many?", "header": "Count", flag: true});
    rig.drive(&["send", "s", &format!("ask [[tool:{tool} {{\"questions\": [{question} ] }}]]")]);
    let answer = json!({"request_id": rig.request_about("How many?"), "choice": "options", "numbers": [1, 3]});
    rig.send("POST /v1/sessions/s/answer", "", &answer.to_string()).ok();
    rig.drive(&["wait", "s"]);
    assert!(rig.ok(&["read", "s", "--tool-output"]).contains("3, 2"));
}

pub fn a_trust_dialog_blocks_and_takes_no_prompt(rig: Rig) {
    let folder = rig.path("elsewhere");
    rig.write("elsewhere/.git/HEAD", "ref: refs/heads/main\n");
    rig.ok(&[
        "new",
        "-d",
        "--name",
        "s",
        "--size",
        "70x18",
        "--cwd",
        folder.to_str().unwrap(),
        rig.agent,
    ]);
    rig.fails(&["send", "s", "never typed"], 3, "not sent");
    rig.fails(&["wait", "s"], 3, "needs a person");
    rig.drive(&["approve", "s", "--request", &rig.request_about("rust")]);
    assert_eq!(rig.answer_to("hello"), "You said: hello");
    assert_eq!(said(&rig.events("s")), ["hello", "You said: hello"]);
}

#[test]
fn a_first_run_and_a_login_are_blocked_not_ready() {
    for (agent, settings, subject) in [
        ("claude", "home/.claude.json", "text style"),
        ("codex", "home/.codex/config.toml", "Sign in"),
        ("gemini", "home/.gemini/settings.json", "authenticate"),
    ] {
        let mut rig = Rig::new(agent);
        std::fs::remove_file(rig.path(settings)).unwrap();
        rig.world.env.retain(|name, _| !name.ends_with("_API_KEY") && !name.starts_with("GOOGLE"));
        // With its makers' API, Claude Code gives up on a first run that has no network.
        rig.world.env.insert("CLAUDE_CODE_USE_FOUNDRY", "1".to_owned());
        rig.ok(&["new", "-d", "--name", "s", agent]);
        rig.request_about(subject);
        rig.fails(&["wait", "s"], 3, "needs a person");
    }
}

#[test]
fn a_question_with_no_dialog_is_answered_by_the_next_prompt() {
    let rig = Rig::new("codex");
    rig.launch("s", &[]);
    rig.fails(&["send", "s", "go [[ask]]", "--wait"], 3, "Which colour?");
    rig.drive(&["answer", "s", "Blue", "--request", &rig.request_about("Which colour?")]);
    rig.drive(&["wait", "s"]);
    assert_eq!(said(&rig.events("s")).last(), Some(&"You said: Blue"));
}

#[test]
fn a_person_in_the_terminal_is_first_and_the_next_dialog_is_left_alone() {
    let rig = Rig::new("claude");
    rig.launch("s", &[]);
    rig.ok(&["send", "s", "go [[run:touch one]] [[run:touch two]]"]);
    let first = rig.request_about("touch one");
    let terminal = Terminal::attach(&rig, &["s"], 120, 40);
    terminal.shows("Do you want to proceed?");
    // It ignores a key that comes at once.
    until(
        || rig.ok(&["status", "s"]),
        |status| status.contains(&format!("{first}, ")) && !status.contains(", now"),
    );
    terminal.type_in("\r");
    until(|| rig.path("project/one").exists(), |&exists| exists);
    rig.fails(&["approve", "s", "--request", &first], 1, "no longer open");

    rig.request_about("touch two");
    let mut asking = Terminal::open(&rig, &["approve", "s"]);
    assert!(asking.shows("Approve this? [y/N]").contains("touch two"));
    assert!(!rig.path("project/two").exists());
    asking.type_in("y\r");
    assert_eq!(asking.exit_code(), Some(0));
    until(|| rig.path("project/two").exists(), |&exists| exists);
}

#[test]
fn an_agents_own_command_approves_only_if_the_config_allows_it() {
    let rig = Rig::new("claude");
    rig.launch("s", &[]);
    rig.launch("boss", &["--allowedTools", "Bash"]);
    rig.ok(&["send", "s", "go [[run:touch made]]"]);
    let approve = format!("[[run:cotter approve s --request {}]]", rig.request_about("touch made"));
    rig.ask("boss", &format!("first {approve}"));
    assert!(rig.ok(&["read", "boss", "--tool-output"]).contains("agents_may_answer"));
    assert_eq!(rig.session("s")["activity"], "blocked");

    rig.configure("agents_may_answer = true");
    rig.ask("boss", &format!("second {approve}"));
    until(|| rig.path("project/made").exists(), |&exists| exists);
}

#[test]
fn the_words_of_a_dialog_in_an_answer_block_nothing() {
    let rig = Rig::new("claude");
    rig.launch("s", &[]);
    rig.answer_to(r"[[say:Do you want to proceed?\n❯ 1. Yes\n  2. No\n\nEsc to cancel]]");
    assert_eq!(rig.answer_to("next"), "You said: next");
}
