//! A conversation's paths.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use cotter_agents::spool::{self, Signal};
use cotter_conversation::status::Said;
use cotter_wire::{Bytes, Verb};
use serde_json::{Value, json};

use crate::support::{DEADLINE, StandIn, Wire, World, answer, prompt};
use crate::{report, run, time};

const STREAM: &str = "Accept: text/event-stream\r\n";

/// From a change until each of its session's four followers has it, among 50 sessions.
pub fn followers(world: &World) {
    let names: Vec<_> = (0..50).map(|number| format!("s{number}")).collect();
    let agents: Vec<_> = names.iter().map(|name| StandIn::start(world, name)).collect();
    agents.iter().for_each(|agent| agent.report("idle"));
    let (heard, arrivals) = channel();
    for name in names.iter().cycle().take(200) {
        world.becomes(name, "ready");
        let mut pages =
            world.send(&format!("GET /v1/sessions/{name}/events"), STREAM, "").messages();
        pages.next();
        let heard = heard.clone();
        std::thread::spawn(move || pages.try_for_each(|_| heard.send(Instant::now())));
    }
    let measure = |what: &str, change: &mut dyn FnMut(usize)| {
        let rounds = (0..1000).flat_map(|round| {
            // Long enough for the daemon and the followers to fall asleep.
            std::thread::sleep(Duration::from_millis(5));
            let began = Instant::now();
            change(round);
            [(); 4].map(|()| arrivals.recv_timeout(DEADLINE).unwrap() - began)
        });
        report(what, rounds.collect());
    };
    measure("a line is appended, until a follower has it", &mut |round| {
        agents[round % 50].record(&[answer(&format!("{round} {}", "word ".repeat(200)))]);
    });
    let mut holders: Vec<_> = names.iter().map(|name| Wire::open(world, name)).collect();
    measure("the agent reports a state, until a follower has it", &mut |round| {
        let state = ["working", "idle"][round / 50 % 2];
        let data = Bytes(format!("\x1b]7501;state={state}\x07").into());
        holders[round % 50].ask(Verb::Write(cotter_wire::Write { data, ..Default::default() }));
    });
}

/// Inside a session, where it has a line to write.
pub fn hook(world: &World) {
    const RUNS: u32 = 1000;
    let payload = json!({"hook_event_name": "UserPromptSubmit", "prompt": "x".repeat(2000)});
    world.write("project/payload", payload.to_string());
    for (what, command) in
        [("`true`, for comparison", "/bin/true"), ("the hook, start to exit", "cotter hook claude")]
    {
        let runs = format!("for run in $(seq {RUNS}); do {command} <payload >/dev/null; done");
        world.start("s", &format!("began=$(date +%s%N); {runs}; echo $(($(date +%s%N) - began))"));
        world.ok(&["wait", "s", "--for", "exit"]);
        let total = Duration::from_nanos(world.ok(&["screen", "s"]).trim().parse().unwrap());
        println!("{what:<62} mean {:>8.2?}", total / RUNS);
    }
    assert_eq!(
        fs::read_to_string(world.folder("s").spool()).unwrap().matches("prompted").count(),
        RUNS as usize
    );
}

/// From an agent's word until a `cotter wait` that was waiting for it has exited.
pub fn wait(world: &World) {
    world.install("agy", "stty raw -echo; echo started; exec cat");
    world.ok(&["new", "-d", "--name", "s", "agy"]);
    world.shows("s", "started");
    let spool = world.folder("s").spool();
    let mut holder = Wire::open(world, "s");
    let measure = |what: &str, say: &mut dyn FnMut(Said)| {
        let round = |_| {
            say(Said::Working);
            world.becomes("s", "working");
            let mut waiting = world.cotter(&["wait", "s"]).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(Duration::from_millis(20));
            let began = Instant::now();
            say(Said::Error);
            assert_eq!(waiting.wait().unwrap().code(), Some(1));
            began.elapsed()
        };
        report(what, (0..300).map(round).collect());
    };
    measure("a hook writes its line, until `wait` has exited", &mut |said| {
        spool::append(&spool, "antigravity", Signal::Said(said)).unwrap();
    });
    measure("the agent reports a state, until `wait` has exited", &mut |said| {
        let data = Bytes(format!("\x1b]7501;state={}\x07", <&str>::from(said)).into());
        holder.ask(Verb::Write(cotter_wire::Write { data, ..Default::default() }));
    });
}

