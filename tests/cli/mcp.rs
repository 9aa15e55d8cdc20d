//! The MCP server, spoken to as a client would, with the built-in agent to drive.

use serde_json::json;

use crate::assistant::{Desk, bash, say};
use crate::support::mcp::Client;
use crate::support::{World, is_alive, until};

#[test]
fn it_offers_no_way_to_approve_and_says_which_tools_change_things() {
    let world = World::new();
    let usual = Client::start(&world, &[]).tools();
    assert_eq!(
        usual.join(" "),
        "history_search session_interrupt! session_kill! session_list session_read session_screen session_send! session_start! session_wait"
    );
    let mut more = Client::start(&world, &["--tools"]).tools();
    more.retain(|tool| !usual.contains(tool));
    assert_eq!(more, ["bash!", "edit!", "read", "write!"]);
}

#[test]
fn an_agent_is_started_prompted_read_and_ended() {
    let desk = Desk::new();
    desk.model.will([
        say("Marmalade."),
        bash("touch made"),
        say("Made."),
        say("long ".repeat(20_000).leak()),
    ]);
    let mut client = Client::start(&desk, &[]);
    client.json("session_start", json!({"agent": "cotter", "name": "w", "prompt": "one"}));
    assert_eq!(client.json("session_wait", json!({"session": "w"}))["answer"], "Marmalade.");

    let held = client.json("session_send", json!({"session": "w", "text": "two"}));
    assert!(held["needs_a_person"].as_str().unwrap().contains("touch made"), "{held}");
    client.json("session_send", json!({"session": "w", "text": "1", "now": true, "wait": false}));
    assert!(
        client
            .call("session_screen", json!({"session": "w"}))
            .unwrap()
            .contains("Run this command?")
    );
    desk.ok(&["queue", "w", "--cancel", "p3"]);
    assert!(!desk.path("project/made").exists());
    desk.ok(&[
        "approve",
        "w",
        "--request",
        desk.session("w")["attention"]["request_id"].as_str().unwrap(),
    ]);
    assert_eq!(
        client.json("session_wait", json!({"session": "w", "prompt": held["prompt"]}))["answer"],
        "Made."
    );

    let long = client.call("session_send", json!({"session": "w", "text": "three"})).unwrap();
    assert!(long.len() < 31_000 && long.contains("left out"));
    let read = client.call("session_read", json!({"session": "w"})).unwrap();
    assert!(read.len() < 3000 && read.contains("Marmalade.") && !read.contains('\x1b'), "{read}");
    let hit = client.json("history_search", json!({"query": "marmalade"}))["hits"][0].clone();
    let found = client
        .call("session_read", json!({"session": hit["conversation"], "after": hit["after"]}))
        .unwrap();
    assert!(found.contains("Marmalade."), "{found}");
    assert_eq!(client.json("session_kill", json!({"session": "w"}))["activity"], "exited");
}

#[test]
fn by_default_it_starts_only_known_agents_and_drives_only_its_own() {
    let desk = Desk::new();
    desk.start("theirs", "cat");
    let mut client = Client::start(&desk, &[]);
    client.refuses(
        "session_start",
        json!({"command": ["claude", "--dangerously-skip-permissions"]}),
        "start_any_command",
    );
    client.refuses("session_start", json!({"agent": "sh"}), "claude");
    client.refuses(
        "session_start",
        json!({"agent": "cotter", "model": "--yes"}),
        "not the name of a model",
    );
    client.refuses("session_start", json!({"agent": "cotter", "args": ["--yes"]}), "args");
    client.json("session_start", json!({"agent": "cotter", "name": "mine"}));
    for (client, session) in [(&mut client, "theirs"), (&mut Client::start(&desk, &[]), "mine")] {
        client.refuses(
            "session_send",
            json!({"session": session, "text": "hi"}),
            "you did not start",
        );
        client.refuses("session_interrupt", json!({"session": session}), "you did not start");
        client.refuses("session_kill", json!({"session": session}), "you did not start");
    }
    let listed = client.json("session_list", json!({}))["sessions"].clone();
    assert_eq!([&listed[0]["yours"], &listed[1]["yours"]], [true, false]);

    desk.configure("[mcp]\nstart_any_command = true\ndrive_any_session = true");
    let mut client = Client::start(&desk, &[]);
    client.json("session_start", json!({"command": ["cat"]}));
    client.json("session_kill", json!({"session": "theirs"}));
}

#[test]
fn a_command_ends_with_the_client_that_ran_it() {
    let world = World::new();
    let mut client = Client::start(&world, &["--tools"]);
    client.call("write", json!({"path": "a", "content": "hello"})).unwrap();
    assert_eq!(client.call("read", json!({"path": "a"})).unwrap(), "hello");
    let command = json!({"command": "echo $$ >new; mv new pid; exec sleep 600"});
    client.write(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "bash", "arguments": command}}));
    let pid = until(|| std::fs::read_to_string(world.path("project/pid")), Result::is_ok).unwrap();
    drop(client);
    assert!(!is_alive(pid.trim().parse().unwrap()));
}

#[test]
fn an_agent_on_a_host_is_started_and_driven() {
    let (near, far) = (World::new(), Desk::new());
    near.add_host("far", &far);
    far.model.will([say("From afar.")]);
    let mut client = Client::start(&near, &[]);
    client.json("session_start", json!({"agent": "cotter", "host": "far", "name": "w"}));
    assert_eq!(client.json("session_list", json!({}))["sessions"][0]["name"], "far:w");
    assert_eq!(
        client.json("session_send", json!({"session": "far:w", "text": "go"}))["answer"],
        "From afar."
    );
    for tool in ["session_read", "session_screen"] {
        until(
            || client.call(tool, json!({"session": "far:w"})).unwrap(),
            |shown| shown.contains("From afar."),
        );
    }
    let hits = client.json("history_search", json!({"query": "afar", "all_hosts": true}));
    assert!(
        client
            .call("session_read", json!({"session": hits["hits"][0]["conversation"]}))
            .unwrap()
            .contains("From afar.")
    );
    far.start("theirs", "cat");
    client.refuses("session_kill", json!({"session": "far:theirs"}), "did not start");
}
