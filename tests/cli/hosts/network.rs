//! A real sshd behind a slow wire that drops packets. These need root, and take minutes: run them with `--ignored`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::moving::{CHECKOUT, is_awake, with_changes};
use crate::agents::rig::Rig;
use crate::support::{COTTER, Sshd, Terminal, World, said, until};

struct Wire {
    _sshd: Sshd,
    script: Child,
}

impl Wire {
    /// It is cut while `far` has the file `down`.
    fn between(near: &World, far: &World) -> Self {
        let mut script = Command::new("unshare");
        script
            .args([
                "-n",
                "python3",
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/hosts/wire.py"),
            ])
            .arg(far.path("down"));
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let ends = BufReader::new(script.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let entries = <[&str; 2]>::from(ends.split_once(' ').unwrap())
            .map(|pid| format!("nsenter -n -t {pid}"));
        let sshd = Sshd::start_at("10.9.0.2", &entries, near, far, "");
        far.install("cotter", &format!("exec {COTTER} \"$@\""));
        // From here, where the mock model is.
        far.daemon();
        near.ok(&["host", "add", "far", "box"]);
        Self { _sshd: sshd, script }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        let _ = self.script.kill().and_then(|()| self.script.wait());
    }
}

#[test]
#[ignore = "needs root"]
fn output_a_follow_and_a_send_outlast_thirty_seconds() {
    let (near, far) = (World::new(), Rig::new("claude"));
    let _wire = Wire::between(&near, &far);
    far.launch("s", &[]);
    far.start("count", "for number in $(seq 4000); do echo $number; sleep 0.01; done; cat");
    let began = Instant::now();
    near.ok(&["status", "far:s"]);
    println!("`status` took {:?}", began.elapsed());
    let (terminal, follower) = (
        Terminal::attach(&near, &["far:count"], 80, 24),
        near.follow(&["read", "far:s", "--follow"]),
    );
    let first = near.follow(&["send", "far:s", "[[slow:5]]", "--wait"]);
    follower.until(|events| said(events).len() == 1);

    far.write("down", "");
    let second = near.follow(&["send", "far:s", "during the cut", "--wait"]);
    near.lists("s", "unreachable");
    sleep(Duration::from_secs(30));
    far.mend_link();

    assert!(first.finish()[0]["answer"].as_str().unwrap().starts_with("tick 1"));
    assert_eq!(second.finish()[0]["answer"], "You said: during the cut");
    let numbers: Vec<_> = (1..=4000).map(|number| number.to_string()).collect();
    until(|| terminal.text(), |text| *text == numbers.join("\n"));
    far.ok(&["kill", "s"]);
    let (followed, recorded) = (follower.finish(), far.events("s"));
    assert_eq!((said(&followed), said(&recorded).len()), (said(&recorded), 4));
}

/// Each step takes a round trip, and the cuts are closer together than that.
#[test]
#[ignore = "needs root"]
fn a_move_outlasts_a_cut_at_any_moment() {
    let try_at = |millis| {
        let (near, far) = with_changes("cotter");
        let _wire = Wire::between(&near, &far);
        let mut moving = near.cotter(&["move", "s", "far"]).spawn().unwrap();
        sleep(Duration::from_millis(millis));
        far.write("down", "");
        until(
            || {
                assert!(!(is_awake(&far) && is_awake(&near)));
                moving.try_wait().unwrap()
            },
            Option::is_some,
        );
        far.mend_link();
        until(|| near.output(&["move", "local:s", "far"]), |output| output.status.success());
        assert_eq!((far.names(&["--all"]).len(), is_awake(&near)), (1, false));
        assert_eq!(said(&far.events("s")), ["one", "You said: one"]);
        assert_eq!(
            far.run(&format!("cd {}; {CHECKOUT}", far.session("s")["cwd"])),
            near.run(CHECKOUT)
        );
    };
    std::thread::scope(|scope| {
        for first in [0, 80, 160] {
            scope.spawn(move || (first..1200).step_by(240).for_each(try_at));
        }
    });
}
