//! What a session inherits, and the places and upgrades that cotter has to cope with.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use cotter_os::signals::SIGKILL;

use crate::support::{COTTER, Puppet, Terminal, World, is_alive, signal, until};

#[test]
fn a_session_gets_its_callers_variables_less_any_identity() {
    let mut world = World::new();
    world.env.insert("NO_COLOR", "of the daemon".into());
    world.daemon();
    world.env.remove("NO_COLOR");
    let dropped = [
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_SESSION_ID",
        "TMUX",
    ];
    world.env.extend(dropped.map(|name| (name, "1".to_owned())));
    world.env.extend(
        [("CLAUDE_CONFIG_DIR", "/kept"), ("TOKEN", "s3cret"), ("TERM", "xterm-ghostty")]
            .map(|(name, value)| (name, value.to_owned())),
    );

    world.start("outer", "cotter new -d --name inner cat; echo done; cat");
    world.shows("outer", "done");
    for session in ["outer", "inner"] {
        let variables = world.variables(session);
        let own = format!("COTTER_SESSION={}", world.folder(session).id);
        for wanted in [
            "CLAUDE_CONFIG_DIR=/kept",
            "TOKEN=s3cret",
            "TERM=xterm-256color",
            "COLORTERM=truecolor",
            &own,
        ] {
            assert!(
                variables.iter().any(|variable| variable == wanted),
                "{session} lacks {wanted}"
            );
        }
        for name in dropped.into_iter().chain(["NO_COLOR"]) {
            assert!(
                !variables.iter().any(|variable| variable.starts_with(&format!("{name}="))),
                "{name}"
            );
        }
    }
    let search = world.program("grep").args(["-r", "s3cret", "../state"]).output().unwrap();
    assert_eq!(search.status.code(), Some(1), "no value is stored: {search:?}");
}

#[test]
fn a_session_gets_its_callers_limits_and_nothing_that_is_open() {
    let world = World::new();
    let look = "umask; ulimit -n; ls /proc/$$/fd; grep SigIgn /proc/$$/status; cat";
    let script = format!(
        "umask 027; ulimit -Sn 200; trap '' INT HUP; cotter new -d --name s sh -c '{look}' 7</dev/null"
    );
    assert!(world.shell(&script).output().unwrap().status.success());
    let screen = world.shows("s", "SigIgn");
    let words: Vec<_> = screen.split_whitespace().collect();
    assert_eq!(words[..6], ["0027", "200", "0", "1", "2", "SigIgn:"]);
    assert!(words[6].ends_with("0000000"), "only the C library's own signals may be ignored");
}

#[test]
fn a_daemon_started_under_a_small_limit_serves_many_sessions() {
    let world = World::new();
    assert!(world.shell("ulimit -Sn 32; cotter daemon start").output().unwrap().status.success());
    (0..40).for_each(|_| drop(world.ok(&["new", "-d", "cat"])));
    let listed = world.json(&["ls"]);
    assert_eq!(
        listed.as_array().unwrap().iter().filter(|session| session["activity"] == "ready").count(),
        40
    );
}

#[test]
fn the_ssh_agent_is_that_of_the_last_login_to_bring_one() {
    let mut world = World::new();
    world.env.insert("SSH_AUTH_SOCK", "/first/login".into());
    world.start("s", "echo up; cat");
    let variables = world.variables("s");
    let link =
        variables.iter().find_map(|variable| variable.strip_prefix("SSH_AUTH_SOCK=")).unwrap();
    assert_eq!(fs::read_link(link).unwrap(), Path::new("/first/login"));

    world.env.insert("SSH_AUTH_SOCK", "/second/login".into());
    Terminal::attach(&world, &["s"], 80, 24).detach();
    world.env.remove("SSH_AUTH_SOCK");
    Terminal::attach(&world, &["s"], 80, 24).detach();
    assert_eq!(fs::read_link(link).unwrap(), Path::new("/second/login"));
}

#[test]
fn a_deep_home_and_a_long_name_work() {
    let mut world = World::new();
    let deep = world.path(&"a rather deep folder/".repeat(12));
    world.env.insert("COTTER_HOME", deep.display().to_string());
    let name = "n".repeat(200);
    world.start(&name, "echo up; cat");
    Terminal::attach(&world, &[&name], 80, 24).shows("up");
    assert_eq!(world.names(&[]), [name]);
}

