//! The agent in a terminal of its own.

use alacritty_terminal::term::TermMode;
use serde_json::json;

use super::{Desk, Part, Step, bash, call, say};
use crate::support::{Terminal, until};

fn open(desk: &Desk, options: &[&str]) -> Terminal {
    let terminal = Terminal::open(desk, &[&["agent"], options].concat());
    terminal.shows("❯");
    terminal
}

fn rests(terminal: &Terminal, after: &str) -> String {
    until(
        || terminal.screen(),
        |screen| screen.contains(after) && !screen.contains("Esc interrupts"),
    )
}

#[test]
fn a_turn_is_drawn_inline_and_the_terminal_is_left_clean() {
    let desk = Desk::new();
    desk.write("project/a.txt", "one\ntwo\n");
    desk.model.will([
        Step::Reply(vec![
            Part::Think("A small change."),
            Part::Call(
                "todo_write",
                json!({"todos": [{"content": "Change it", "status": "in_progress"}]}).to_string(),
            ),
        ]),
        call("edit", json!({"path": "a.txt", "edits": [{"oldText": "two", "newText": "zwei"}]})),
        say("It says **zwei**.\x1b]0;owned\x07"),
    ]);
    let mut terminal = open(&desk, &[]);
    terminal.type_in("\x1b[200~first\rsecond\x1b[201~ line\r");
    let screen = rests(&terminal, "It says");
    insta::assert_snapshot!(screen[screen.find('›').unwrap()..]);
    assert!(desk.model.last().contains(r"first\nsecond line"));
    assert!(
        terminal.display().title.is_empty() && !terminal.modes().contains(TermMode::ALT_SCREEN)
    );
    terminal.type_in("\x04");
    assert_eq!(terminal.exit_code(), Some(0));
    terminal.becomes_clean();
    terminal.shows("cotter agent --resume");

    let terminal = open(&desk, &["--continue"]);
    terminal.shows("It says zwei.");
    terminal.type_in("\x1b[A");
    terminal.shows("❯ first\n  second line");
}

#[test]
fn esc_keeps_what_was_said_and_the_model_can_be_changed() {
    let desk = Desk::new();
    desk.model.will([Step::Hang(vec![Part::Say("So far, so go")]), say("Another voice.")]);
    let terminal = open(&desk, &["begin"]);
    terminal.shows("So far, so go");
    terminal.type_in("\x1b");
    rests(&terminal, "Interrupted.");
    terminal.type_in("/model openai/gpt-4.1\rgo on\r");
    rests(&terminal, "Another voice.");
    assert!(desk.model.last().contains("So far, so go"));
    terminal.type_in("/usage\r");
    until(
        || terminal.screen(),
        |screen| screen.contains("  claude-sonnet-4-6  ") && screen.contains("  gpt-4.1  "),
    );
}

#[test]
fn it_asks_until_it_is_told_always() {
    let desk = Desk::new();
    desk.model.will([bash("touch one"), bash("touch two"), bash("touch three"), say("Both.")]);
    let terminal = open(&desk, &["first"]);
    terminal.shows("$ touch one");
    terminal.type_in("\x1b");
    rests(&terminal, "Interrupted.");
    terminal.type_in("second\r");
    terminal.shows("$ touch two");
    terminal.type_in("\x1b[B");
    // An Enter that comes too soon was meant for the input box, and is ignored.
    let choose = || {
        terminal.type_in("\r");
        std::thread::sleep(std::time::Duration::from_millis(400));
        terminal.screen()
    };
    until(choose, |screen| screen.contains("Both."));
    assert_eq!(
        ["one", "two", "three"].map(|file| desk.path("project").join(file).exists()),
        [false, true, true]
    );
}

#[test]
fn keys_that_may_be_meant_for_a_draft_allow_nothing() {
    let desk = Desk::new();
    desk.model.will([bash("touch one")]);
    let terminal = open(&desk, &["first"]);
    terminal.shows("$ touch one");
    terminal.type_in("see line ");
    terminal.shows("❯ 3. No");
    let go_on = || {
        for key in ["2", "\r"] {
            std::thread::sleep(std::time::Duration::from_millis(400));
            terminal.type_in(key);
        }
        terminal.screen()
    };
    until(go_on, |screen| screen.contains("see line 2"));
    assert!(!desk.path("project/one").exists());
}
