mod http;
pub mod mcp;
mod puppet;
mod sshd;
mod stand_in;
mod terminal;
mod wire;
mod world;

use std::time::{Duration, Instant};

pub use http::Pending;
pub use puppet::Puppet;
use serde_json::Value;
pub use sshd::Sshd;
pub use stand_in::{StandIn, answer, call, dated, prompt};
pub use terminal::Terminal;
pub use wire::Wire;
pub use world::{COTTER, Follower, World};

/// Only a failing test waits this long.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// Waits until `look` succeeds, and fails with its last complaint.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Result<T, String>) -> T {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        match look() {
            Ok(found) => return found,
            Err(complaint) => assert!(began.elapsed() < DEADLINE, "gave up waiting: {complaint}"),
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

/// Waits until what `look` sees is right, and returns that.
#[track_caller]
pub fn until<T: std::fmt::Debug>(mut look: impl FnMut() -> T, is_right: impl Fn(&T) -> bool) -> T {
    eventually(|| match look() {
        seen if is_right(&seen) => Ok(seen),
        seen => {
            let seen = format!("{seen:?}");
            Err(seen[seen.floor_char_boundary(seen.len().saturating_sub(6000))..].to_owned())
        }
    })
}

pub fn signal(pid: u32, signal: i32) {
    cotter_os::process::signal(pid, signal).unwrap();
}

/// A zombie counts as gone once its other threads are: nothing in a container may collect it.
pub fn is_alive(pid: u32) -> bool {
    let is_remains =
        |status: String| status.contains("State:\tZ") && status.contains("Threads:\t1\n");
    !std::fs::read_to_string(format!("/proc/{pid}/status")).map_or(true, is_remains)
}

pub fn pid(described: &Value) -> u32 {
    described["pid"].as_u64().unwrap() as u32
}

/// Each event as `type: text`, or the like.
pub fn outline(events: &[Value]) -> Vec<String> {
    let line = |event: &Value| {
        let kind = event["type"].as_str().unwrap();
        match ["text", "name", "outcome"].iter().find_map(|field| event[field].as_str()) {
            Some(detail) => format!("{kind}: {detail}"),
            None => kind.to_owned(),
        }
    };
    events.iter().map(line).collect()
}

/// The texts of the prompts and answers.
pub fn said(events: &[Value]) -> Vec<&str> {
    let messages =
        events.iter().filter(|event| event["type"] == "user" || event["type"] == "assistant");
    messages.map(|event| event["text"].as_str().unwrap()).collect()
}
