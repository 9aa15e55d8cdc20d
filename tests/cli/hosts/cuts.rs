//! Links that are lost, and hosts that hang.

use cotter_os::signals::{SIGCONT, SIGKILL, SIGSTOP};

use super::pair;
use crate::agents::rig::Rig;
use crate::support::{Terminal, World, is_alive, said, signal, until};

fn numbers(last: usize) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[test]
fn a_terminal_goes_on_where_it_was_and_no_key_is_kept() {
    let (near, far) = pair();
    far.start(
        "s",
        "stty -echo; echo begun; while read -r line; do echo \"$line\" >>typed; $line; done",
    );
    let mut terminal = Terminal::run(near.shell("echo before; exec cotter attach far:s"), 80, 24);
    terminal.shows("begun");
    terminal.type_in("seq 1 100\r");
    terminal.shows("100");
    far.cut_link();
    until(|| terminal.display().title.clone(), |title| title.contains("reconnecting"));
    terminal.type_in("echo dropped\r");
    until(|| terminal.display().received.ends_with(b"\x07\x07"), |&has_rung| has_rung);
    far.type_line("s", "seq 101 300");
    far.shows("s", "300");
    far.mend_link();
    terminal.shows("300");
    assert_eq!(terminal.text() + "\n", format!("before\nbegun\n{}", numbers(300)));

    // Both daemons go, and then more is written than the holder keeps as it came.
    near.kill_daemon();
    far.kill_daemon();
    until(|| near.output(&["status", "far:s"]), |output| output.status.success());
    far.cut_link();
    far.type_line("s", "seq -f %.0f\x1b[m\x1b[m\x1b[m\x1b[m\x1b[m\x1b[m\x1b[m 301 8000");
    far.shows("s", "8000");
    far.mend_link();
    until(|| terminal.text() + "\n", |text| *text == format!("begun\n{}", numbers(8000)));
    assert_eq!(far.run("cut -c1-7 typed"), "seq 1 1\nseq 101\nseq -f");

    signal(far.link(), SIGSTOP);
    until(|| terminal.display().title.clone(), |title| title.contains("reconnecting"));
    terminal.detach();
    terminal.becomes_clean();
    far.end([far.link()], SIGKILL);
}

#[test]
fn a_prompt_whose_answer_is_lost_is_taken_once_and_followers_miss_nothing() {
    let (near, far) = (World::new(), Rig::new("cotter"));
    near.add_host("far", &far);
    far.launch("s", &[]);
    let follower = near.follow(&["read", "far:s", "--follow"]);
    for (moment, text) in [("before", "one"), ("after", "two")] {
        assert_eq!(near.ok(&["send", "far:s", "so", "--wait"]), "You said: so\n");
        follower.until(|events| said(events).last() == Some(&"You said: so"));
        far.write(moment, "/prompts?");
        let sender = near.follow(&["send", "far:s", text, "--wait"]);
        near.lists("s", "unreachable");
        let waiter = near.follow(&["wait", "far:s"]);
        near.fails(&["send", "far:s", "never"], 1, "host far is unreachable: no route to it");
        far.mend_link();
        assert_eq!(sender.finish()[0]["answer"], format!("You said: {text}"));
        waiter.finish();
    }
    far.ok(&["kill", "s"]);
    let followed = follower.finish();
    assert_eq!(
        said(&followed),
        ["so", "one", "so", "two"]
            .map(|text| [text.to_owned(), format!("You said: {text}")])
            .concat()
    );
}

#[test]
fn a_host_that_hangs_is_shown_as_last_seen_and_holds_up_no_other() {
    let ((near, far), other) = (pair(), World::new());
    near.add_host("other", &other);
    far.start("stuck", "cat");
    other.start("fine", "cat");
    let follower = near.follow(&["ls", "--follow"]);
    follower.until(|lines| lines.len() == 2);
    signal(far.link(), SIGSTOP);
    assert!(
        near.lists("stuck", "unreachable")["note"].as_str().unwrap().starts_with("last seen ready")
    );
    follower.until(|lines| lines.iter().any(|line| line["activity"] == "unreachable"));
    near.ok(&["keys", "other:fine", "x"]);
    near.fails(&["wait", "far:stuck", "--timeout", "100ms"], 124, "unreachable");
    let _ = cotter_os::process::signal(far.link(), SIGCONT);
    near.lists("stuck", "ready");

    far.cut_link();
    near.lists("stuck", "unreachable");
    near.kill_daemon();
    assert_eq!(near.session("stuck")["activity"], "unreachable");
    until(
        || near.json(&["host", "ls"])[0]["problem"].clone(),
        |problem| problem == "no route to it",
    );
}

#[test]
fn a_tools_command_ends_with_its_link() {
    let (near, far) = pair();
    let mut tool = near.shell(r#"echo '{"command": "echo $$ >pid; exec sleep 900"}' | cotter tool bash --host far >result"#).spawn().unwrap();
    let pid = until(|| far.run("cat ~/pid; true").parse(), Result::is_ok).unwrap();
    far.cut_link();
    assert!(
        !tool.wait().unwrap().success()
            && near.run("cat result").contains("link to its host was lost")
    );
    until(|| is_alive(pid), |is_alive| !is_alive);
}