/// From the start of `cotter send` until a program has read the text from its terminal.
pub fn send(world: &World) {
    world.configure("agents.reader = { input.start = '^> ', reports = true }");
    let turn = r"printf '\033]7501;state=working\007'; sleep 0.03";
    let ready = r"printf '\r\n> \033]7501;state=idle\007'";
    world.install(
        "reader",
        &format!("stty -icanon; tee heard | while {ready}; read -r _; do {turn}; done"),
    );
    assert!(world.program("mkfifo").arg("heard").status().unwrap().success());
    world.ok(&["new", "-d", "--name", "s", "reader"]);
    let mut heard = BufReader::new(File::open(world.path("project/heard")).unwrap());
    let round = |_| {
        world.ok(&["wait", "s"]);
        std::thread::sleep(Duration::from_millis(20));
        let began = Instant::now();
        let mut sending = world.cotter(&["send", "s", "run the tests"]).spawn().unwrap();
        heard.fill_buf().unwrap();
        let time = began.elapsed();
        heard.skip_until(b'\n').unwrap();
        assert!(sending.wait().unwrap().success());
        time
    };
    report("`send` starts, until its text is in the terminal", (0..200).map(round).collect());
}

/// Turns of a prompt, three calls that each print part of this project's source, and an answer.
fn write_transcript(path: &Path, megabytes: u64) {
    let source = include_str!("../../crates/agents/src/claude/parser.rs").repeat(3);
    let recorded = include_str!("../../crates/agents/tests/transcripts/claude-2.1.358.jsonl");
    let records: Vec<Value> =
        recorded.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let like = |kind: &str| {
        records
            .iter()
            .find(|record| record["message"]["content"][0]["type"] == kind)
            .unwrap()
            .clone()
    };
    let (mut call, mut result) = (like("tool_use"), like("tool_result"));
    call["message"]["content"][0]["name"] = "Bash".into();
    let mut file = BufWriter::new(File::create(path).unwrap());
    for turn in 0.. {
        if file.get_ref().metadata().unwrap().len() >= megabytes * 1_000_000 {
            break;
        }
        writeln!(file, "{}", prompt(&format!("task {turn}"))).unwrap();
        for step in turn * 3..turn * 3 + 3 {
            let output = &source[..source.floor_char_boundary(step * 7919 % 24_000)];
            call["message"]["id"] = format!("msg_{step}").into();
            result["message"]["content"][0]["content"] = output.into();
            result["toolUseResult"] = json!({"stdout": output});
            writeln!(file, "{call}\n{result}").unwrap();
        }
        writeln!(file, "{}", answer(&format!("{turn} {}", "word ".repeat(100)))).unwrap();
    }
}

fn peak_memory(mut command: Command) -> String {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let (status, mut peak) = (format!("/proc/{}/status", child.id()), String::new());
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(&status).unwrap_or_default();
        if let Some(line) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            peak = line.trim().to_owned();
        }
    }
    peak
}

pub fn read(world: &World) {
    for (name, megabytes) in [("small", 50), ("large", 500)] {
        let agent = StandIn::start(world, name);
        write_transcript(&agent.transcript, megabytes);
        agent.report("idle");
        let file = agent.transcript.to_str().unwrap();
        for options in [&["--all"][..], &["--all", "--tool-output", "--full"], &[]] {
            let command = || world.cotter(&[&["read", file, "--json"], options].concat());
            let what = format!("read FILE --json {}, {megabytes} MB", options.join(" "));
            let seconds = time(&what, 5, || run(command())).as_secs_f64();
            println!(
                "    {:.0} MB/s, {} at most",
                megabytes as f64 / seconds,
                peak_memory(command())
            );
        }
        let last = || run(world.cotter(&["read", name, "--json"]));
        time(&format!("the last 20 of a session's {megabytes} MB"), 100, last);
        let cursor =
            world.json(&["read", name, "--recent", "40"])["cursor"].as_str().unwrap().to_owned();
        time("    the page after a cursor", 100, || {
            run(world.cotter(&["read", name, "--json", "--after", &cursor]))
        });
        time("    the same over HTTP", 100, || {
            drop(
                world.get(&format!(
                    "/v1/sessions/{name}/events?after={cursor}&types=user,assistant"
                )),
            )
        });
        let after_restart = |_| {
            world.kill_daemon();
            let began = Instant::now();
            last();
            began.elapsed()
        };
        report(
            "    the last 20, with the daemon to be started",
            (0..20).map(after_restart).collect(),
        );
    }
}

pub fn start(world: &World) {
    let names: Vec<_> = (0..100).map(|number| format!("s{number}")).collect();
    names.iter().for_each(|name| StandIn::start(world, name).report("working"));
    world.becomes("s99", "working");
    let restart = |_| {
        world.kill_daemon();
        let began = Instant::now();
        let listed = world.ok(&["ls", "--json"]);
        let time = began.elapsed();
        assert_eq!(listed.matches("\"working\"").count(), 100);
        time
    };
    report("ls of 100 agents, with the daemon to be started", (0..20).map(restart).collect());
    time("    with it running", 100, || run(world.cotter(&["ls", "--json"])));
}
