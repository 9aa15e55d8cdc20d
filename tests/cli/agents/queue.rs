//! The queue, which is the same for every agent.

use serde_json::Value;

use super::rig::Rig;
use crate::support::{said, until};

fn busy_agent() -> Rig {
    let rig = Rig::new("claude");
    rig.launch("s", &["--allowedTools", "Bash"]);
    rig.ok(&["send", "s", &rig.calling("until test -e go; do sleep 0.1; done")]);
    rig
}

fn queued(rig: &Rig) -> Vec<Value> {
    rig.json(&["queue", "s"])
        .as_array()
        .unwrap()
        .iter()
        .map(|prompt| prompt["text"].clone())
        .collect()
}

#[test]
fn prompts_keep_their_place_through_a_crash_and_can_be_cancelled() {
    let rig = busy_agent();
    let ids = ["one", "two", "three"].map(|text| rig.drive(&["send", "s", text, "--queue"]));
    rig.ok(&["queue", "s", "--cancel", &ids[1]]);
    rig.fails(&["queue", "s", "--cancel", "p1"], 1, "typed already");
    rig.fails(&["queue", "s", "--cancel", "p99"], 4, "no prompt");
    let waiting = rig.follow(&["wait", "s"]);
    rig.kill_daemon();
    assert_eq!(queued(&rig), ["one", "three"]);

    rig.write("project/go", "");
    waiting.finish();
    assert_eq!(said(&rig.events("s"))[2..], ["one", "You said: one", "three", "You said: three"]);
    assert_eq!(rig.drive(&["wait", "s", "--prompt", &ids[0]]), "You said: one");
    rig.fails(&["wait", "s", "--prompt", &ids[1]], 1, "cancelled");
}

#[test]
fn a_key_makes_a_retry_safe() {
    let rig = Rig::new("claude");
    rig.launch("s", &[]);
    let post =
        || rig.send("POST /v1/sessions/s/prompts", "Idempotency-Key: k\r\n", r#"{"text": "once"}"#);
    let receipts = [post(), post()].map(|pending| pending.ok());
    assert!(receipts.iter().all(|receipt| receipt["id"] == "p1" && receipt["delivered"] == true));
    rig.kill_daemon();
    assert_eq!(rig.drive(&["send", "s", "once", "--key", "k", "--wait"]), "You said: once");
    rig.fails(&["send", "s", "other", "--key", "k"], 1, "another text");
    assert_eq!(said(&rig.events("s")), ["once", "You said: once"]);
}

#[test]
fn a_sender_that_gives_up_takes_its_prompt_along() {
    let rig = busy_agent();
    let sender = rig.follow(&["send", "s", "never"]);
    until(|| queued(&rig), |texts| texts == &["never"]);
    crate::support::signal(sender.child.id(), cotter_os::signals::SIGINT);
    sender.exit_with(1);
    assert_eq!(queued(&rig), [""; 0]);

    let (sender, waiting) =
        (rig.follow(&["send", "s", "late"]), rig.follow(&["wait", "s", "--prompt", "p1"]));
    until(|| queued(&rig), |texts| texts == &["late"]);
    rig.ok(&["kill", "s", "--signal", "KILL"]);
    assert_eq!(sender.exit_with(1)[0]["delivered"], false);
    assert_eq!(waiting.exit_with(1)[0]["outcome"], "interrupted");
}

#[test]
fn a_draft_holds_up_a_queued_prompt_and_asks_for_a_person() {
    let rig = Rig::new("claude");
    rig.launch("s", &[]);
    rig.ok(&["keys", "s", "--paste", "half a thought"]);
    rig.shows("s", "half a thought");
    let id = rig.drive(&["send", "s", "mine", "--queue"]);
    rig.request_about("input box");
    rig.ok(&["keys", "s", "Enter"]);
    rig.assert_said("s", &["half a thought", "You said: half a thought", "mine", "You said: mine"]);
    assert_eq!(rig.drive(&["wait", "s", "--prompt", &id]), "You said: mine");
}

#[test]
fn what_cannot_be_a_prompt_is_refused_at_once() {
    let rig = Rig::new("claude");
    rig.launch("s", &[]);
    rig.fails(&["send", "s", " \n"], 1, "empty");
    rig.fails(&["send", "s", "compact", "--command"], 1, "starts with a slash");
    let refused = rig.send_as_input(&"x".repeat(5 << 20));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("4 MiB"), "{refused:?}");
    assert_eq!(queued(&rig), [""; 0]);
}

#[test]
fn a_queued_prompt_behind_a_draft_holds_up_nobody_who_waits() {
    let rig = Rig::new("cotter");
    rig.launch("s", &[]);
    rig.ok(&["keys", "s", "--text", "a draft"]);
    rig.drive(&["send", "s", "first", "--queue"]);
    rig.request_about("holds up a prompt");
    rig.fails(&["send", "s", "never"], 3, "--replace-draft");
    rig.drive(&["send", "s", "second", "--replace-draft", "--wait"]);
    assert_eq!(said(&rig.events("s")), ["first", "You said: first", "second", "You said: second"]);
}

#[test]
fn a_prompt_for_an_agent_that_died_in_a_shell_reaches_none_in_another_folder() {
    let rig = Rig::new("cotter");
    let agent = rig.command().join(" ");
    rig.ok(&["new", "-d", "--name", "s", "bash", "--norc"]);
    rig.type_line("s", &format!("{agent}; mkdir other; cd other; {agent}"));
    rig.drive(&["send", "s", "stall [[wait:600]]"]);
    let id = rig.drive(&["send", "s", "for the first", "--queue"]);
    rig.end(cotter_os::process::children(crate::support::pid(&rig.session("s"))), 9);
    rig.fails(&["wait", "s", "--prompt", &id], 1, "which has left");
}
