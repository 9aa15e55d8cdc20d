//! Conversations outlast their process.

use std::os::unix::fs::PermissionsExt;

use super::{Desk, MODELS, Part, Step, bash, say};
use crate::support::{is_alive, said, signal, until};

#[test]
fn a_conversation_goes_on_by_folder_id_or_name_and_with_another_model() {
    let desk = Desk::new();
    desk.model.will([Step::Reply(vec![
        Part::Think("Hm."),
        Part::Call("bash", r#"{"command": "true"}"#.into()),
    ])]);
    desk.model.will(["1", "2", "3", "4", "5"].map(say));
    let id =
        desk.ask("one", &["--name", "fix", "--yes"])["conversation"].as_str().unwrap().to_owned();
    desk.ask("two", &["--continue", "--model", MODELS[1]]);
    assert_ne!(desk.ask("apart", &[])["conversation"], id);
    desk.ask("three", &["--resume", &id[..8]]);
    let answered = desk.ask("four", &["--resume", "fix"]);
    assert_eq!(desk.model.heard().last().unwrap().body["model"], "gpt-4.1");
    assert!(desk.model.last().contains("one") && !desk.model.last().contains("apart"));
    assert_eq!(
        said(&desk.json_lines(&["read", "fix", "--all"])),
        ["one", "1", "two", "2", "three", "4", "four", "5"]
    );
    assert_eq!(answered["usage"]["output"], 100);
    assert!(desk.ok(&["export", "fix"]).contains("three"));
    assert_eq!(desk.json(&["search", "three"])[0]["conversation"], id);
    assert!(
        desk.saved().iter().all(|file| file.metadata().unwrap().permissions().mode() & 0o077 == 0)
    );
}

#[test]
fn a_crash_loses_only_the_reply_that_was_being_streamed() {
    for desk in Desk::in_each_dialect("allow = ['commands']") {
        desk.model.will([bash("echo kept"), Step::Hang(vec![Part::Say("Half a th")])]);
        let streaming = desk.follow(&["agent", "-p", "one"]);
        until(|| desk.model.heard().len(), |&requests| requests == 2);
        drop(streaming);

        desk.model.will([bash("kill -9 $PPID")]);
        assert!(!desk.output(&["agent", "--continue", "-p", "two"]).status.success());
        let mut torn = std::fs::read(&desk.saved()[0]).unwrap();
        torn.extend(br#"{"type":"result","call_id":"#);
        std::fs::write(&desk.saved()[0], torn).unwrap();

        desk.model.will([say("Back.")]);
        let id = desk.ask("three", &["--continue"])["conversation"].clone();
        assert!(
            desk.model.last().contains(r"kept\n") && desk.model.last().contains("may or may not")
        );
        assert_eq!(
            said(&desk.json_lines(&["read", id.as_str().unwrap(), "--all"])),
            ["one", "two", "three", "Back."]
        );
    }
}

#[test]
fn two_processes_on_one_conversation_take_turns() {
    let desk = Desk::new();
    desk.model.will([say("Begun.")]);
    let id = desk.ask("start", &[])["conversation"].as_str().unwrap().to_owned();
    let prompts = ["p1", "p2", "p3", "p4"];
    desk.model.will(prompts.iter().flat_map(|_| [bash("true"), say("Done.")]));
    for process in
        prompts.map(|prompt| desk.follow(&["agent", "--yes", "--resume", &id, "-p", prompt]))
    {
        assert_eq!(process.finish()[0]["answer"], "Done.");
    }
    assert!(prompts.iter().all(|prompt| desk.model.last().contains(&format!("\"{prompt}\""))));
    assert_eq!(said(&desk.json_lines(&["read", &id, "--all"])).len(), 10);
}

#[test]
fn a_signal_ends_the_turn_and_its_command() {
    let desk = Desk::new();
    desk.model.will([bash("sleep 600 & echo $! >pid.new; mv pid.new pid; wait")]);
    let running = desk.follow(&["agent", "--yes", "-p", "go"]);
    until(|| desk.path("project/pid").exists(), |&exists| exists);
    signal(running.child.id(), cotter_os::signals::SIGTERM);
    assert_eq!(running.exit_with(1)[0]["outcome"], "interrupted");
    until(|| is_alive(desk.read("project/pid").trim().parse().unwrap()), |is_alive| !is_alive);
}

#[test]
fn a_conversation_of_a_later_format_is_left_alone() {
    let desk = Desk::new();
    desk.model.will([say("Begun.")]);
    let id = desk.ask("start", &[])["conversation"].as_str().unwrap().to_owned();
    let later = std::fs::read_to_string(&desk.saved()[0])
        .unwrap()
        .replace(r#""cotter_format":1"#, r#""cotter_format":2"#);
    std::fs::write(&desk.saved()[0], &later).unwrap();
    desk.fails(&["agent", "--resume", &id, "-p", "go"], 1, "newer cotter");
    assert_eq!(std::fs::read_to_string(&desk.saved()[0]).unwrap(), later);
}
