use alacritty_terminal::term::TermMode;

use crate::agents::rig::Rig;
use crate::support::{Terminal, World, until};

fn open(world: &World) -> Terminal {
    let terminal = Terminal::open(world, &[]);
    terminal.shows("? help");
    terminal
}

#[track_caller]
fn chooses(terminal: &Terminal, name: &str) {
    until(|| terminal.screen(), |screen| screen.contains(&format!("\n› {name} ")));
}

#[test]
fn it_lists_filters_previews_and_attaches() {
    let mut world = World::new();
    world.env.insert("NO_COLOR", "1".to_owned());
    let mut terminal = open(&world);
    terminal.shows("No sessions");
    world.start("backend", r"printf '\033]0;\033[2Jtitle\007'; echo the api; cat");
    world.start("frontend", "echo the page; cat");
    terminal.shows("2 ready");
    terminal.type_in("/fntd\r");
    chooses(&terminal, "frontend");
    assert!(!terminal.shows("the page").contains("backend"));
    world.type_line("frontend", "live");
    terminal.shows("live");

    terminal.type_in("\r");
    until(|| world.session("frontend"), |session| session["viewers"] == 1);
    terminal.type_in("typed\r");
    world.shows("frontend", "typed\ntyped");
    terminal.type_in("\x1c");
    terminal.shows("? help");
    // A click on the second row.
    terminal.type_in("\x1b[<0;5;3M\x1b[<0;5;3m");
    chooses(&terminal, "backend");
    world.kill_daemon();
    terminal.type_in("x");
    terminal.shows("Kill backend?");
    terminal.type_in("y");
    terminal.shows("killed backend");
    terminal.type_in("?");
    terminal.shows("past conversations");
    terminal.type_in(" q");
    assert_eq!(terminal.exit_code(), Some(0));
    terminal.becomes_clean();
    assert_eq!(world.names(&[]), ["frontend"]);
}

#[test]
fn an_agent_is_started_prompted_approved_put_to_sleep_and_resumed() {
    let rig = Rig::new("cotter");
    let terminal = open(&rig);
    terminal.type_in("n--name s cotter agent\r");
    terminal.shows("/help lists");
    terminal.type_in("\x1c");
    rig.becomes("s", "ready");
    chooses(&terminal, "s");
    terminal.type_in("pgo [[bash:touch made]]\r");
    rig.request_about("touch made");
    rig.start("newer", "cat");
    let screen = terminal.shows("newer");
    assert!(screen.lines().nth(1).unwrap().contains("blocked"), "{screen}");
    terminal.type_in("j");
    chooses(&terminal, "newer");
    terminal.type_in("\t");
    terminal.shows("y approve");
    // One that comes too soon is turned away.
    let approve = || {
        terminal.type_in("y");
        rig.path("project/made").exists()
    };
    until(approve, |&is_made| is_made);
    terminal.shows("Done.");
    rig.becomes("s", "ready");

    terminal.type_in("s");
    terminal.shows("1 asleep");
    terminal.type_in("xy");
    terminal.shows("killed s");
    terminal.type_in("h");
    terminal.shows("Enter resume");
    terminal.type_in("\r");
    until(|| terminal.modes(), |modes| !modes.contains(TermMode::ALT_SCREEN));
    until(|| rig.names(&[]), |names| names.len() == 2);
}

#[test]
fn a_request_that_there_is_no_room_to_show_is_not_answered() {
    let rig = Rig::new("cotter");
    rig.launch("s", &[]);
    rig.ok(&["send", "s", "[[bash:touch made]]", "--queue"]);
    rig.request_about("touch made");
    let terminal = Terminal::run(rig.cotter(&[]), 70, 4);
    terminal.shows("y approve");
    terminal.type_in("y");
    terminal.shows("no room");
}
