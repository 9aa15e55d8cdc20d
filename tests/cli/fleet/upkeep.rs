//! The service, upgrades, pruning, completions and the status line.

use std::fs;

use crate::support::{COTTER, World, is_alive, pid, until};

#[test]
fn the_service_holds_no_secret_and_leaves_holders_alone() {
    let mut world = World::new();
    let odd = world.path("home/100% \"odd\" <$x>").display().to_string();
    world.env.extend([("CODEX_HOME", odd.clone()), ("API_TOKEN", "swordfish".to_owned())]);
    world.install("systemctl", "echo \"$*\" >>~/told");
    world.ok(&["service", "install"]);
    let path = world.path("home/.config/systemd/user/cotter.service");
    let unit = fs::read_to_string(&path).unwrap();
    assert!(unit.contains("KillMode=process") && unit.contains(r#"100%% \"odd\""#), "{unit}");
    assert!(!unit.contains("swordfish") && world.run("cat ~/told").contains("enable"));
    world.ok(&["service", "remove"]);
    assert!(!path.exists() && world.run("cat ~/told").contains("disable"));

    let read = r#"import plistlib, sys
job = plistlib.loads(sys.stdin.buffer.read())
print(job["ProgramArguments"][0], job["AbandonProcessGroup"], job["EnvironmentVariables"]["CODEX_HOME"])"#;
    assert_eq!(
        world.run(&format!("cotter service print launchd | python3 -c '{read}'")),
        format!("{COTTER} True {odd}")
    );
}

#[test]
fn the_services_daemon_takes_over_from_one_that_a_command_started() {
    let world = World::new();
    world.start("job", "cat");
    let (first, program) = (world.daemon(), pid(&world.session("job")));
    let mut service = world.cotter(&["daemon", "run", "--wait"]).spawn().unwrap();
    assert_eq!(world.daemon(), first);
    world.ok(&["daemon", "stop"]);
    until(
        || world.output(&["--json", "daemon", "status"]).stdout,
        |said| String::from_utf8_lossy(said).contains(&format!(":{},", service.id())),
    );
    assert_eq!(pid(&world.session("job")), program);
    world.ok(&["daemon", "stop"]);
    service.wait().unwrap();
}

#[test]
fn a_newer_command_replaces_the_daemon_and_an_older_one_does_not() {
    let world = World::new();
    world.start("job", "cat");
    let (first, program) = (world.daemon(), pid(&world.session("job")));
    let follower = world.follow(&["ls", "--follow"]);
    follower.until(|lines| lines.len() == 1);
    world.write("state/daemon/version", "999.0.0 0\n");
    assert_eq!(world.daemon(), first);
    world.write("state/daemon/version", "0.0.0 0\n");
    assert_eq!(pid(&world.session("job")), program);
    until(|| is_alive(first), |is_alive| !is_alive);
    world.ok(&["rename", "job", "same"]);
    follower.until(|lines| lines.len() == 2);
}

#[test]
fn those_that_ended_long_ago_are_forgotten_and_no_sleeper_is() {
    let world = World::new();
    world.configure("keep_ended = '1s'");
    world.start_shell("sleeper");
    world.ok(&["sleep", "sleeper"]);
    world.start("old", "true");
    let folder = world.folder("old");
    // Pruning follows an ending.
    let look = || {
        world.start("tick", "true");
        world.ok(&["wait", "tick", "--for", "exit"]);
        folder.path().exists()
    };
    until(look, |exists| !exists);
    assert_eq!(world.names(&[]), ["sleeper"]);
}

#[test]
fn a_shell_completes_the_names_of_sessions() {
    let world = World::new();
    world.start("first", "cat");
    world.start("other", "cat");
    let script = "source <(cotter completions bash); COMP_WORDS=(cotter attach fi); COMP_CWORD=2; COMP_TYPE=9
        _clap_complete_cotter cotter fi attach; echo ${COMPREPLY[@]}";
    assert_eq!(world.run(&format!("bash -c '{script}'")), "first");
}

#[test]
fn a_status_line_counts_sessions() {
    let world = World::new();
    assert_eq!(world.ok(&["ls", "--format", "{total} {cost}"]), "0 $0.00\n");
    world.start_shell("a");
    world.ok(&["sleep", "a"]);
    world.start("b#(x)", r"printf '\033]7501;state=blocked\007'; cat");
    world.becomes("b#(x)", "blocked");
    assert_eq!(
        world.ok(&["ls", "--format", "#{host} {summary}: {waiting}"]),
        "#{host} 1 blocked, 1 asleep: b__x_\n"
    );
    world.fails(&["ls", "--format", "{blokked}"], 2, "there are summary");
}
