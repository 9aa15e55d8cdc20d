//! The daemon comes when needed, and can go at any moment.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{
    Puppet, StandIn, Terminal, World, answer, is_alive, pid, prompt, said, until,
};

#[test]
fn twenty_racing_commands_start_one_daemon() {
    let world = World::new();
    let start =
        |_| world.cotter(&["daemon", "start", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let racers: Vec<_> = (0..20).map(start).collect();
    let outputs = racers.into_iter().map(|racer| racer.wait_with_output().unwrap().stdout);
    let pids: BTreeSet<_> =
        outputs.map(|output| pid(&serde_json::from_slice(&output).unwrap())).collect();
    assert_eq!(pids, BTreeSet::from([world.daemon()]));
    world.fails(&["daemon", "run"], 1, "already running");
}

#[test]
fn stopping_and_restarting_leave_sessions_running() {
    let world = World::new();
    world.fails(&["daemon", "status"], 1, "");
    world.start("s", "cat");
    let (first, before) = (world.daemon(), world.session("s"));
    assert_ne!(pid(&world.json(&["daemon", "restart"])), first);
    let second = pid(&world.json(&["daemon", "status"]));
    world.ok(&["daemon", "stop"]);
    world.fails(&["daemon", "status"], 1, "");
    until(|| is_alive(first) || is_alive(second), |is_alive| !is_alive);
    assert_eq!(world.session("s"), before);
}

#[test]
fn a_hundred_kills_lose_and_double_nothing() {
    const KILLS: usize = 100;
    const LINES: usize = 200;
    let world = World::new();
    let (puppet, agent) = (Puppet::start(&world, "s"), StandIn::start(&world, "agent"));
    let terminal = Terminal::attach(&world, &["s"], 80, 24);
    let follower = world.follow(&["read", "agent", "--all", "--follow"]);
    let before = pid(&world.session("s"));

    let (mut output, mut typed, mut messages) = (String::new(), String::new(), Vec::new());
    for round in 0..KILLS {
        let lines: String = (0..LINES).map(|line| format!("{round}.{line}\r\n")).collect();
        let (keys, asked, answered) =
            (format!("<{round}>"), format!("q{round}"), format!("a{round}"));
        std::thread::scope(|scope| {
            scope.spawn(|| lines.split_inclusive('\n').for_each(|line| puppet.print(line)));
            scope.spawn(|| terminal.type_in(&keys));
            agent.record(&[prompt(&asked)]);
            world.kill_daemon();
            agent.record(&[answer(&answered)]);
        });
        (output, typed) = (output + &lines, typed + &keys);
        messages.extend([asked, answered]);
    }

    terminal.shows(&format!("{}.{}", KILLS - 1, LINES - 1));
    assert!(terminal.text().lines().eq(output.lines()));
    assert_eq!(puppet.input_up_to(&format!("<{}>", KILLS - 1)), typed);
    assert_eq!(pid(&world.session("s")), before);
    world.ok(&["kill", "agent"]);
    let events = follower.finish();
    assert_eq!(said(&events), messages);
    assert_eq!(events, world.json_lines(&["read", "agent", "--all"]));
}

#[test]
fn bad_requests_get_clear_answers() {
    let world = World::new();
    world.start("s", "cat");
    let daemon = world.daemon();
    let mut socket = world.daemon_socket();
    socket.write_all(b"\x01\x02\xff garbage\r\n\r\n").unwrap();
    let mut opening = [0; 12];
    socket.read_exact(&mut opening).unwrap();
    assert_eq!(&opening, b"HTTP/1.1 400");

    for (request, body, status, cause) in [
        ("GET /v2/sessions", "", 404, "openapi.json"),
        ("GET /v1/sessions/nobody", "", 404, "no session is called"),
        ("GET /v1/sessions/..%2F..%2Fetc", "", 404, "no session is called"),
        ("GET /v1/sessions?all=perhaps", "", 400, "all"),
        ("GET /v1/sessions/s/events", "", 409, "has no conversation"),
        ("GET /v1/sessions/s/events?after=x", "", 400, "not a cursor"),
        ("GET /v1/conversations/nothing/events", "", 404, "is called"),
        ("POST /v1/sessions", "{", 400, "JSON"),
        ("PATCH /v1/sessions/s", r#"{"name": "a/b"}"#, 400, "slash"),
        ("DELETE /v1/sessions/s", "", 409, "still running"),
    ] {
        let (answered, problem) = world.send(request, "", body).answer();
        assert_eq!(answered, status, "{request}: {problem}");
        assert!(problem["message"].as_str().unwrap().contains(cause), "{request}: {problem}");
    }
    assert_eq!((world.names(&[]), world.daemon()), (vec!["s".to_owned()], daemon));
}

#[test]
fn every_reference_in_the_api_description_resolves() {
    fn references(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(items) => items.iter().flat_map(references).collect(),
            Value::Object(fields) => {
                fields.values().flat_map(references).chain(value["$ref"].as_str()).collect()
            }
            _ => Vec::new(),
        }
    }
    let api = World::new().get("/v1/openapi.json");
    assert_ne!(api["paths"]["/v1/sessions/{session}/events"]["get"], json!(null));
    for reference in references(&api) {
        assert!(api.pointer(&reference[1..]).is_some(), "{reference}");
    }
}
