//! Starting, listing, naming and ending sessions.

use std::fs;

use cotter_os::signals::SIGKILL;
use serde_json::json;

use crate::support::{Puppet, Terminal, World, is_alive, pid, signal, until};

#[test]
fn a_session_is_listed_as_it_was_asked_for() {
    let world = World::new();
    let options = ["--name", "one", "--cwd", "../home", "--size", "90x30", "--group", "g"];
    let script = "printf '\\033]0;a title\\007'; pwd; stty size; echo pid $$; read _";
    let id = world.ok(&[&["new", "-d"], &options[..], &["sh", "-c", script]].concat());
    let screen = world.shows("one", "pid");
    let session = until(|| world.session("one"), |session| session["title"] == "a title");

    assert_eq!(screen, format!("{}\n30 90\npid {}\n", world.env["HOME"], pid(&session)));
    assert_eq!(session["id"], id.trim());
    assert_eq!(session["argv"], json!(["sh", "-c", script]));
    assert_eq!(session["cwd"], world.env["HOME"]);
    assert_eq!(world.ok(&["screen", &id[..5]]), screen, "found by the start of its id");
    assert_eq!(world.get("/v1/sessions")[0]["id"], id.trim());
    assert!(world.ok(&[]).lines().nth(1).unwrap().starts_with("one "));
}

#[test]
fn with_no_command_it_is_a_login_shell_named_after_that() {
    let world = World::new();
    world.ok(&["new", "-d"]);
    world.ok(&["new", "-d"]);
    assert_eq!(world.names(&[]), ["sh", "sh-2"]);
    world.ok(&["keys", "sh", "--text", "echo \"[$0]\"", "Enter"]);
    world.shows("sh", "[-sh]");
}

#[test]
fn mistakes_are_named_and_harm_nothing() {
    let world = World::new();
    let other = Puppet::start(&world, "taken");
    world.write("project/plain", "");
    for (arguments, code, cause) in [
        (&["new", "-d", "no-such-program"][..], 1, "not found on PATH"),
        (&["new", "-d", "./plain"], 1, "not executable"),
        (&["new", "-d", "ls -l"], 1, "words apart"),
        (&["new", "-d", "--cwd", "nowhere"], 1, "nowhere: No such file"),
        (&["new", "-d", "--cwd", "plain"], 1, "Not a directory"),
        (&["new", "-d", "--name", "taken"], 1, "is taken"),
        (&["new", "-d", "--name", "a/b"], 2, "slash"),
        (&["new", "-d", "--size", "0x0"], 2, "COLUMNSxROWS"),
        (&["new", "-d", "--size", "99999x5"], 2, "COLUMNSxROWS"),
        (&["new", "sh"], 2, "add -d"),
        (&["attach", "taken"], 2, "needs a terminal"),
        (&["attach", "nobody"], 4, "no session is called"),
        (&["kill", "taken", "nobody"], 4, "no session is called"),
        (&["kill", "taken", "--signal", "NOPE"], 2, "a signal is"),
        (&["keys", "taken", "hello"], 2, "not a key"),
        (&["rm", "taken"], 1, "still running"),
        (&["read", "taken"], 1, "has no conversation"),
    ] {
        world.fails(arguments, code, cause);
    }
    assert_eq!(world.names(&["--all"]), ["taken"]);
    assert_eq!(world.home().ids().len(), 1, "no folder is left behind");
    world.ok(&["keys", "taken", "a", "Enter", "C-c", "Up"]);
    assert_eq!(other.input_up_to("A"), "a\r\x03\x1b[A");
}

#[test]
fn a_mistake_in_the_config_is_shown_with_its_place() {
    let world = World::new();
    world.write("state/config.toml", "detach_key = 'x'");
    world.fails(&["new", "-d"], 1, "config.toml");
}

#[test]
fn of_many_who_race_for_a_name_one_gets_it() {
    let world = World::new();
    let start = |_| world.cotter(&["new", "-d", "--name", "x", "cat"]).output().unwrap();
    let winners = std::thread::scope(|scope| {
        let racers: Vec<_> = (0..10).map(|index| scope.spawn(move || start(index))).collect();
        racers
            .into_iter()
            .map(|racer| racer.join().unwrap())
            .filter(|racer| racer.status.success())
            .count()
    });
    assert_eq!((winners, world.names(&["--all"]).len()), (1, 1));
}

#[test]
fn an_exit_is_kept_though_the_daemon_was_down() {
    let world = World::new();
    world.start("job", "seq 200; read _; echo last words; exit 7");
    world.ok(&["daemon", "stop"]);
    world.ok(&["keys", "job", "Enter"]);
    until(|| world.folder("job").holder(), Option::is_none);

    assert_eq!(world.session("job")["exit_code"], 7);
    assert_eq!(world.names(&[]), [""; 0]);
    let numbers: String = (1..=200).map(|number| format!("{number}\n")).collect();
    assert_eq!(world.ok(&["screen", "job", "--history"]), numbers + "\nlast words\n");
    world.fails(&["keys", "job", "a"], 1, "has ended");
}

#[test]
fn a_name_is_free_again_after_an_exit_and_the_newest_holds_it() {
    let world = World::new();
    world.start("job", "echo first");
    world.becomes("job", "exited");
    world.start("job", "echo second; cat");
    world.shows("job", "second");
    world.ok(&["rename", "job", "other"]);
    assert_eq!(world.ok(&["screen", "job"]), "first\n");
    world.fails(&["rename", "job", "other"], 1, "is taken");
    world.ok(&["rm", "job"]);
    assert_eq!(world.names(&["--all"]), ["other"]);
}

