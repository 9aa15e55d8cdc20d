use super::rig::Rig;
use crate::support::{said, until};

#[test]
fn it_is_followed_through_resume_fork_and_rewind() {
    let rig = Rig::new("codex");
    rig.launch("first", &[]);
    rig.ask("first", "one");
    let id = rig.conversation("first");
    rig.ok(&["kill", "first"]);

    rig.launch("fork", &["fork", &id, "-c", "model_reasoning_effort=low"]);
    assert_eq!(
        said(&rig.ask("fork", "aside")),
        ["one", "You said: one", "aside", "You said: aside"]
    );
    assert_ne!(rig.conversation("fork"), id);

    rig.launch("resumed", &["resume", &id]);
    rig.assert_said("resumed", &["one", "You said: one"]);
    rig.ask("resumed", "regret");
    rig.ok(&["keys", "resumed", "Esc"]);
    rig.shows("resumed", "esc again");
    rig.ok(&["keys", "resumed", "Esc", "Enter"]);
    until(|| rig.ok(&["screen", "resumed"]), |screen| !screen.contains("You said: regret"));
    rig.ok(&["keys", "resumed", "C-u"]);
    assert_eq!(
        said(&rig.ask("resumed", "better")),
        ["one", "You said: one", "better", "You said: better"]
    );
}

#[test]
fn it_is_followed_back_to_a_conversation_that_it_had_left() {
    let rig = Rig::new("codex");
    rig.launch("s", &[]);
    rig.ask("s", "one");
    let id = rig.conversation("s");
    rig.enter("s", "/clear");
    until(|| rig.ok(&["screen", "s"]), |screen| !screen.contains("You said"));
    rig.ask("s", "elsewhere");
    rig.enter("s", &format!("/resume {id}"));
    rig.shows("s", "You said: one");
    assert_eq!(said(&rig.ask("s", "back")), ["one", "You said: one", "back", "You said: back"]);
}

#[test]
fn its_own_resume_is_followed_before_any_prompt() {
    let rig = Rig::new("codex");
    rig.launch("old", &[]);
    rig.ask("old", "one");
    let id = rig.conversation("old");
    rig.ok(&["kill", "old"]);
    rig.launch("s", &["-c", "tui.terminal_title=[]"]);
    rig.ask("s", "elsewhere");
    rig.enter("s", &format!("/resume {id}"));
    until(|| rig.json(&["status", "s"]), |session| session["conversation"] == id);
}

#[test]
fn a_dialog_is_answered_at_the_width_of_a_phone() {
    let rig = Rig::new("codex");
    rig.ok(&["new", "-d", "--name", "s", "--size", "40x30", "codex", "-s", "read-only"]);
    rig.drive(&["send", "s", &rig.risky("touch made"), "--queue"]);
    rig.drive(&["approve", "s", "--request", &rig.request_about("start with `touch made`")]);
    until(|| rig.path("project/made").exists(), |&exists| exists);
}

#[test]
fn the_users_own_hooks_keep_working() {
    let rig = Rig::new("codex");
    let hook = r#"hooks.SessionStart=[{hooks=[{type="command",command="touch ran"}]}]"#;
    rig.ok(&["new", "-d", "--name", "s", "codex", "-c", hook]);
    assert!(
        rig.shows("s", "Trust all and continue").contains("1 hook"),
        "only theirs is in question"
    );
    rig.ok(&["keys", "s", "2", "Enter"]);
    rig.becomes("s", "ready");
    rig.ask("s", "one");
    assert!(rig.path("project/ran").exists());
    assert!(std::fs::read_to_string(rig.folder("s").spool()).unwrap().contains("bound"));
}

#[test]
fn it_is_followed_with_hooks_turned_off() {
    let rig = Rig::new("codex");
    rig.launch("s", &["--disable", "hooks"]);
    assert_eq!(said(&rig.ask("s", "one")), ["one", "You said: one"]);
}

#[test]
fn the_steps_inside_a_script_are_shown() {
    let rig = Rig::new("codex");
    rig.write("project/notes", "hello\n");
    rig.launch("s", &[]);
    rig.ask("s", "go [[edit:notes]] [[run:cat notes]]");
    let shown = rig.ok(&["read", "s", "--tool-output"]);
    assert!(
        shown.contains("-hello\n      +goodbye\n")
            && shown.contains("  ▸ exec_command  cat notes\n    ↳ goodbye"),
        "{shown}"
    );
}
