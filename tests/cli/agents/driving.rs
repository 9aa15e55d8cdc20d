//! Prompts, approvals and interrupts, with each real agent.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use serde_json::Value;

use super::rig::Rig;
use crate::support::{said, until};

fn prompts(events: &[Value]) -> Vec<&str> {
    let own = events.iter().filter(|event| event["type"] == "user");
    own.map(|event| event["text"].as_str().unwrap().trim()).collect()
}

/// `PROMPTS=200` gives the long form.
pub fn prompts_in_a_row_outlast_the_daemon(rig: Rig) {
    let count = std::env::var("PROMPTS").map_or(12, |count| count.parse().unwrap());
    rig.ok(&[&["new", "-d", "--name", "s"], &*rig.command()].concat());
    let texts: Vec<_> = (0..count).map(|number| format!("prompt {number}")).collect();
    let (is_done, since_answer) = (AtomicBool::new(false), AtomicU64::new(0));
    let kills = std::thread::scope(|scope| {
        let killer = scope.spawn(|| {
            let mut kills = 0;
            while !is_done.load(Ordering::SeqCst) {
                kills += 1;
                // On a slow machine, a daemon is left ever longer until the prompt has got through.
                let mercy = since_answer.fetch_add(1, Ordering::SeqCst).saturating_sub(4) * 300;
                std::thread::sleep(Duration::from_millis(kills * 7919 % 600 + mercy));
                rig.kill_daemon();
            }
            kills
        });
        let sent = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for text in &texts {
                assert_eq!(rig.answer_to(text), format!("You said: {text}"));
                since_answer.store(0, Ordering::SeqCst);
            }
        }));
        is_done.store(true, Ordering::SeqCst);
        sent.unwrap();
        killer.join().unwrap()
    });
    assert_eq!(prompts(&rig.events("s")), texts);
    println!("{}: {count} prompts, {kills} kills", rig.agent);
}

pub fn text_arrives_whole_and_stays_text(rig: Rig) {
    rig.launch("s", &[]);
    let long: String =
        (0..25_000).map(|line| format!("{line} größer 日本語 🎉 and so on\n")).collect();
    let long = format!("[[say:ok]] {long}end");
    let texts = [
        "!touch ran",
        "/clear",
        "exit",
        "ends in @",
        "ends in \\",
        "two\nlines",
        "a\x1b[201~\rb",
        &long,
    ];
    for text in texts {
        let sent = rig.send_as_input(text);
        assert!(sent.status.success(), "{text:.40}: {sent:?}\n{}", rig.ok(&["screen", "s"]));
    }
    let events = rig.json_lines(&["read", "s", "--all", "--full"]);
    let recorded = prompts(&events);
    assert_eq!(recorded[..7], [&texts[..6], &["a␛[201~\nb"]].concat());
    assert!(recorded[7] == long && long.len() > 900_000, "{:.200}", recorded[7]);
    assert!(!rig.path("project/ran").exists());
    assert!(rig.answer_to("\u{200b}/clear").ends_with("/clear"));
}

pub fn only_an_answer_to_the_open_request_approves(rig: Rig) {
    rig.launch_asking("s");
    let exists = |file: &str| rig.path("project").join(file).exists();
    let request = |file: &str| {
        rig.fails(
            &["send", "s", &rig.risky(&format!("touch {file}")), "--wait"],
            3,
            "needs a person",
        );
        let id = rig.request_about(&format!("touch {file}"));
        assert_eq!(rig.session("s")["attention"]["kind"], "approval");
        id
    };

    let first = request("one");
    rig.fails(&["send", "s", "never typed"], 3, "not sent");
    rig.fails(&["send", "s", "nor this", "--now"], 3, "not sent");
    let queued = rig.ok(&["send", "s", "afterwards", "--queue"]);
    rig.fails(&["wait", "s"], 3, &first);
    rig.fails(&["approve", "s"], 2, &format!("--request {first}"));
    rig.kill_daemon();
    assert_eq!(rig.session("s")["attention"]["request_id"], first);
    assert!(!exists("one"));
    rig.ok(&["approve", "s", "--request", &first]);
    assert_eq!(rig.drive(&["wait", "s", "--prompt", queued.trim()]), "You said: afterwards");
    assert!(exists("one"));

    let second = request("two");
    rig.fails(&["approve", "s", "--request", &first], 1, "no longer open");
    rig.ok(&["deny", "s", "--request", &second]);
    rig.drive(&["wait", "s"]);
    assert!(!rig.session("s")["outcome"].is_null());

    let third = request("three");
    rig.ok(&["deny", "s", "--request", &third, "--reason", "try later"]);
    rig.until_events("s", |events| {
        said(events)
            .last()
            .is_some_and(|last| last.starts_with("You said") && last.ends_with("try later"))
    });
    assert!(!exists("two") && !exists("three"));
    assert!(
        !prompts(&rig.events("s"))
            .iter()
            .any(|text| text.contains("never") || text.contains("nor this"))
    );
}

