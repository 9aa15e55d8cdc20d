//! A client of `cotter mcp`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::World;

pub struct Client {
    pub server: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Client {
    pub fn start(world: &World, options: &[&str]) -> Self {
        let mut server = world
            .cotter(&["mcp"])
            .args(options)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut client =
            Self { replies: BufReader::new(server.stdout.take().unwrap()).lines(), server };
        client.request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}));
        client.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub fn write(&self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.write(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap()
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let reply = self.request("tools/call", json!({"name": name, "arguments": arguments}));
        let text = reply["result"]["content"][0]["text"]
            .as_str()
            .ok_or_else(|| reply.to_string())?
            .to_owned();
        if reply["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    pub fn json(&mut self, name: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.call(name, arguments).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn refuses(&mut self, name: &str, arguments: Value, cause: &str) {
        let refusal = self.call(name, arguments).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }

    /// Each by its name, and whether it says that it only reads.
    pub fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({}));
        let line = |tool: &Value| {
            let hints = &tool["annotations"];
            assert_ne!(hints["readOnlyHint"], hints["destructiveHint"]);
            format!(
                "{}{}",
                tool["name"].as_str().unwrap(),
                if hints["readOnlyHint"] == true { "" } else { "!" }
            )
        };
        let mut tools: Vec<_> =
            listed["result"]["tools"].as_array().unwrap().iter().map(line).collect();
        tools.sort();
        tools
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.wait();
    }
}
