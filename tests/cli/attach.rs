//! One terminal: what attaching restores, and what detaching leaves.

use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::TermMode;
use alacritty_terminal::vte::ansi::{Color, CursorShape, Rgb};
use cotter_os::signals::{SIGHUP, SIGKILL, SIGTERM};

use crate::support::{Puppet, Terminal, World, signal, until};

/// What an agent sets once, at its start. Keyboard flags are pushed twice, on both screens.
const MODES: &str = "\x1b[>1u\x1b[?1049h\x1b[>1u\x1b[>7u\x1b[?1h\x1b[?1003h\x1b[?1006h\x1b[?1004h\x1b[?2004h\x1b[?25l";

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\r\n")).collect()
}

#[test]
fn new_feels_like_running_the_program() {
    let world = World::new();
    let script = "stty size; read name; echo hello $name; exit 3";
    let mut terminal = Terminal::run(world.cotter(&["new", "sh", "-c", script]), 100, 30);
    terminal.shows("30 100");
    terminal.type_in("wörld\r");
    assert_eq!(terminal.exit_code(), Some(3));
    assert_eq!(terminal.shows("hello"), "30 100\nwörld\nhello wörld");
    terminal.becomes_clean();
}

#[test]
fn all_of_a_brief_programs_output_arrives() {
    let world = World::new();
    let mut terminal = Terminal::open(&world, &["new", "seq", "50000"]);
    assert_eq!(terminal.exit_code(), Some(0));
    terminal.shows("50000");
    assert!(terminal.text().lines().eq((1..=50_000).map(|number| number.to_string())));
}

#[test]
fn attaching_restores_history_both_screens_and_modes() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    puppet.print(&numbered(3000));
    puppet.print(MODES);
    puppet.print("\x1b]0;busy\x07\x1b[5 q\x1b[3;5H\x1b[38;2;9;8;7m\x1b]8;;https://example.com\x07界e\u{301}\x1b]8;;\x07!");
    world.shows("s", "!");
    // By now the scrollback has left memory.
    until(
        || world.folder("s").last_info(),
        |info| info.as_ref().is_some_and(|info| info.title == "busy"),
    );

    let terminal = Terminal::attach(&world, &["s"], 80, 24);
    until(|| terminal.display().title.clone(), |title| title == "busy");
    assert_eq!(terminal.screen(), "\n\n    界e\u{301}!");
    let direct = Terminal::run(world.shell(&format!("printf '{MODES}'")), 80, 24);
    until(|| direct.modes(), |&modes| modes == terminal.modes());
    {
        let term = &terminal.display().term;
        let cell = &term.grid()[Line(2)][Column(4)];
        assert_eq!(cell.fg, Color::Spec(Rgb { r: 9, g: 8, b: 7 }));
        assert_eq!(cell.hyperlink().unwrap().uri(), "https://example.com");
        assert_eq!(term.grid().cursor.point, Point::new(Line(2), Column(8)));
        assert_eq!(term.cursor_style().shape, CursorShape::Beam);
    }
    puppet.print("\x1b[?1049l");
    terminal.shows("line 3000");
    assert!(terminal.text().lines().eq(numbered(3000).lines()));
}

#[test]
fn every_way_out_leaves_the_terminal_clean() {
    type WayOut = fn(&World, &Terminal);
    let ways: [WayOut; 6] = [
        |_, terminal| terminal.type_in("\x1b[92;133u"),
        |_, terminal| signal(terminal.client(), SIGTERM),
        |_, terminal| signal(terminal.client(), SIGHUP),
        |_, terminal| signal(terminal.client(), SIGKILL),
        |world, _| drop(world.ok(&["kill", "s"])),
        |world, _| signal(world.folder("s").holder().unwrap(), SIGKILL),
    ];
    for way_out in ways {
        let world = World::new();
        let puppet = Puppet::start(&world, "s");
        puppet.print(&format!("{MODES}drawn"));
        // A shell keeps the terminal open, as the user's would.
        let terminal = Terminal::run(world.shell("cotter attach s; sleep 900"), 80, 24);
        terminal.shows("drawn");
        assert!(terminal.modes().contains(TermMode::ALT_SCREEN | TermMode::REPORT_EVENT_TYPES));
        way_out(&world, &terminal);
        terminal.becomes_clean();
    }
}

#[test]
fn the_detach_key_can_be_changed_and_other_keys_pass() {
    let world = World::new();
    world.write("state/config.toml", "detach_key = 'C-]'");
    let puppet = Puppet::start(&world, "s");
    let mut terminal = Terminal::attach(&world, &[], 80, 24);
    let keys = "\x1c\x1b[13;2u\x1b[200~\x1d\x1b[201~\x03\x1a";
    terminal.type_in(keys);
    terminal.type_in("\x1d");
    assert_eq!(terminal.exit_code(), Some(0));
    terminal.shows("[detached; `cotter attach s` goes back]");
    assert_eq!(puppet.input_up_to("\x1a"), keys);
}

#[test]
fn a_lone_escape_is_not_held_back() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    let terminal = Terminal::attach(&world, &["s"], 80, 24);
    terminal.type_in("\x1b");
    assert_eq!(puppet.input_up_to("\x1b"), "\x1b");
}

#[test]
fn a_large_paste_arrives_whole_at_a_program_that_echoes_it() {
    let world = World::new();
    world.start("s", "stty raw -echo; echo up; exec tee got");
    let terminal = Terminal::attach(&world, &["s"], 80, 24);
    terminal.shows("up");
    let paste = format!("\x1b[200~{}\x1b[201~", numbered(100_000));
    terminal.type_in(&paste);
    terminal.shows("line 100000");
    let got = || std::fs::read(world.path("project/got")).unwrap();
    until(|| got().len(), |&length| length >= paste.len());
    assert!(got() == paste.as_bytes());
}

#[test]
fn a_paste_is_bracketed_only_while_the_program_asks_for_that() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    world.ok(&["keys", "s", "--paste", "a"]);
    puppet.print("\x1b[?2004hon");
    world.shows("s", "on");
    world.ok(&["keys", "s", "--paste", "b\x1b[201~c", "Enter"]);
    assert_eq!(puppet.input_up_to("\r"), "a\x1b[200~bc\x1b[201~\r");
}

#[test]
fn a_session_cannot_be_attached_from_inside_itself() {
    let world = World::new();
    world.start("a", "cotter attach a; env -u COTTER_SESSION cotter attach a; echo status $?; cat");
    assert_eq!(world.shows("a", "status 1").matches("inside").count(), 2);

    world.start("b", "echo in b; read _; cotter attach c; echo status $?; cat");
    world.start("c", "cotter attach b");
    world.shows("c", "in b");
    world.ok(&["keys", "b", "Enter"]);
    assert!(world.shows("b", "status 1").contains("inside session c"), "nor by way of another");
}

#[test]
fn output_that_goes_to_a_pipe_is_relayed() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    puppet.print("before ");
    let mut terminal = Terminal::run(world.shell("cotter attach s | cat"), 80, 24);
    terminal.shows("before");
    terminal.type_in("key");
    puppet.input_up_to("key");
    puppet.print("after");
    terminal.shows("before after");
    terminal.detach();
    terminal.becomes_clean();
}
