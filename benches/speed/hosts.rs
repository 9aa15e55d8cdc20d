//! Other machines.

use std::time::{Duration, Instant};

use cotter_os::process::{children, signal};
use cotter_os::signals::{SIGKILL, SIGSTOP};

use crate::fleet::{await_text, start_many};
use crate::support::{COTTER, Sshd, Terminal, World};
use crate::{report, run, time};

fn echo(what: &str, terminal: &Terminal) {
    terminal.shows("ready");
    let round = |_| {
        std::thread::sleep(Duration::from_millis(5));
        let (from, began) = (terminal.display().received.len(), Instant::now());
        terminal.type_in("x");
        await_text(terminal, from, "x");
        began.elapsed()
    };
    report(what, (0..300).map(round).collect());
}

/// Through a real sshd on loopback.
pub fn ssh(near: &World) {
    const ECHO: &str = "stty raw -echo; echo ready; exec cat";
    let far = World::new();
    let _sshd = Sshd::start(near, &far, "");
    far.install("cotter", &format!("exec {COTTER} \"$@\""));
    near.ok(&["host", "add", "far", "box"]);
    far.start("s", ECHO);
    echo(
        "echo through `ssh -t`",
        &Terminal::run(near.shell(&format!("exec ssh -t box '{ECHO}'")), 80, 24),
    );
    echo("echo through `attach far:s`", &Terminal::open(near, &["attach", "far:s"]));
    for (world, session) in [(&far, "s"), (near, "far:s")] {
        for words in [&["status", session][..], &["screen", session], &["keys", session, "x"]] {
            time(&words.join(" "), 50, || run(world.cotter(words)));
        }
    }
}

pub fn twenty(near: &World) {
    let all: Vec<_> = (0..20).map(|_| World::new()).collect();
    for (number, far) in all.iter().enumerate() {
        start_many(far, 50);
        near.ok(&["host", "add", &format!("h{number}"), "--via", &format!("exec {}", far.entry())]);
    }
    let list = |what| {
        std::thread::sleep(Duration::from_secs(1));
        time(what, 10, || assert_eq!(near.ok(&["ls"]).lines().count(), 1001))
    };
    list("ls of 20 hosts with 50 sessions each");
    let hung = &children(near.daemon())[..2];
    hung.iter().for_each(|&bridge| signal(bridge, SIGSTOP).unwrap());
    list("    two have just hung");
    crate::support::until(
        || near.ok(&["ls"]).matches(" unreachable ").count(),
        |&count| count >= 100,
    );
    list("    they are known to be unreachable");
    // Or it would start each of their daemons again.
    near.kill_daemon();
    hung.iter().for_each(|&bridge| _ = signal(bridge, SIGKILL));
}
