//! What it does unasked, and where its keys go.

use serde_json::json;

use super::{Desk, KEY, MODELS, bash, call, say};

#[test]
fn with_nobody_to_ask_it_stays_in_its_folder_and_runs_nothing() {
    let desk = Desk::new();
    desk.write("home/secret", "swordfish");
    std::os::unix::fs::symlink(desk.path("home"), desk.path("project/link")).unwrap();
    std::os::unix::fs::symlink(desk.path("home/made"), desk.path("project/dangling")).unwrap();
    let write = |path| call("write", json!({"path": path, "content": "x"}));
    let read = |path| call("read", json!({"path": path}));
    let edit = call(
        "edit",
        json!({"path": "link/secret", "edits": [{"oldText": "fish", "newText": "s"}]}),
    );
    let refused = [
        bash("touch ../home/made"),
        write("../home/made"),
        write("link/made"),
        write("dangling"),
        write("new/../../home/made"),
        write(".git/hooks/pre-commit"),
        read("~/secret"),
        read("link/secret"),
        read("@link/secret"),
        edit,
    ];
    desk.model.will(refused.iter().cloned().chain([write("deep/own"), say("Some of it.")]));
    let output = desk.output(&["--json", "agent", "-p", "go"]);
    let answered: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), answered["refused"].as_array().unwrap().len()),
        (Some(3), refused.len()),
        "{answered}"
    );
    assert!(!desk.path("home/made").exists() && !desk.path("project/.git").exists());
    assert!(!desk.model.last().contains("swordfish"));
    assert_eq!([desk.read("home/secret"), desk.read("project/deep/own")], ["swordfish", "x"]);
}

#[test]
fn the_config_allows_each_kind_by_itself() {
    let desk = Desk::with(MODELS[0], "allow = ['commands']\ncommand_prefix = 'NAME=made'");
    desk.model.will([
        bash("touch $NAME"),
        call("write", json!({"path": "../outside", "content": ""})),
        say("Half."),
    ]);
    desk.fails(&["agent", "-p", "go"], 3, "outside");
    assert!(desk.path("project/made").exists() && !desk.path("outside").exists());
}

#[test]
fn a_key_reaches_no_command_and_no_file() {
    let desk = Desk::new();
    desk.write("project/.env", format!("TOKEN={KEY}\n"));
    desk.model.will([bash("env >variables; cat .env"), say("Seen.")]);
    let url = desk.model.url.replace("//", "//me:hunter2@");
    desk.ask(&format!("my key is {KEY}"), &["--yes", "--base-url", &url]);
    let saved = std::fs::read_to_string(&desk.saved()[0]).unwrap();
    assert!(
        saved.contains("TOKEN=[key removed]") && !saved.contains(KEY) && !saved.contains("hunter2")
    );
    assert!(!desk.read("project/variables").contains(KEY));
}

#[test]
fn what_stands_for_a_key_is_never_written_over_it() {
    let desk = Desk::new();
    desk.write("project/.env", format!("TOKEN={KEY}\n"));
    let write =
        |path| call("write", json!({"path": path, "content": "TOKEN=[key removed]\nPORT=1\n"}));
    desk.model.will([write(".env"), write("notes"), say("Done.")]);
    desk.ask("add a port", &[]);
    assert_eq!(desk.read("project/.env"), format!("TOKEN={KEY}\n"));
    assert!(
        desk.model.last().contains("must not be written") && !desk.path("project/notes").exists()
    );
}

#[test]
fn piped_text_follows_the_prompt() {
    let desk = Desk::new();
    desk.model.will([say("Fine.")]);
    assert!(
        desk.shell("echo the patch | cotter agent -p review").output().unwrap().status.success()
    );
    assert!(desk.model.last().contains(r"review\n\nthe patch"));
}

#[test]
fn a_chain_of_links_too_long_to_follow_leads_nowhere() {
    let desk = Desk::new();
    desk.write("home/private", "marmalade");
    desk.run("ln -s ~/private 1; for n in $(seq 39); do ln -s $n $((n + 1)); done; cat 40");
    desk.model.will([call("read", json!({"path": "40"})), say("Done.")]);
    desk.ask("look", &[]);
    assert!(
        desk.model.last().contains("Nothing was done") && !desk.model.last().contains("marmalade")
    );
}