#[test]
fn kill_ends_the_whole_tree_however_it_resists() {
    let world = World::new();
    let script =
        "trap '' HUP TERM; (setsid sleep 900 & echo $!); sleep 900 & echo $!; echo $$ up; wait";
    world.start("tree", script);
    let pids: Vec<u32> =
        world.shows("tree", "up").split_whitespace().filter_map(|pid| pid.parse().ok()).collect();
    assert!(pids.len() == 3 && pids.iter().all(|&pid| is_alive(pid)));
    world.ok(&["kill", "tree"]);
    assert!(!pids.into_iter().any(is_alive));
    assert_eq!(world.session("tree")["exit_code"], 128 + SIGKILL);
}

#[test]
fn kill_spares_a_session_and_a_daemon_that_were_started_from_inside() {
    let world = World::new();
    world.start("outer", "read _; cotter new -d --name inner cat; echo done; cat");
    world.ok(&["daemon", "stop"]);
    world.ok(&["keys", "outer", "Enter"]);
    world.shows("outer", "done");
    let daemon = world.daemon();
    world.ok(&["kill", "outer"]);
    assert_eq!((world.names(&[]), world.daemon()), (vec!["inner".to_owned()], daemon));
}

#[test]
fn a_single_signal_may_be_survived() {
    let world = World::new();
    world.start("job", "trap 'echo got it' USR1; echo up; while :; do read _; done");
    world.shows("job", "up");
    world.ok(&["kill", "job", "--signal", "usr1"]);
    world.shows("job", "got it");
    assert_eq!(world.names(&[]), ["job"]);
}

#[test]
fn a_group_is_listed_and_killed_together() {
    let world = World::new();
    for (name, group) in [("a", "one"), ("b", "two"), ("c", "one")] {
        world.ok(&["new", "-d", "--name", name, "--group", group, "cat"]);
    }
    assert_eq!(world.names(&["--group", "one"]), ["a", "c"]);
    world.ok(&["kill", "--group", "one"]);
    assert_eq!(world.names(&[]), ["b"]);
}

#[test]
fn an_ephemeral_session_leaves_nothing() {
    let world = World::new();
    for (name, ending) in [("ends", &["keys", "ends", "C-d"][..]), ("killed", &["kill", "killed"])]
    {
        world.ok(&["new", "-d", "--ephemeral", "--name", name, "sh", "-c", "seq 5000; cat"]);
        world.shows(name, "5000");
        // An ordinary session with later output has saved, so this one would have too.
        world.start("ordinary", "echo hi; cat");
        until(|| world.folder("ordinary").last_info(), Option::is_some);
        world.ok(&["kill", "ordinary"]);
        world.ok(&["rm", "ordinary"]);

        let folder = world.folder(name);
        let mut files: Vec<_> =
            fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().file_name()).collect();
        files.sort();
        assert_eq!(files, ["holder.log", "lock", "session.json", "socket"]);
        assert_eq!(world.ok(&["screen", name, "--history"]).lines().count(), 5000);
        world.ok(ending);
        until(|| folder.path().exists(), |exists| !exists);
        assert_eq!(world.names(&["--all"]), [""; 0]);
    }
}

#[test]
fn a_killed_holder_leaves_the_screen_that_it_last_saved() {
    let world = World::new();
    world.start("job", "echo saved; cat");
    until(|| world.folder("job").last_info(), Option::is_some);
    signal(world.folder("job").holder().unwrap(), SIGKILL);
    let session = world.becomes("job", "asleep");
    assert!(session["exit_code"].is_null() && session["note"].as_str().unwrap().contains("killed"));
    assert_eq!(world.ok(&["screen", "job"]), "saved\n");
}

#[test]
fn following_the_list_shows_each_change_across_a_restart() {
    let world = World::new();
    world.start("a", "cat");
    let follower = world.follow(&["ls", "--follow"]);
    follower.until(|lines| lines.len() == 1);
    world.ok(&["rename", "a", "b"]);
    follower.until(|lines| lines.len() == 2);
    world.kill_daemon();
    world.ok(&["kill", "b"]);
    let lines = follower.until(|lines| lines.len() == 3);
    let seen: Vec<_> =
        lines.iter().map(|line| format!("{} {}", line["name"], line["activity"])).collect();
    assert_eq!(seen, [r#""a" "ready""#, r#""b" "ready""#, r#""b" "exited""#]);
}

#[test]
fn a_title_stays_text_in_the_list() {
    let world = World::new();
    world.ok(&["new", "-d", "sh", "-c", "cat #\x1b]52;c;aGk=\x07\nsecond line"]);
    let mut terminal = Terminal::run(world.cotter(&["ls"]), 200, 24);
    assert_eq!(terminal.exit_code(), Some(0));
    assert_eq!(terminal.shows("␛]52;c;aGk=␇ second line").lines().count(), 2);
}

#[test]
fn a_brief_ephemeral_session_started_from_inside_another_is_seen_whole() {
    let world = World::new();
    world.start("outer", "cotter new --ephemeral sh -c 'echo brief; exit 3'; echo status $?; cat");
    assert_eq!(world.shows("outer", "status"), "brief\nstatus 3\n");
}
