//! Checkpoints, and waking shells and commands.

use std::fs;

use cotter_os::signals::{SIGHUP, SIGKILL, SIGTERM};

use crate::support::{Terminal, World, is_alive, pid, until};

#[test]
fn a_shell_reopens_in_its_last_folder_under_its_scrollback() {
    let mut world = World::new();
    world.env.extend([("KEPT_TOKEN", "old".to_owned()), ("LOST_TOKEN", "old".to_owned())]);
    world.start_shell("s");
    world.type_line("s", "mkdir deep; cd deep; seq 3000");
    world.has_saved("s", "\n3000\n");
    let id = world.session("s")["id"].clone();
    world.cut_power();

    world.env.remove("LOST_TOKEN");
    world.env.extend([("KEPT_TOKEN", "new".to_owned()), ("OTHER", "new".to_owned())]);
    let terminal = Terminal::attach(&world, &["s"], 80, 24);
    until(|| terminal.text(), |text| text.contains("\n1\n2\n") && text.contains("\n3000\n"));
    terminal.type_in("echo \"${PWD##*/} $KEPT_TOKEN $OTHER.\"\r");
    terminal.shows("deep new .");
    let session = world.session("s");
    assert_eq!(
        (&session["id"], session["note"].as_str()),
        (&id, Some("woken without these variables: LOST_TOKEN"))
    );
}

#[test]
fn a_shutdown_puts_all_to_sleep_in_whichever_order_it_signals() {
    for holders_come_first in [true, false] {
        let world = World::new();
        world.start("job", "echo last words; exec sleep 900");
        world.start("graceful", "trap 'exit 0' TERM; echo last words; while :; do sleep 1; done");
        world.start("done", "exit 3");
        world.becomes("done", "exited");
        for name in ["job", "graceful"] {
            world.shows(name, "last words");
        }
        let mut all = world.processes();
        if !holders_come_first {
            all.reverse();
        }
        world.end(all.into_iter().chain([world.daemon()]), SIGTERM);
        for name in ["job", "graceful"] {
            world.becomes(name, "asleep");
            assert!(world.ok(&["screen", name]).starts_with("last words"));
        }
        assert_eq!(world.names(&[]), ["job", "graceful"]);
    }
}

#[test]
fn another_command_is_shown_and_only_run_again_when_asked() {
    let world = World::new();
    world.start("job", "echo run >>runs; echo deployed; cat");
    world.start_shell("shell");
    world.has_saved("job", "deployed");
    world.fails(&["sleep", "job"], 1, "could not resume");
    world.cut_power();

    world.ok(&["wake", "--all"]);
    world.becomes("shell", "ready");
    world.fails(&["wake", "job"], 1, "--rerun job");
    world.fails(&["send", "job", "go"], 1, "--rerun job");
    world.fails(&["new", "-d", "--name", "job", "cat"], 1, "job");
    let mut terminal = Terminal::open(&world, &["attach", "job"]);
    assert_eq!(terminal.exit_code(), Some(1));
    terminal.shows("deployed");
    assert_eq!(world.run("cat runs"), "run");

    world.ok(&["wake", "--rerun", "job"]);
    until(|| world.run("cat runs"), |runs| runs == "run\nrun");
}

#[test]
fn one_whose_folder_is_gone_keeps_its_record() {
    let world = World::new();
    world.run("mkdir gone; cd gone; cotter new -d --name s");
    world.type_line("s", "echo $((6 * 7))");
    world.shows("s", "42");
    world.ok(&["sleep", "s"]);
    world.run("rmdir gone");
    world.fails(&["wake", "s"], 1, "gone is gone");
    assert!(world.ok(&["screen", "s"]).contains("42"));
    world.ok(&["kill", "s"]);
    world.becomes("s", "exited");
}

#[test]
fn of_many_wakers_one_starts_it() {
    let world = World::new();
    world.install("bash", "echo run >>runs; exec cat");
    world.ok(&["new", "-d", "--name", "s", "bash"]);
    until(|| world.path("project/runs").exists(), |&exists| exists);
    world.cut_power();
    world.run(
        "for _ in 1 2 3 4 5 6; do cotter wake s || touch failed & done; wait; test ! -e failed",
    );
    world.type_line("s", "echoed");
    world.shows("s", "echoed\nechoed");
    assert_eq!(world.run("cat runs"), "run\nrun");
}

#[test]
fn a_checkpoint_torn_at_any_byte_leaves_the_one_before() {
    let world = World::new();
    world.start("job", "echo first; cat");
    world.has_saved("job", "first");
    world.type_line("job", "second");
    world.has_saved("job", "second");
    world.cut_power();
    let folder = world.folder("job");
    let file = folder.path().join("screen.json");
    let whole = fs::read(&file).unwrap();
    for end in 0..whole.len() {
        // A file system may also keep the length, and lose the bytes.
        for length in [end, whole.len()] {
            let mut torn = whole[..end].to_vec();
            torn.resize(length, 0);
            fs::write(&file, torn).unwrap();
            assert!(folder.is_asleep() && folder.screen(true, false).unwrap().starts_with("first"));
        }
    }
    assert!(world.ok(&["screen", "job"]).starts_with("first"));
}

#[test]
fn a_full_disk_leaves_the_last_checkpoint_and_the_session() {
    let world = World::new();
    world.start("job", "echo first; cat");
    world.has_saved("job", "first");
    let folder = world.folder("job");
    let draft = folder.path().join(format!("screen.json.{}~", folder.holder().unwrap()));
    std::os::unix::fs::symlink("/dev/full", &draft).unwrap();
    world.type_line("job", "second");
    // A failed write removes its draft.
    until(|| draft.is_symlink(), |is_there| !is_there);
    assert!(
        folder.record().unwrap().text(folder.path(), true, false).unwrap().starts_with("first")
    );
    world.has_saved("job", "second");
}

#[test]
fn an_idle_agent_sleeps_when_its_time_has_come_and_a_shell_does_not() {
    let world = World::new();
    world.configure("sleep_after = '1s'");
    world.start_shell("shell");
    world.ok(&[
        "new",
        "-d",
        "--name",
        "s",
        "cotter",
        "agent",
        "-m",
        "openai/m",
        "--base-url",
        "http://127.0.0.1:9",
    ]);
    world.becomes("s", "asleep");
    assert_eq!(world.session("shell")["activity"], "ready");
}

#[test]
fn a_shell_with_a_job_stays_awake() {
    let world = World::new();
    world.start_shell("s");
    world.type_line("s", "sleep 900 & echo $! >job; echo $((6 * 7))x");
    world.shows("s", "42x");
    world.fails(&["sleep", "s"], 1, "sleep running in the background");
    world.end([world.run("cat job").parse().unwrap()], SIGKILL);
    let shell = pid(&world.session("s"));
    world.ok(&["sleep", "s"]);
    assert!(!is_alive(shell));
    world.ok(&["wake", "s"]);
    world.end([pid(&world.session("s"))], SIGHUP);
    world.becomes("s", "exited");
}
