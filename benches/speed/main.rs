//! Times the release binaries: `cargo bench [-- NAME]`. `SEED` gives other inputs.
#![allow(clippy::unwrap_used, dead_code, unused_imports)]

mod conversation;
mod fleet;
mod history;
mod hosts;
mod keeper;
mod mcp;
mod samples;
#[path = "../../tests/cli/support/mod.rs"]
mod support;
mod terminal;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use support::World;

fn main() {
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let benches = [
        ("output", terminal::output as fn(&World)),
        ("keys", terminal::keys),
        ("sessions", terminal::sessions),
        ("history", history::questions),
        ("mcp", mcp::calls),
        ("followers", conversation::followers),
        ("hook", conversation::hook),
        ("wait", conversation::wait),
        ("send", conversation::send),
        ("read", conversation::read),
        ("start", conversation::start),
        ("agent", fleet::agent),
        ("wake", fleet::wake),
        ("dashboard", fleet::dashboard),
        ("thousand", fleet::thousand),
        ("ssh", hosts::ssh),
        ("hosts", hosts::twenty),
    ];
    for (name, bench) in benches {
        if wanted.as_ref().is_none_or(|wanted| wanted == name) {
            bench(&World::new());
        }
    }
}

/// A peer is timed if it is on the `PATH`.
fn find_peer(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

fn report(what: &str, mut times: Vec<Duration>) -> Duration {
    times.sort();
    let [median, p99] = [50, 99].map(|percent| times[times.len() * percent / 100]);
    println!("{what:<62} p50 {median:>9.2?}  p99 {p99:>9.2?}  ({} runs)", times.len());
    median
}

fn time(what: &str, runs: usize, mut work: impl FnMut()) -> Duration {
    let once = |_| {
        let began = Instant::now();
        work();
        began.elapsed()
    };
    report(what, (0..runs).map(once).collect())
}

fn run(mut command: Command) {
    assert!(command.stdout(Stdio::null()).status().unwrap().success());
}
