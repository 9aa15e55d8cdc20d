//! Each command, on a session of a host.

use serde_json::json;

use super::pair;
use crate::agents::rig::Rig;
use crate::assistant::{Desk, bash, call, say};
use crate::support::{StandIn, Terminal, World, answer, dated, prompt, said, until};

#[test]
fn a_session_is_started_used_and_ended_with_nothing_of_this_machines() {
    let (mut near, far) = pair();
    near.env.insert("NEAR_TOKEN", "swordfish".to_owned());
    let odd = "a b'$(touch made);\"*\n";
    let script = r#"printf '<%s> %s.\n' "$1" "$NEAR_TOKEN"; cat"#;
    let id = near.ok(&[
        "new", "-d", "--host", "far", "--name", "s $x", "--group", "g", "sh", "-c", script, "sh",
        odd,
    ]);
    let session = near.session("s $x");
    assert_eq!(
        [&session["host"], &session["cwd"], &session["argv"][4]],
        ["far", &far.env["HOME"], odd]
    );
    near.shows(id.trim(), "<a b'$(touch made);\"*\n> .");
    near.ok(&["rename", "far:s $x", "s"]);
    assert_eq!(near.json(&["status", "far:s"])["host"], "far");
    near.ok(&["keys", "far:s", "--text", "typed", "Enter"]);
    near.ok(&["wait", "far:s", "--text", "typed\ntyped"]);
    near.start("s", "cat");
    assert!(near.ok(&["ls"]).contains("\nfar:s ") && near.names(&[]) == ["s", "s"]);

    let mut terminal = Terminal::attach(&near, &["far:s"], 70, 20);
    terminal.shows("typed\ntyped");
    terminal.resize(60, 20);
    until(|| far.session("s"), |session| session["cols"] == 60);
    terminal.detach();
    terminal.becomes_clean();
    terminal.shows("cotter attach far:s");

    near.ok(&["kill", "--group", "g"]);
    assert_eq!(near.names(&[]), ["s"]);
    near.ok(&["rm", "far:s"]);
    near.fails(&["status", "far:s"], 4, "on far: no session is called \"s\"");
    near.fails(&["status", "nowhere:s"], 4, "there is no host");
    near.fails(&["new", "-d", "--host", "far", "--cwd", "gone", "cat"], 1, "gone");
    let mut terminal =
        Terminal::open(&near, &["new", "--host", "far", "sh", "-c", "echo brief; exit 3"]);
    assert_eq!(terminal.exit_code(), Some(3));
    terminal.shows("brief");
}

#[test]
fn an_agent_is_driven_and_its_needs_are_told_here() {
    let (near, far) = (World::new(), Rig::new("claude"));
    far.init_repository();
    near.configure(r#"notify.command = 'cat >>"$HOME/told"'"#);
    near.add_host("far", &far);
    near.ok(&["new", "-d", "--host", "far", "--name", "s", "--cwd", "../project", "claude"]);
    near.fails(&["send", "far:s", &far.risky("touch made"), "--wait"], 3, "cotter status far:s");
    let request = far.request_about("touch made");
    until(
        || near.run("cat ~/told; true"),
        |told| told.contains(r#""event":"attention""#) && told.contains(r#""host":"far""#),
    );
    let dashboard = Terminal::open(&near, &[]);
    dashboard.shows("› far:s blocked");
    dashboard.type_in("v");
    dashboard.shows("esc to cancel");

    let by_agent = near
        .cotter(&["approve", "far:s", "--request", &request])
        .env("CLAUDECODE", "1")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&by_agent.stderr).contains("a person should answer"));
    near.ok(&["approve", "far:s", "--request", &request]);
    near.ok(&["wait", "far:s"]);
    assert!(near.ok(&["diff", "far:s", "--stat"]).contains("made"));
    until(|| near.output(&["sleep", "far:s"]), |output| output.status.success());
    assert_eq!(near.ok(&["send", "far:s", "again", "--wait"]), "You said: again\n");
    near.ok(&["wait", "far:s"]);
    assert_eq!(said(&near.json_lines(&["read", "far:s"])), said(&far.events("s")));
    let range = ["--raw", "--offset", "10", "--bytes", "5000"];
    assert_eq!(
        near.ok(&[&["read", "far:s"], &range[..]].concat()),
        far.ok(&[&["read", "s"], &range[..]].concat())
    );

    let conversation = format!("far:{}", far.conversation("s"));
    near.ok(&["kill", "far:s"]);
    assert!(near.ok(&["export", &conversation]).contains("You said: again"));
    let resumed = near.ok(&["resume", "-d", &conversation]);
    assert_eq!(near.ok(&["send", resumed.trim(), "last", "--wait"]), "You said: last\n");
}