pub fn turns_are_steered_interrupted_and_failed(rig: Rig) {
    rig.launch(
        "s",
        match rig.agent {
            "gemini" => &["--yolo"],
            "cotter" => &["--yes"],
            _ => &[],
        },
    );
    rig.fails(&["send", "s", "break [[error:400]]", "--wait"], 1, "its turn failed");
    rig.fails(&["wait", "s"], 1, "has failed");

    // Before the first token, when some agents put the prompt back.
    let early = rig.json(&["send", "s", "stall [[wait:600]]"]);
    assert_eq!(rig.session("s")["activity"], "working");
    rig.fails(&["send", "s", "too late", "--timeout", "300ms"], 124, "not sent");
    rig.drive(&["interrupt", "s"]);
    rig.fails(&["wait", "s", "--prompt", early["id"].as_str().unwrap()], 1, "interrupted");
    assert!(rig.ok(&["status", "s"]).contains("the input box is empty"));

    rig.drive(&["send", "s", "again [[wait:600]]"]);
    rig.press_until_stopped("s");
    assert_eq!(rig.answer_to("next"), "You said: next");

    let turn = rig.json(&["send", "s", &rig.calling("touch began; sleep 4")])["turn"].clone();
    until(|| rig.path("project/began").exists(), |&exists| exists);
    let steered = rig.json(&["send", "s", "steer", "--now", "--wait"]);
    assert_eq!(steered["answer"], "You said: steer");
    assert!(steered["turn"] == turn || rig.agent == "gemini", "{steered}");

    rig.drive(&["wait", "s"]);
    rig.ok(&["keys", "s", "--paste", "my draft"]);
    rig.shows("s", "my draft");
    rig.fails(&["send", "s", "mine"], 3, "--replace-draft");
    rig.shows("s", "my draft");
    assert_eq!(rig.drive(&["send", "s", "mine", "--replace-draft", "--wait"]), "You said: mine");
}

pub fn it_is_bound_when_typed_into_a_shell(rig: Rig) {
    rig.ok(&["hooks", "install"]);
    rig.ok(&["new", "-d", "--name", "s", "bash", "--norc"]);
    rig.ok(&["keys", "s", "--text", &rig.command().join(" "), "Enter"]);
    assert_eq!(rig.answer_to("by hand"), "You said: by hand");
    let first = rig.conversation("s");

    rig.drive(&[
        "send",
        "s",
        if ["pi", "opencode"].contains(&rig.agent) { "/new" } else { "/clear" },
        "--command",
    ]);
    rig.answer_to("afresh");
    assert_eq!(
        said(&rig.events("s")).iter().map(|text| text.trim()).collect::<Vec<_>>(),
        ["afresh", "You said: afresh"]
    );
    assert_ne!(rig.conversation("s"), first);
    assert_eq!(prompts(&rig.events(&first)), ["by hand"]);

    rig.ok(&["send", "s", "stall [[wait:600]]"]);
    let shell = crate::support::pid(&rig.session("s"));
    cotter_os::process::descendants(shell)
        .into_iter()
        .for_each(|pid| _ = cotter_os::process::signal(pid, 9));
    until(
        || rig.session("s"),
        |session| {
            session["agent"].is_null()
                && session["conversation"].is_null()
                && session["activity"] == "ready"
        },
    );
    rig.fails(&["send", "s", "touch ran"], 1, "takes no prompt");
}

pub fn a_small_terminal_takes_any_prompt(rig: Rig) {
    rig.ok(&[&["new", "-d", "--name", "s", "--size", "50x15"], &*rig.command()].concat());
    for words in [1, 20, 95] {
        let text = (0..words).map(|number| format!("word{number}")).collect::<Vec<_>>().join(" ");
        assert_eq!(rig.answer_to(&format!("[[say:ok]] {text}")), "ok");
    }
}

pub fn it_comes_back_from_ctrl_z(rig: Rig) {
    rig.launch("s", &[]);
    rig.answer_to("one");
    rig.ok(&["keys", "s", "C-z"]);
    assert_eq!(
        rig.drive(&["wait", "s", "--prompt", &rig.drive(&["send", "s", "two", "--queue"])]),
        "You said: two"
    );
}
