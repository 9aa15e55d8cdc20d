//! The real agents. What they have in common is written once, and run for each.

mod claude;
mod codex;
mod dialogs;
mod driving;
mod others;
mod queue;
pub mod rig;
mod waking;

use alacritty_terminal::term::TermMode;
use dialogs::*;
use driving::*;
use rig::Rig;
use waking::*;

use crate::support::{Terminal, outline, pid, said, until};

/// Makes a test of each function for each agent.
macro_rules! for_each {
    ($agents:tt: $($test:ident),* $(,)?) => {$( for_each!($test, $agents); )*};
    ($test:ident, [$($agent:ident),*]) => {
        mod $test {$(
            #[test]
            fn $agent() {
                super::$test(super::Rig::new(stringify!($agent)));
            }
        )*}
    };
}

for_each! {
    [claude, codex]:
    it_outlives_its_terminal_and_the_daemon,
    two_in_one_folder_stay_apart_through_clear,
    status_and_turns_follow_what_it_does,
    a_subagent_is_read_by_its_call,
    what_it_starts_is_neither_nested_nor_mistaken_for_it,
    prompts_go_on_after_a_compaction,
    it_is_followed_and_woken_in_the_folder_that_it_went_to,
    one_that_was_typed_comes_back_in_its_shell,
}

for_each!([codex, opencode, pi]: it_is_woken_in_the_blank_conversation_that_it_was_left_in);
for_each!([claude, opencode]: it_comes_back_from_ctrl_z);
for_each!([claude]: it_stays_awake_while_it_is_needed);

for_each!([claude, codex, opencode]: a_question_takes_an_option_or_words);
for_each!([claude, opencode]: several_options_are_ticked);
for_each!([claude, codex, gemini]: a_trust_dialog_blocks_and_takes_no_prompt);

for_each! {
    [claude, codex, opencode, pi, gemini, cotter]:
    prompts_in_a_row_outlast_the_daemon,
    text_arrives_whole_and_stays_text,
    only_an_answer_to_the_open_request_approves,
    turns_are_steered_interrupted_and_failed,
    it_is_bound_when_typed_into_a_shell,
    a_small_terminal_takes_any_prompt,
    it_is_found_counted_and_resumed_afterwards,
}

for_each!([claude, codex, opencode, pi, cotter]: it_goes_on_after_a_power_cut_and_a_sleep);

fn it_outlives_its_terminal_and_the_daemon(rig: Rig) {
    let settings = || {
        ["home/.claude/settings.json", "home/.codex/hooks.json"]
            .map(|file| std::fs::read(rig.path(file)).ok())
    };
    let untouched = settings();
    let first = Terminal::run(rig.cotter(&["new", "--name", "fix", rig.agent]), 100, 30);
    until(|| rig.names(&[]), |names| !names.is_empty());
    let session = rig.becomes("fix", "ready");
    assert_eq!(session["argv"], serde_json::json!([rig.agent]));
    let follower = rig.follow(&["read", "fix", "--follow"]);

    first.type_in("\x1b[200~hello\x1b[201~");
    first.shows("hello");
    first.type_in("\r");
    first.shows("You said: hello");
    let modes = first.modes();
    assert!(modes.contains(TermMode::BRACKETED_PASTE | TermMode::ALT_SCREEN | TermMode::SGR_MOUSE));
    drop(first);
    rig.kill_daemon();

    let mut second = Terminal::attach(&rig, &["fix"], 100, 30);
    second.shows("You said: hello");
    until(|| second.modes(), |&restored| restored == modes);
    until(
        || (second.screen(), rig.ok(&["screen", "fix"])),
        |(shown, held)| shown == held.trim_end(),
    );
    rig.ask("fix", "again");
    second.shows("You said: again");
    second.detach();
    second.becomes_clean();

    assert_eq!(pid(&rig.session("fix")), pid(&session));
    rig.ok(&["kill", "fix"]);
    assert_eq!(said(&follower.finish()), ["hello", "You said: hello", "again", "You said: again"]);
    assert_eq!(settings(), untouched);
}

fn two_in_one_folder_stay_apart_through_clear(rig: Rig) {
    rig.launch("a", &[]);
    rig.launch("b", &[]);
    rig.ask("b", "banana");
    rig.ask("a", "apple");
    let (follower, old) = (rig.follow(&["read", "a", "--follow"]), rig.conversation("a"));
    follower.until(|events| said(events).len() == 2);

    rig.enter("a", "/clear");
    until(|| rig.ok(&["screen", "a"]), |screen| !screen.contains("You said"));
    rig.ask("a", "afresh");
    rig.assert_said("a", &["afresh", "You said: afresh"]);
    rig.assert_said("b", &["banana", "You said: banana"]);
    assert_eq!(said(&rig.events(&old)), ["apple", "You said: apple"]);
    let followed = outline(&follower.until(|events| said(events).len() == 4));
    assert_eq!(followed.iter().filter(|line| *line == "reset").count(), 1, "{followed:?}");
}

