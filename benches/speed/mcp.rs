//! Each kind of call to `cotter mcp`, on an open connection.

use serde_json::json;

use crate::samples::{Samples, append};
use crate::support::mcp::Client;
use crate::support::{StandIn, World};
use crate::time;

pub fn calls(world: &World) {
    crate::fleet::start_many(world, 99);
    let (agent, mut samples) = (StandIn::start(world, "s"), Samples::new());
    for _ in 0..5000 {
        append(&agent.transcript, &samples.claude_turn(&agent.id, jiff::Timestamp::now(), 7));
    }
    agent.report("idle");
    let text = samples.output(Samples::log_line, 1_000_000);
    world.write("project/log", &text);

    time("the MCP server starts and greets", 20, || drop(Client::start(world, &[])));
    let mut client = Client::start(world, &["--tools"]);
    for (tool, what, arguments) in [
        ("session_list", "100 sessions", json!({})),
        ("session_read", "20,000 records", json!({"session": "s"})),
        ("session_screen", "one screen", json!({"session": "s"})),
        ("read", "1 MB", json!({"path": "log"})),
        ("write", "1 MB", json!({"path": "log", "content": text})),
        ("bash", "`true`", json!({"command": "true"})),
    ] {
        time(&format!("    {tool}, {what}"), 50, || {
            drop(client.call(tool, arguments.clone()).unwrap())
        });
    }
}
