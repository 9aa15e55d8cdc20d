use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use cotter_agents::spool::{Lead, Spool};
use serde_json::{Value, json};

use super::{World, until};

/// A session that cotter takes for Claude Code, whose transcript, hooks and reports are the test's.
pub struct StandIn<'a> {
    world: &'a World,
    name: &'a str,
    pub id: String,
    pub transcript: PathBuf,
}

const TIME: &str = "2025-01-01T10:00:00.000Z";

pub fn prompt(text: &str) -> Value {
    json!({
        "type": "user", "uuid": "u", "timestamp": TIME, "origin": {"kind": "human"},
        "message": {"role": "user", "content": text},
    })
}

/// A reply that ends its turn.
pub fn answer(text: &str) -> Value {
    json!({
        "type": "assistant", "uuid": "a", "timestamp": TIME,
        "message": {
            "id": format!("response to {:.40}", text), "model": "m", "stop_reason": "end_turn",
            "content": [{"type": "text", "text": text}],
            "usage": {"input_tokens": 10, "output_tokens": 2},
        },
    })
}

pub fn call(id: &str) -> Value {
    json!({"type": "assistant", "uuid": "c", "message": {"id": id, "content": [
        {"type": "tool_use", "id": id, "name": "Agent", "input": {"description": "Look"}},
    ]}})
}

/// As if it were written now.
pub fn dated(mut record: Value) -> Value {
    record["timestamp"] = jiff::Timestamp::now().to_string().into();
    record
}

impl<'a> StandIn<'a> {
    pub fn start(world: &'a World, name: &'a str) -> Self {
        Self::start_in(world, name, "")
    }

    /// Its program goes in that folder below `bin`, where it need not take the real one's place.
    pub fn start_in(world: &'a World, name: &'a str, folder: &str) -> Self {
        // Each line of the pipe is the payload of a hook.
        let hooks = r#"while read -r line; do echo "$line" | "$COTTER_PROGRAM" hook claude >>"$pipe.done"; done <>"$pipe""#;
        let script = format!(
            r#"pipe=$COTTER_FOLDER/hook; mkfifo "$pipe"; {hooks} & stty raw -echo; echo started; exec cat"#
        );
        let program = format!("{folder}claude");
        world.install(&program, &script);
        let path = world.path("bin").join(&program).display().to_string();
        world.ok(&["new", "-d", "--name", name, if folder.is_empty() { &program } else { &path }]);
        world.shows(name, "started");
        let Lead { id, path } =
            Spool::new(&world.folder(name).spool()).read().lead.clone().unwrap().signal;
        let transcript = path.unwrap();
        fs::create_dir_all(transcript.parent().unwrap()).unwrap();
        Self { world, name, id, transcript }
    }

    pub fn append(&self, text: &str) {
        let mut file = File::options().create(true).append(true).open(&self.transcript).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    pub fn record(&self, records: &[Value]) {
        self.append(&records.iter().map(|record| format!("{record}\n")).collect::<String>());
    }

    /// Reports a state through the terminal.
    pub fn report(&self, state: &str) {
        self.world.ok(&["keys", self.name, "--text", &format!("\x1b]7501;state={state}\x07")]);
    }

    pub fn hook(&self, name: &str, source: &str, id: &str) {
        let payload = json!({
            "hook_event_name": name, "source": source, "session_id": id,
            "transcript_path": self.transcript.with_file_name(format!("{id}.jsonl")),
        });
        let pipe = self.world.folder(self.name).path().join("hook");
        let done = || fs::read(pipe.with_extension("done")).unwrap_or_default().len();
        let before = done();
        fs::write(&pipe, format!("{payload}\n")).unwrap();
        until(done, |&done| done > before);
    }

    /// Moves to a new conversation, as `/clear` does.
    pub fn clear(&mut self, id: &str) {
        self.hook("SessionStart", "clear", id);
        self.id = id.to_owned();
        self.transcript.set_file_name(format!("{id}.jsonl"));
    }
}
