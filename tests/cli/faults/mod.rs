//! Sessions at work, while one thing after another is broken at random.
//!
//! `FAULT_SECONDS`, `FAULT_SESSIONS` and `FAULT_SEED` give other runs than the short one; `scripts/faults` is the long one.

mod blows;
mod load;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use blows::Vandal;
use load::Load;

use crate::agents::rig::Rig;
use crate::support::until;

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

/// Its descriptors, and its KiB of memory.
fn footprint(pid: u32) -> (usize, u64) {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let memory = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
    (std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(), memory.unwrap())
}

#[test]
fn nothing_dies_and_nothing_is_lost_or_doubled() {
    let (rig, is_over) = (Rig::new("cotter"), AtomicBool::new(false));
    // Only cotter's own files are on the disk that fills up: the agents are not under test.
    if let Ok(small) = std::env::var("FAULT_SANDBOX") {
        rig.run(&format!("mv ../state/* {small}; mkdir ../conversations {small}/conversations; mount --bind {small} ../state; mount --bind ../conversations ../state/conversations"));
    }
    let mut load = Load::start(&rig, setting("FAULT_SESSIONS", 9) as usize);
    let mut vandal = Vandal::new(&rig, setting("FAULT_SEED", 1));
    let (began, span) = (Instant::now(), Duration::from_secs(setting("FAULT_SECONDS", 15)));
    let Load { counters, talkers, scribes } = &mut load;
    let holders: Vec<_> =
        counters.iter().map(|counter| rig.folder(&counter.name).holder().unwrap()).collect();
    let before: Vec<_> = holders.iter().map(|&holder| footprint(holder)).collect();
    let agents: Vec<_> = talkers.iter().map(|talker| talker.name.clone()).collect();
    std::thread::scope(|scope| {
        for talker in talkers.iter_mut() {
            scope.spawn(|| talker.talk(&rig, &is_over));
        }
        let struck = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            while began.elapsed() < span {
                vandal.strike(counters, &agents, scribes);
            }
        }));
        is_over.store(true, Ordering::SeqCst);
        struck.unwrap();
    });
    println!("{:?}", vandal.tally);
    let struck = std::mem::take(&mut vandal.struck);
    drop(vandal);
    load.check(&rig, &struck);

    for (holder, (descriptors, memory)) in
        holders.into_iter().zip(before).filter(|&(holder, _)| crate::support::is_alive(holder))
    {
        until(|| footprint(holder), |now| now.0 <= descriptors + 2 && now.1 < memory + (4 << 10));
    }
    // One that has been through it holds little more than one that has not.
    drop(load);
    let worn = rig.daemon();
    let sessions = rig.names(&[]).len();
    let worn = until(|| footprint(worn), |&(descriptors, _)| descriptors < 40 + 3 * sessions);
    rig.kill_daemon();
    assert_eq!(rig.names(&[]).len(), sessions);
    let fresh = footprint(rig.daemon());
    println!("the daemon had {worn:?}, and a new one has {fresh:?}");
    assert!(worn.1 < fresh.1 + (64 << 10));
}