#[test]
fn a_copied_conversation_counts_once_and_so_does_what_either_copy_has_added() {
    let (near, far) = pair();
    let spoken = |minute: u8, text: &str| {
        let time = json!(format!("2026-03-04T12:{minute:02}:00Z"));
        [prompt(text), answer(text)]
            .map(|mut record| {
                record["timestamp"] = time.clone();
                format!("{record}\n")
            })
            .concat()
    };
    let file = |id| format!("home/.claude/projects/p/{id}.jsonl");
    near.write(&file("copied"), spoken(1, "word one") + &spoken(2, "here"));
    far.write(&file("copied"), spoken(1, "word one") + &spoken(3, "there") + &spoken(4, "and on"));
    far.write(&file("other"), spoken(5, "word two"));

    let all = |words: &[&str]| near.json(&[words, &["--all-hosts"]].concat());
    assert_eq!(near.json(&["usage"])["total"]["requests"], 2);
    for by in ["day", "block", "model", "agent"] {
        let report = all(&["usage", "--by", by]);
        assert_eq!([&report["total"]["input"], &report["rows"][0]["requests"]], [50, 5], "{by}");
    }
    let brief = |list: serde_json::Value, field| {
        list.as_array()
            .unwrap()
            .iter()
            .map(|one| json!([one["host"], one[field]]))
            .collect::<Vec<_>>()
    };
    assert_eq!(brief(all(&["history"]), "id"), [json!(["far", "other"]), json!(["far", "copied"])]);
    assert_eq!(all(&["search", "word"]).as_array().unwrap().len(), 4);

    far.cut_link();
    let left = near.output(&["history", "--all-hosts"]);
    assert!(
        left.status.success() && String::from_utf8_lossy(&left.stderr).contains("far is left out")
    );
}

#[test]
fn hosts_that_name_each_other_show_each_session_once() {
    let (near, far) = pair();
    far.add_host("near", &near);
    let agent = StandIn::start(&near, "own");
    agent.record(&[dated(prompt("go"))]);
    far.start("theirs", "cat");
    until(|| near.names(&[]), |names| *names == ["own", "theirs"]);
    near.fails(&["status", "far:near:own"], 4, "no session");
    near.ok(&["host", "rm", "far"]);
    assert_eq!(
        (near.names(&[]), far.session("theirs")["activity"].as_str()),
        (vec!["own".to_owned()], Some("ready"))
    );
}

#[test]
fn the_built_in_agents_tools_run_on_a_host() {
    let (desk, far) = (Desk::new(), World::new());
    desk.add_host("far", &far);
    far.write("home/app/AGENTS.md", "Speak of the far side.");
    far.write("home/app/a.txt", "one\n");
    desk.model.will([
        call("edit", json!({"path": "a.txt", "edits": [{"oldText": "one", "newText": "eins"}]})),
        call("write", json!({"path": "deep/b.txt", "content": "x".repeat(300_000)})),
        call("read", json!({"path": "missing"})),
        bash("cat a.txt; wc -c deep/b.txt; env >variables"),
        say("Done."),
    ]);
    desk.ask("go", &["--yes", "--host", "far", "--cwd", "app"]);
    let seen = desk.model.heard().pop().unwrap().body.to_string();
    assert!(
        ["the far side", r"eins\n300000 deep/b.txt"].iter().all(|text| seen.contains(text)),
        "{seen:.3000}"
    );
    assert!(
        !far.run("cat ~/app/variables").contains("API_KEY") && !desk.path("project/deep").exists()
    );
    desk.model.will([bash("touch again"), say("Still there.")]);
    desk.ask("more", &["--yes", "--continue"]);
    assert!(far.path("home/app/again").exists());

    let tool = |name: &str, arguments: serde_json::Value, options: &str| {
        desk.write("arguments", arguments.to_string());
        serde_json::from_str::<serde_json::Value>(
            &desk.run(&format!("cotter tool {name} {options} <../arguments; true")),
        )
        .unwrap()
    };
    let here = format!("--cwd {}", far.env["HOME"]);
    for (name, arguments) in [
        ("read", json!({"path": "missing"})),
        ("read", json!({"path": "app"})),
        ("read", json!({"path": "app/deep/b.txt"})),
        ("bash", json!({"command": "exit 7"})),
    ] {
        assert_eq!(tool(name, arguments.clone(), "--host far"), tool(name, arguments, &here));
    }
    let spill =
        tool("bash", json!({"command": "seq 100000"}), "--host far")["details"]["full_output_path"]
            .clone();
    assert_eq!(std::fs::read_to_string(spill.as_str().unwrap()).unwrap().lines().count(), 100_000);
}