fn status_and_turns_follow_what_it_does(rig: Rig) {
    rig.launch("s", &[]);
    let events = rig.ask("s", "look [[run:echo found-it]]");
    let is_output = |event: &&serde_json::Value| event["type"] == "tool_result";
    assert!(events.iter().find(is_output).unwrap()["text"].as_str().unwrap().contains("found-it"));

    rig.enter("s", "count [[slow:600]]");
    rig.becomes("s", "working");
    rig.until_events("s", |events| said(events).len() == 3);
    rig.press_until_stopped("s");

    let events = rig.ask("s", "break [[error:400]]");
    assert_eq!(rig.session("s")["activity"], "failed");
    let outcomes: Vec<_> = events.iter().filter_map(|event| event["outcome"].as_str()).collect();
    assert_eq!(outcomes, ["completed", "interrupted", "failed"]);
    assert_eq!(rig.get("/v1/sessions/s/events?wait=none")["unread"], 0);
}

fn a_subagent_is_read_by_its_call(rig: Rig) {
    rig.launch("s", &[]);
    rig.enter("s", "go [[subagent:inner task]]");
    let events =
        rig.until_events("s", |events| events.iter().any(|event| event["type"] == "tool_call"));
    let call = events.iter().find(|event| event["type"] == "tool_call").unwrap();
    let worker =
        rig.follow(&["read", "s", "--worker", call["call_id"].as_str().unwrap(), "--follow"]);
    worker.until(|events| said(events) == ["You said: inner task"]);
    let events =
        rig.until_events("s", |events| events.iter().any(|event| event["state"] == "completed"));
    assert!(!said(&events).contains(&"You said: inner task"));
}

fn what_it_starts_is_neither_nested_nor_mistaken_for_it(rig: Rig) {
    let nest = "claude -p one && codex exec --skip-git-repo-check two && cotter new -d --name inner claude";
    // A login shell has a `PATH` of its own.
    rig.write("project/nest", format!("exec </dev/null; PATH={}; {nest}", rig.env["PATH"]));
    rig.ok(&["hooks", "install", "claude"]);
    rig.launch("outer", if rig.agent == "claude" { &["--allowedTools", "Bash"] } else { &[] });
    rig.ask("outer", "go [[run:sh nest]]");
    rig.assert_said("outer", &["go [[run:sh nest]]", "Done: go"]);
    let variables = rig.variables("inner");
    let is_trace = |variable: &&String| {
        ["CLAUDE", "CODEX", "AI_", "NO_COLOR", "PAGER", "GIT_"]
            .iter()
            .any(|start| variable.starts_with(start))
    };
    assert_eq!(
        variables.iter().filter(is_trace).collect::<Vec<_>>(),
        [
            "CLAUDE_CODE_DISABLE_AGENT_VIEW=1",
            "CLAUDE_CODE_ENABLE_TODO_TOOLS=1",
            "CODEX_EXEC_SERVER_URL="
        ]
    );
    rig.becomes("inner", "ready");
    assert_eq!(rig.session("inner")["parent"], rig.session("outer")["id"]);
    assert_eq!(said(&rig.ask("inner", "recorded?")), ["recorded?", "You said: recorded?"]);
}

fn prompts_go_on_after_a_compaction(rig: Rig) {
    rig.launch("s", &[]);
    rig.answer_to("one");
    rig.drive(&["send", "s", "/compact", "--command", "--wait"]);
    rig.until_events("s", |events| events.iter().any(|event| event["type"] == "compaction"));
    assert_eq!(rig.answer_to("two"), "You said: two");
    assert_eq!(said(&rig.events("s")), ["one", "You said: one", "two", "You said: two"]);
}

fn it_is_found_counted_and_resumed_afterwards(rig: Rig) {
    rig.launch("first", &[]);
    rig.ask("first", "marmalade");
    let (id, usage) = (rig.conversation("first"), rig.session("first")["usage"].clone());
    assert_eq!(rig.json(&["resume", "-d"])["name"], "first");
    rig.ok(&["kill", "first"]);

    assert_eq!(rig.json(&["search", "marmalade"])[0]["conversation"], id);
    let past =
        until(|| rig.json(&["history", "--here"])[0].clone(), |past| past["running"] == false);
    assert!(past["id"] == id && past["agent"] == rig.agent && past["messages"] == 2, "{past}");
    assert!(
        past["output"] == usage["output"] && past["output"].as_u64() > Some(0),
        "{past} {usage}"
    );

    let resumed = rig.cotter(&["resume", "-d", &id]).current_dir("/").output().unwrap();
    rig.ok(&["rename", String::from_utf8_lossy(&resumed.stdout).trim(), "s"]);
    rig.answer_to("again");
    assert_eq!(
        said(&rig.events(&id)),
        ["marmalade", "You said: marmalade", "again", "You said: again"]
    );
}
