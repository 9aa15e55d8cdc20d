//! Many sessions on one machine, and starting and waking agents.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::{Terminal, World};
use crate::{report, run, time};

const AGENT: [&str; 5] = ["agent", "-m", "openai/model", "--base-url", "http://127.0.0.1:9"];

pub fn start_many(world: &World, count: usize) {
    assert!(
        world
            .shell(&format!("for _ in $(seq {count}); do cotter new -d cat; done >/dev/null"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(world.names(&[]).len(), count);
}

fn field(pid: u32, file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
        .unwrap()
}

/// Until the terminal has been sent some text.
pub fn await_text(terminal: &Terminal, from: usize, text: &str) {
    while !String::from_utf8_lossy(&terminal.display().received[from..]).contains(text) {
        std::thread::sleep(Duration::from_micros(20));
    }
}

fn open(command: Command, text: &str) -> (Duration, Terminal) {
    let (began, terminal) = (Instant::now(), Terminal::run(command, 120, 40));
    await_text(&terminal, 0, text);
    (began.elapsed(), terminal)
}

pub fn agent(world: &World) {
    let start = |_| open(world.cotter(&AGENT), "❯");
    report(
        "the built-in agent starts, until it takes input",
        (0..30).map(|round| start(round).0).collect(),
    );
    println!("    in {} KiB", field(start(0).1.pid, "status", "VmRSS:"));
}

/// With the quickest agent there is, so that nearly all of it is cotter's.
pub fn wake(world: &World) {
    world.ok(&[&["new", "-d", "--name", "s", "cotter"], &AGENT[..]].concat());
    let round = |_| {
        world.ok(&["wait", "s"]);
        world.ok(&["sleep", "s"]);
        let began = Instant::now();
        run(world.cotter(&["wake", "s"]));
        run(world.cotter(&["wait", "s"]));
        began.elapsed()
    };
    report("`wake` and `wait`, until the built-in agent is ready", (0..30).map(round).collect());
}

pub fn dashboard(world: &World) {
    start_many(world, 200);
    let start = || open(world.cotter(&[]), "help");
    report("the dashboard's first frame, with 200 sessions", (0..30).map(|_| start().0).collect());
    let (_, terminal) = start();
    let wakeups = || {
        [terminal.pid, world.folder("cat").holder().unwrap()]
            .map(|pid| field(pid, "status", "voluntary_ctxt_switches:"))
    };
    let (daemon, pause) =
        (world.daemon(), |seconds| std::thread::sleep(Duration::from_secs(seconds)));
    let all =
        || wakeups().iter().sum::<u64>() + field(daemon, "status", "voluntary_ctxt_switches:");
    pause(2);
    let before = all();
    pause(10);
    println!("    {} wake-ups of it, the daemon and a holder in 10 idle seconds", all() - before);
}

pub fn thousand(world: &World) {
    start_many(world, 1000);
    for options in [&[][..], &["--json"]] {
        time(&format!("ls {} of 1,000 sessions", options.concat()), 50, || {
            run(world.cotter(&[&["ls"], options].concat()))
        });
    }
    time("    one more, started and ended", 20, || {
        run(world.shell("cotter new -d -n more cat && cotter kill more"))
    });
    println!("    the daemon has {} KiB", field(world.daemon(), "status", "VmRSS:"));
}
