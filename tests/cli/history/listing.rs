//! `history`, names, and `resume` with stand-ins.

use std::fs;

use super::*;
use crate::support::{StandIn, Terminal, pid, said, until};

fn in_folder(folder: &Path, text: &str) -> Value {
    with(asked(text), json!({"cwd": folder}))
}

#[test]
fn conversations_are_listed_newest_first_with_their_facts() {
    let world = World::new();
    world.write("repo/.git/HEAD", "");
    world.write(
        "tree/.git",
        format!("gitdir: {}\n", world.path("repo/.git/worktrees/fix").display()),
    );
    world.claude(
        "old",
        &[in_folder(&world.path("tree"), "Fix \x1b]0;it\x07\nnow"), response("one", 1000)],
    );
    let said = codex("event_msg", json!({"type": "user_message", "message": "hello"}));
    world.codex("new", json!({"git": {"branch": "topic"}}), &[at("2026-03-06T00:00:00Z", said)]);
    world.write(
        "home/.codex/session_index.jsonl",
        lines(&[json!({"id": "new", "thread_name": "Greeting"})]),
    );
    world.claude("bookkeeping", &[json!({"type": "file-history-snapshot"})]);

    let listed =
        world.json(&["history"]).to_string().replace(world.path("").to_str().unwrap(), "/");
    insta::assert_snapshot!(format!("{:#}", serde_json::from_str::<Value>(&listed).unwrap()));
    let table = world.ok(&["history"]);
    assert!(
        table.contains("not recorded") && table.contains("$0.02") && !table.contains('\x1b'),
        "{table}"
    );
    for (options, ids) in [
        (&["--agent", "Codex"][..], &["new"][..]),
        (&["--since", "20260305"], &["new"]),
        (&["--until", "3 March 2026"], &[]),
        (&["--here"], &[]),
        (&["-n", "1"], &["new"]),
    ] {
        assert_eq!(world.column(&[&["history"], options].concat(), "id"), ids, "{options:?}");
    }
    let in_repository =
        world.cotter(&["history", "--here"]).current_dir(world.path("repo")).output().unwrap();
    assert!(String::from_utf8_lossy(&in_repository.stdout).contains("repo:fix"));
    world.fails(&["history", "--since", "03/04/2026"], 2, "2026-04-03 or 2026-03-04");
    world.fails(&["history", "--agent", "nobody"], 2, "claude, codex");
}

#[test]
fn an_id_wins_over_a_name_and_a_name_over_the_start_of_an_id() {
    let world = World::new();
    for id in ["abc1", "abc2", "other"] {
        world.claude(id, &[asked(&format!("in {id}"))]);
    }
    let read = |wanted: &str| said(&world.json_lines(&["read", wanted]))[0].to_owned();
    world.fails(&["read", "abc"], 1, "abc2  in abc2");
    world.ok(&["rename", "oth", "abc"]);
    world.fails(&["rename", "abc1", "abc"], 1, "called \"abc\" already");
    world.ok(&["rename", "abc1", "v1.2 notes"]);
    world.kill_daemon();
    assert_eq!(["abc", "v1.2 notes"].map(read), ["in other", "in abc1"]);
    world.claude("abc", &[asked("in abc")]);
    assert_eq!(read("abc"), "in abc");
    world.fails(&["rename", "nothing", "x"], 4, "cotter history");
}

#[test]
fn the_latest_here_is_resumed_in_its_folder_and_only_once() {
    let world = World::new();
    world.install("claude", r#"echo "in $(pwd -P) with $3 $4 $5"; exec cat"#);
    world.fails(&["resume", "-d"], 4, "none here");
    let link = world.path("link");
    std::os::unix::fs::symlink("project", &link).unwrap();
    let id = "0c0ffee0-0000-4000-8000-00000000000a";
    world.claude("earlier", &[at("2026-01-01T00:00:00Z", in_folder(&link, "one"))]);
    world.claude(id, &[in_folder(&link, "two")]);
    world.claude("elsewhere", &[at("2026-05-01T00:00:00Z", asked("three"))]);

    let racers = [(); 3].map(|()| world.follow(&["resume", "-d", "--", "--verbose"]));
    let sessions = racers.map(|racer| racer.finish()[0]["id"].as_str().unwrap().to_owned());
    assert!(sessions.iter().all(|session| *session == sessions[0]), "{sessions:?}");
    world.shows(
        &sessions[0],
        &format!("in {} with --resume {id} --verbose", world.path("project").display()),
    );
    assert_eq!(
        world.column(&["history"], "session"),
        [json!(null), json!(sessions[0]), json!(null)]
    );

    world.fails(&["resume", "-d", "elsewhere"], 1, "/work/app is not there; `cotter resume --cwd`");
    let picker = Terminal::open(&world, &["resume", "--pick"]);
    picker.shows("three");
    picker.type_in("two");
    until(|| picker.screen(), |screen| !screen.contains("three"));
    picker.type_in("\r");
    picker.shows("verbose");
    assert_eq!(world.names(&[]).len(), 1);
}

#[test]
fn one_that_runs_in_a_session_or_outside_is_not_forked() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    agent.record(&[in_folder(&world.path("project"), "live")]);
    assert_eq!(pid(&world.json(&["resume", "-d"])), pid(&world.session("s")));

    world.claude("outside", &[asked("go")]);
    fs::remove_file(world.path("bin/claude")).unwrap();
    world.install("claude", "read -r _");
    let mut outside = world
        .program(world.path("bin/claude"))
        .args(["--resume", "outside"])
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    until(|| world.column(&["history"], "running"), |running| running == &[true, true]);
    world.fails(&["resume", "-d", "outside"], 1, "outside cotter");
    outside.wait().unwrap();
}
