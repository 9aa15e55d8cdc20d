//! The work that goes on, and what must be true of it afterwards.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::agents::rig::Rig;
use crate::support::{Follower, StandIn, answer, pid, prompt, said, until};

const REAL: [&str; 4] = ["claude", "codex", "pi", "opencode"];
const COUNT: &str = "echo from 0; n=0; while sleep 0.25; do echo $((n += 1)); done";

/// Prints numbers.
pub struct Counter {
    pub name: String,
    pub pid: u32,
}

/// An agent that is given numbered prompts.
pub struct Talker {
    pub name: String,
    pid: u32,
    acknowledged: Vec<String>,
}

/// A transcript that is written, cut and swapped under a follower.
pub struct Scribe<'a> {
    pub agent: StandIn<'a>,
    follower: Follower,
    name: String,
    written: u32,
}

pub struct Load<'a> {
    pub counters: Vec<Counter>,
    pub talkers: Vec<Talker>,
    pub scribes: Vec<Scribe<'a>>,
}

impl Talker {
    pub fn talk(&mut self, rig: &Rig, is_over: &AtomicBool) {
        for number in (0..).take_while(|_| !is_over.load(Ordering::SeqCst)) {
            let text = format!("prompt {number}");
            // As a script would: once more under the same key, and then on to the next.
            let send = || {
                rig.output(&["send", &self.name, &text, "--key", &text, "--timeout", "30s"])
                    .status
                    .success()
            };
            if send() || send() {
                self.acknowledged.push(text);
            }
            std::thread::sleep(Duration::from_secs(if REAL.contains(&&*self.name) {
                5
            } else {
                1
            }));
        }
    }

    fn describe(&self, rig: &Rig) -> String {
        let shown =
            ["status", "queue", "screen"].map(|verb| rig.output(&[verb, &self.name]).stdout);
        String::from_utf8_lossy(&shown.concat()).into_owned()
    }

    fn check(&self, rig: &Rig) -> usize {
        // A prompt that a killed holder has cut off may have been left in its box.
        until(
            || {
                (
                    rig.output(&["send", &self.name, "last", "--wait", "--replace-draft"]),
                    self.describe(rig),
                )
            },
            |(sent, _)| sent.status.success(),
        );
        let events = rig.events(&self.name);
        let prompts = events
            .iter()
            .filter(|event| event["type"] == "user")
            .map(|event| event["text"].as_str().unwrap());
        let numbers: Vec<u32> = prompts
            .clone()
            .filter_map(|text| text.strip_prefix("prompt "))
            .map(|number| number.parse().unwrap())
            .collect();
        assert!(numbers.is_sorted_by(|a, b| a < b), "{}: {numbers:?}", self.name);
        let lost: Vec<_> = self
            .acknowledged
            .iter()
            .filter(|text| !prompts.clone().any(|recorded| recorded == *text))
            .collect();
        assert!(lost.is_empty(), "{} has lost {lost:?}", self.name);
        self.acknowledged.len()
    }
}

impl Counter {
    fn check(&self, rig: &Rig) {
        assert_eq!(pid(&rig.session(&self.name)), self.pid, "{}", self.name);
        let history = until(
            || rig.ok(&["screen", &self.name, "--history"]),
            |history| history.contains("from 0\n1\n"),
        );
        for life in history.split("from 0\n").skip(1) {
            let numbers: Vec<usize> =
                life.split_whitespace().map(|number| number.parse().unwrap()).collect();
            assert!(
                numbers.iter().zip(1..).all(|(&number, due)| number == due),
                "{}: {numbers:?}",
                self.name
            );
        }
    }
}

impl Scribe<'_> {
    /// Two records that no other turn has.
    pub fn turn(&mut self) -> String {
        self.written += 1;
        format!(
            "{}\n{}\n",
            prompt(&format!("ask {}", self.written)),
            answer(&format!("tell {}", self.written))
        )
    }

    fn check(&self, rig: &Rig) {
        let recorded = rig.json_lines(&["read", self.agent.transcript.to_str().unwrap(), "--all"]);
        let since_reset = |events: &[Value]| {
            said(events.rsplit(|event| event["type"] == "reset").next().unwrap()) == said(&recorded)
        };
        self.follower.until(since_reset);
        assert_eq!(said(&rig.events(&self.name)), said(&recorded));
    }
}

impl<'a> Load<'a> {
    /// A third of each kind. The real agents come in as there are more.
    pub fn start(rig: &'a Rig, sessions: usize) -> Self {
        let talker = |number: usize| {
            let real = REAL.get(number).filter(|_| number < sessions.div_ceil(12));
            let name = real.map_or(format!("agent{number}"), |name| name.to_string());
            rig.ok(&[
                &["new", "-d", "--name", &name][..],
                real.map_or(&["cotter", "agent"][..], std::slice::from_ref),
            ]
            .concat());
            rig.ok(&["send", &name, "first", "--wait"]);
            Talker { pid: pid(&rig.session(&name)), name, acknowledged: Vec::new() }
        };
        let counter = |number| {
            let name = format!("count{number}");
            rig.ok(&["new", "-d", "--name", &name, "sh", "-c", COUNT]);
            Counter { pid: pid(&rig.session(&name)), name }
        };
        let scribe = |number| {
            let name = format!("scribe{number}");
            let agent = StandIn::start_in(rig, name.clone().leak(), "stand-ins/");
            agent.append("");
            Scribe {
                agent,
                follower: rig.follow(&["read", &name, "--all", "--follow"]),
                name,
                written: 0,
            }
        };
        let third = sessions / 3;
        Self {
            talkers: (0..third).map(talker).collect(),
            scribes: (0..third).map(scribe).collect(),
            counters: (2 * third..sessions).map(counter).collect(),
        }
    }

    /// `struck` are those whose holders were killed.
    pub fn check(&self, rig: &Rig, struck: &HashSet<String>) {
        for talker in self.talkers.iter().filter(|talker| !struck.contains(&talker.name)) {
            assert_eq!(pid(&rig.session(&talker.name)), talker.pid, "{}", talker.name);
        }
        let acknowledged: usize = self.talkers.iter().map(|talker| talker.check(rig)).sum();
        println!("{acknowledged} prompts were acknowledged");
        assert!(acknowledged >= self.talkers.len());
        self.counters.iter().for_each(|counter| counter.check(rig));
        self.scribes.iter().for_each(|scribe| scribe.check(rig));
    }
}