#[test]
fn state_is_private_and_lies_in_the_xdg_folder_by_default() {
    let mut world = World::new();
    let state = world.path("home/.local/state/cotter");
    world.env.insert("COTTER_HOME", state.display().to_string());
    assert!(
        world
            .cotter(&["new", "-d", "cat"])
            .env_remove("COTTER_HOME")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(world.names(&[]), ["cat"]);
    for entry in fs::read_dir(state).unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o777, 0o700, "{entry:?}");
    }
}

#[test]
fn sockets_that_a_cleaner_removed_come_back() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    let daemon = world.daemon();
    fs::remove_file(world.folder("s").path().join("socket")).unwrap();
    fs::remove_file(cotter_api::socket::path(&world.home())).unwrap();
    assert_eq!(world.session("s")["activity"], "ready");
    world.ok(&["keys", "s", "x"]);
    puppet.input_up_to("x");
    until(|| is_alive(daemon), |is_alive| !is_alive);
}

#[test]
fn an_upgrade_that_deletes_the_old_binaries_breaks_nothing() {
    let world = World::new();
    let (link, own) = (world.path("bin/cotter"), Path::new(COTTER).parent().unwrap());
    let install = |version: &str| {
        fs::create_dir(world.path(version)).unwrap();
        let mut copy = world.program("cp");
        copy.args([own.join("cotter"), own.join("cotter-hold"), world.path(version)]);
        assert!(copy.status().unwrap().success());
        let _ = fs::remove_file(&link);
        symlink(world.path(version).join("cotter"), &link).unwrap();
    };
    install("1.0");
    world.install("claude", "read _; cotter new -d --name later cat; echo status $?; cat");
    assert!(world.shell("cotter new -d claude && cotter ls").output().unwrap().status.success());
    install("2.0");
    fs::remove_dir_all(world.path("1.0")).unwrap();

    world.ok(&["keys", "claude", "Enter"]);
    world.shows("claude", "status 0");
    assert_eq!(world.names(&[]), ["claude", "later"]);
    assert!(world.variables("claude").contains(&format!("COTTER_PROGRAM={}", link.display())));
}

#[test]
fn a_recorded_pid_that_now_belongs_to_a_stranger_means_nothing() {
    let world = World::new();
    world.start("s", "echo up; cat");
    let folder = world.folder("s");
    let program = until(|| folder.last_info(), Option::is_some).unwrap().pid;
    world.kill_daemon();
    signal(folder.holder().unwrap(), SIGKILL);
    until(|| folder.holder(), Option::is_none);

    // As after a reboot: sockets and locks lie about, and the pid has been handed out again.
    let mut stranger = world.program("sleep").arg("900").spawn().unwrap();
    let record = folder.path().join("screen.json");
    let saved = fs::read_to_string(&record).unwrap();
    fs::write(
        record,
        saved.replace(&format!("\"pid\":{program}"), &format!("\"pid\":{}", stranger.id())),
    )
    .unwrap();
    let session = world.session("s");
    assert!(session["pid"].is_null() && session["activity"] == "asleep");
    world.ok(&["kill", "s"]);
    world.start("s", "cat");
    assert!(is_alive(stranger.id()));
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
}

#[test]
fn with_no_cotter_home_the_daemon_reads_the_usual_config() {
    let mut world = World::new();
    world.env.insert("COTTER_HOME", world.path("home/.local/state/cotter").display().to_string());
    world.write("home/.config/cotter/config.toml", "agents.cat.input.start = '^> '");
    world.run("unset COTTER_HOME; cotter new -d cat");
    crate::support::until(|| world.session("cat"), |session| session["agent"] == "cat");
}

#[test]
fn a_secret_among_the_arguments_is_not_listed() {
    let world = World::new();
    world.ok(&[
        "new",
        "-d",
        "sh",
        "-c",
        "cat",
        "--api-key",
        "open-sesame",
        "PIN_TOKEN=abc123",
        "plain",
    ]);
    assert_eq!(
        world.session("sh")["argv"],
        serde_json::json!([
            "sh",
            "-c",
            "cat",
            "--api-key",
            "[masked]",
            "PIN_TOKEN=[masked]",
            "plain"
        ])
    );
}
