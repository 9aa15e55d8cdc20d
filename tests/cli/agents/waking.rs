//! Sleep, and waking after everything has been killed.

use std::fs;

use cotter_os::signals::SIGKILL;

use super::Rig;
use crate::support::{Terminal, said, until};

const SECRET: &str = "swordfish-0f-the-environment";

pub fn it_goes_on_after_a_power_cut_and_a_sleep(mut rig: Rig) {
    rig.world.env.insert("DEPLOY_TOKEN", SECRET.to_owned());
    let (flag, first): (&[_], &[_]) = match rig.agent {
        "claude" => (&["--permission-mode", "acceptEdits"], &["one"]),
        "codex" => (&["-a", "never"], &["one"]),
        "opencode" => (&["--log-level", "ERROR"], &["--prompt", "one"]),
        "pi" => (&["--thinking", "off"], &["one"]),

        _ => (&["--yes"], &["one"]),
    };
    // Some agents hide their arguments from the system.
    let (program, log) = (rig.path("bin").join(rig.agent), rig.path("arguments"));
    let real = program.read_link().unwrap_or(crate::support::COTTER.into());
    let _ = fs::remove_file(program);
    let noted = r#"echo "$DEPLOY_TOKEN $*" >>"#;
    rig.install(rig.agent, &format!(r#"{noted}{}; exec {} "$@""#, log.display(), real.display()));
    rig.launch("s", &[flag, first].concat());
    rig.assert_said("s", &["one", "You said: one"]);
    let before = rig.becomes("s", "ready");
    rig.has_saved("s", "You said: one");

    let holder = rig.folder("s").holder().unwrap();
    rig.end([rig.daemon(), holder], SIGKILL);
    assert_eq!(rig.becomes("s", "asleep")["id"], before["id"]);
    assert!(rig.ok(&["screen", "s"]).contains("You said: one"));
    assert_eq!(said(&rig.events("s")), ["one", "You said: one"]);
    assert_eq!(rig.answer_to("two"), "You said: two");
    let note = rig.becomes("s", "ready")["note"].to_string();
    assert_eq!(note.contains("does not ask"), ["codex", "cotter"].contains(&rig.agent), "{note}");

    let processes = rig.processes();
    until(|| rig.output(&["sleep", "s"]), |output| output.status.success());
    rig.end(processes, 0);
    assert_eq!(rig.answer_to("three"), "You said: three");
    rig.assert_said(
        "s",
        &["one", "You said: one", "two", "You said: two", "three", "You said: three"],
    );
    assert_eq!(rig.session("s")["conversation"], before["conversation"]);

    let runs = fs::read_to_string(log).unwrap();
    let runs: Vec<_> = runs.lines().filter(|run| run.contains(&flag.join(" "))).collect();
    assert!(runs.len() == 3 && runs.iter().all(|run| run.starts_with(SECRET)), "{runs:?}");
    let found = rig.program("grep").args(["-rl", SECRET, "../state"]).output().unwrap();
    assert_eq!((found.status.code(), &found.stdout[..]), (Some(1), &b""[..]));
}

pub fn one_that_was_typed_comes_back_in_its_shell(rig: Rig) {
    rig.ok(&["new", "-d", "--name", "s", "bash"]);
    rig.run("mv ~/.codex ~/elsewhere; cp ~/.claude.json ~/elsewhere");
    rig.type_line(
        "s",
        &format!("CLAUDE_CONFIG_DIR=~/elsewhere CODEX_HOME=~/elsewhere {}", rig.agent),
    );
    until(|| rig.session("s"), |session| session["agent"] == rig.agent);
    assert_eq!(rig.answer_to("one"), "You said: one");
    until(|| rig.folder("s").typed(), Option::is_some);
    rig.cut_power();

    assert_eq!(rig.answer_to("two"), "You said: two");
    rig.assert_said("s", &["one", "You said: one", "two", "You said: two"]);
    rig.enter("s", "/exit");
    until(|| rig.session("s"), |session| session["agent"].is_null());
    rig.ok(&["keys", "s", "--text", "echo $((6 * 7))x\r"]);
    rig.shows("s", "42x");
}

pub fn it_stays_awake_while_it_is_needed(rig: Rig) {
    let refuses = |why: &str| {
        until(
            || rig.output(&["sleep", "s"]),
            |output| {
                assert_eq!(output.status.code(), Some(1));
                String::from_utf8_lossy(&output.stderr).contains(why)
            },
        )
    };
    rig.launch("s", &["--allowedTools", "Bash(sleep:*)"]);
    rig.enter("s", "[[slow:600]]");
    refuses("is working");
    rig.drive(&["interrupt", "s"]);
    rig.enter("s", &rig.risky("touch made"));
    rig.request_about("touch made");
    refuses("needs a person");

    rig.drive(&["send", "s", "queued", "--queue"]);
    rig.cut_power();
    assert_eq!(rig.becomes("s", "asleep")["queued"], 1);
    let mut terminal = Terminal::attach(&rig, &["s"], 100, 30);
    terminal.shows("You said: queued");
    rig.becomes("s", "ready");
    refuses("terminal attached");
    terminal.detach();
    assert!(!rig.path("project/made").exists());

    rig.answer_to(r#"[[tool:Bash {"command": "sleep 600", "run_in_background": true} ]]"#);
    rig.becomes("s", "ready");
    refuses("in the background");

    rig.cut_power();
    assert!(rig.shell("rm ~/.claude/projects/*/*.jsonl").status().unwrap().success());
    rig.fails(&["send", "s", "more"], 1, "is gone, so session s stays asleep");
    rig.becomes("s", "asleep");
}

pub fn it_is_woken_in_the_blank_conversation_that_it_was_left_in(rig: Rig) {
    rig.launch("s", &[]);
    rig.answer_to("one");
    let first = rig.conversation("s");
    if rig.agent != "pi" {
        until(|| rig.session("s"), |session| session["title"].to_string().contains("Mock title"));
    }
    rig.enter("s", "/new");
    let heard = || (rig.ok(&["status", "s"]), fs::read_to_string(rig.folder("s").spool()).unwrap());
    until(heard, |(_, spool)| spool.contains(r#""left""#));
    // As it quits, it no longer shows where it is.
    until(|| rig.output(&["sleep", "s"]), |output| output.status.success());
    rig.answer_to("afresh");
    rig.assert_said("s", &["afresh", "You said: afresh"]);
    assert_eq!(said(&rig.events(&first)), ["one", "You said: one"]);
}

pub fn it_is_followed_and_woken_in_the_folder_that_it_went_to(rig: Rig) {
    rig.init_repository();
    rig.launch(
        "s",
        if rig.agent == "claude" {
            &["--allowedTools", "Bash,EnterWorktree"]
        } else {
            &["-C", "."]
        },
    );
    rig.answer_to("one");
    let folder = if rig.agent == "claude" {
        rig.answer_to(r#"go [[tool:EnterWorktree {"name": "own"}]]"#);
        rig.path("project/.claude/worktrees/own")
    } else {
        rig.enter("s", "/cd src");
        rig.shows("s", "project/src");
        rig.path("project/src")
    };
    assert_eq!(rig.answer_to("two"), "You said: two");
    until(|| rig.session("s"), |session| session["cwd"].as_str() == folder.to_str());
    rig.cut_power();
    rig.answer_to(&rig.calling("touch began"));
    assert!(folder.join("began").exists());
}
