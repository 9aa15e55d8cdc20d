//! Adding a host, and a real sshd.

use cotter_os::signals::SIGKILL;

use crate::support::{Sshd, Terminal, World, until};

#[test]
fn cotter_is_copied_there_and_a_dropped_connection_is_made_again() {
    let (near, far) = (World::new(), World::new());
    let sshd = Sshd::start(&near, &far, "");
    near.fails(&["host", "add", "far", "box"], 1, "it has no cotter; --install copies");
    assert_eq!(near.ok(&["--json", "host", "ls"]), "[]\n");
    near.ok(&["host", "add", "far", "box", "--install"]);
    near.ok(&["host", "rm", "far"]);
    near.ok(&["host", "add", "a $(b)", "box"]);

    let terminal = Terminal::open(
        &near,
        &[
            "new",
            "--host",
            "a $(b)",
            "--name",
            "s",
            "sh",
            "-c",
            "echo \"$0 in $PWD\"; cat",
            "`id` '",
        ],
    );
    terminal.shows(&format!("`id` ' in {}", far.env["HOME"]));
    far.end(sshd.connections(), SIGKILL);
    far.type_line("s", "meanwhile");
    terminal.shows("meanwhile\nmeanwhile");
    terminal.type_in("back\r");
    assert!(terminal.shows("back\nback").ends_with("/home\nmeanwhile\nmeanwhile\nback\nback"));
}

#[test]
fn a_login_that_needs_a_person_is_made_on_their_terminal() {
    let (near, far) = (World::new(), World::new());
    let sshd = Sshd::start(&near, &far, "open sesame");
    far.install("cotter", &format!("echo Welcome; exec {} \"$@\"", crate::support::COTTER));
    far.start("s", "cat");
    near.fails(&["host", "add", "far", "box"], 1, "needs a person");
    let log_in = |words: &[&str]| {
        let mut terminal = Terminal::open(&near, words);
        terminal.shows("passphrase");
        terminal.type_in("open sesame\r");
        assert_eq!(terminal.exit_code(), Some(0), "{}", terminal.text());
    };
    log_in(&["host", "add", "far", "box"]);
    near.kill_daemon();
    near.lists("s", "ready");

    far.end(sshd.connections(), SIGKILL);
    until(
        || near.session("s")["note"].to_string(),
        |note| note.contains("`cotter host connect far` logs in"),
    );
    log_in(&["host", "connect", "far"]);
    near.ok(&["kill", "far:s"]);
    near.ok(&["host", "rm", "far"]);
    until(|| sshd.connections(), Vec::is_empty);
}

#[test]
fn adding_says_what_is_wrong() {
    let near = World::new();
    near.install("future", "case $1 in sh) exit 1;; esac; echo cotter-bridge 2 9.1.0");
    near.install(
        "foreign",
        "case $1 in sh) cat >/dev/null; echo cotter-says Plan9 mips;; *) exit 127;; esac",
    );
    near.install("denied", "echo 'pods \"p\" not found' >&2; exit 1");
    for (via, cause) in [
        ("future", "it has cotter 9.1.0, which this one"),
        ("foreign", "not Plan9 mips; install it there"),
        ("denied", "pods \"p\" not found"),
    ] {
        near.fails(&["host", "add", "far", "--via", via, "--install"], 1, cause);
    }
    near.fails(&["host", "add", "far", "--", "-oProxyCommand=x"], 2, "one word");
    near.fails(&["host", "add", "a:b", "box"], 2, "colon");
    near.fails(&["host", "connect", "far"], 4, "there is no host");
}
