//! State folders as earlier versions left them, after a power cut. Each must open, whole, for ever.
//!
//! A folder is never edited. Each was made under `/mnt/example`, and a new one is added when a format changes.

use serde_json::json;

use crate::agents::rig::Rig;
use crate::support::{said, until};

fn restore(version: &str) -> Rig {
    let mut rig = Rig::new("cotter");
    let stored = format!("{}/tests/cli/stored/{version}", env!("CARGO_MANIFEST_DIR"));
    let root = rig.path("").display().to_string();
    rig.run(&format!(r"cp -r '{stored}/.' ../state; find ../state -name '*.json*' -exec sed -i 's|/mnt/example/|{root}|g' {{}} +"));
    // The database has this path, whose transcript was deleted.
    rig.world.env.insert("CLAUDE_CONFIG_DIR", "/mnt/example/claude".to_owned());
    rig
}

#[test]
fn that_of_0_1_0_opens() {
    let rig = restore("0.1.0");
    let numbers: String = (1..=9000).map(|number| format!("{number}\n")).collect();
    assert_eq!(rig.ok(&["screen", "job", "--history"]), numbers + "done\n");
    assert!(rig.ok(&["screen", "job", "--ansi"]).contains("1mdone"));
    assert_eq!(rig.folder("job").last_info().unwrap().exit.unwrap().code, 3);

    let usage = &rig.json(&["usage", "--agent", "claude", "--by", "conversation"])["rows"][0];
    assert_eq!(
        json!(["title", "input", "output", "cache_read", "cache_write"].map(|field| &usage[field])),
        json!(["named", 1000, 200, 30, 4])
    );
    let token = &rig.json(&["devices"])[0];
    assert_eq!(
        json!([token["name"], token["read_only"], token["session"]]),
        json!(["script", true, rig.session("agent")["id"]])
    );
    assert_eq!(rig.session("theirs")["host"], "far");

    assert_eq!(rig.session("agent")["activity"], "asleep");
    let before = ["Count them. [[bash:seq 3]]", "Done.", "Thanks", "You said: Thanks", "[[hang]]"];
    assert_eq!(said(&rig.events("agent")), before);
    rig.ok(&["send", "agent", "Thanks", "--key", "first"]);
    let after = [&before[..], &["Later", "You said: Later"]].concat();
    until(|| rig.events("agent"), |events| said(events) == after);
}
