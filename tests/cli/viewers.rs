//! No terminal, several, and slow ones: who answers, who sets the size, and who is skipped.

use cotter_os::signals::{SIGCONT, SIGSTOP};

use crate::support::{Puppet, Terminal, Wire, World, signal, until};

fn size(world: &World) -> String {
    Wire::open(world, "s").hello().info.unwrap().size.to_string()
}

#[test]
fn with_nobody_attached_the_holder_answers() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    puppet.print("\x1b[3;7Hcut\x1b[");
    world.shows("s", "cut");
    puppet.print("6n\x1b[>5u\x1b[?u\x1b[?2004$p\x1b[18t\x1b]11;?\x07\x1b]7501;?\x07\x1b[c");
    assert_eq!(
        puppet.input_up_to("c"),
        "\x1b[3;10R\x1b[?5u\x1b[?2004;2$y\x1b[8;24;80t\x1b]11;rgb:0000/0000/0000\x07\x1b]7501;?\x07\x1b[?62;22c"
    );
}

#[test]
fn a_query_is_answered_once_and_by_the_terminal_in_control() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    puppet.print("\x1b[5nold");
    puppet.input_up_to("\x1b[0n");
    let terminals = [(); 2].map(|()| Terminal::attach(&world, &["s"], 80, 24));
    terminals[1].type_in("a");
    puppet.input_up_to("a");

    puppet.print("\x1b]11;?\x07 new");
    terminals.iter().for_each(|terminal| drop(terminal.shows("old new")));
    puppet.input_up_to("\x07");
    terminals[0].type_in("b");
    assert_eq!(puppet.input_up_to("b"), "\x1b[0na\x1b]11;rgb:0101/0202/0303\x07b");
}

#[test]
fn the_holder_answers_for_a_terminal_that_stays_silent() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    let terminal = Terminal::attach(&world, &["s"], 80, 24);
    terminal.display().is_silent = true;
    puppet.print("\x1b[6n");
    puppet.input_up_to("R");
    terminal.type_in("\x1b[9;9Rx");
    assert_eq!(puppet.input_up_to("x"), "\x1b[1;1Rx", "its late answer is dropped");
}

#[test]
fn the_size_is_that_of_whoever_typed_last_and_is_still_there() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    let mut desktop = Terminal::attach(&world, &["s"], 200, 50);
    assert_eq!(size(&world), "200x50");

    let mut phone = Terminal::attach(&world, &["s"], 40, 20);
    phone.resize(35, 12);
    phone.type_in("\x1b[I\x1b[<35;2;2M");
    desktop.resize(190, 50);
    until(|| size(&world), |size| size == "190x50");

    phone.type_in("a");
    assert_eq!(puppet.input_up_to("a"), "a", "looking sends nothing");
    until(|| size(&world), |size| size == "35x12");
    phone.detach();
    assert_eq!(size(&world), "190x50");
    desktop.detach();
    assert_eq!(size(&world), "190x50");
}

#[test]
fn a_read_only_terminal_changes_nothing() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    let mut terminal = Terminal::attach(&world, &["s", "--read-only"], 100, 30);
    puppet.print("\x1b[5nseen");
    terminal.shows("seen");
    terminal.type_in("rm -rf\r");
    terminal.detach();
    world.ok(&["keys", "s", "x"]);
    assert_eq!((puppet.input_up_to("x"), size(&world)), ("\x1b[0nx".into(), "80x24".into()));
}

#[test]
fn a_sleeping_terminal_holds_nothing_up_and_is_repainted() {
    type Switch = fn(&Terminal, bool);
    let laptop: Switch = |terminal, is_asleep| terminal.set_asleep(is_asleep);
    let relay: Switch =
        |terminal, is_asleep| signal(terminal.client(), if is_asleep { SIGSTOP } else { SIGCONT });
    for (command, set_asleep) in [("cotter attach s; :", laptop), ("cotter attach s | cat", relay)]
    {
        let world = World::new();
        let puppet = Puppet::start(&world, "s");
        puppet.print("before");
        let sleeper = Terminal::run(world.shell(command), 80, 24);
        sleeper.shows("before");
        sleeper.type_in("a");
        puppet.input_up_to("a");
        set_asleep(&sleeper, true);

        (0..100_000).for_each(|line| puppet.print(&format!("\x1b[3{}mline {line}\r\n", line % 8)));
        puppet.print("\x1b[?2004hthe end");
        let screen = world.shows("s", "the end");
        assert_eq!(world.names(&[]), ["s"]);
        Terminal::attach(&world, &["s"], 80, 24).shows("the end");

        set_asleep(&sleeper, false);
        assert_eq!(sleeper.shows("the end"), screen.trim_end());
        assert!(sleeper.display().received.len() < 300_000, "its backlog was dropped");
    }
}

#[test]
fn ctrl_c_cuts_a_flood_short() {
    let world = World::new();
    let script = "trap 'echo stopped; read _' INT; yes";
    let terminal = Terminal::open(&world, &["new", "sh", "-c", script]);
    terminal.shows("y\ny\n");
    terminal.type_in("\x03");
    terminal.shows("stopped");
}

#[test]
fn a_smaller_terminal_sees_as_much_of_the_screen_as_fits() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    let small = Terminal::attach(&world, &["s", "--read-only"], 10, 3);
    puppet.print("top\x1b[22H0123456789界wrapped?\x1b[23;70Hfar\x1b[24Hprompt");
    assert_eq!(small.shows("prompt"), "0123456789\n\nprompt");
    small.resize(80, 24);
    assert_eq!(small.shows("top"), world.ok(&["screen", "s"]).trim_end());
}

#[test]
fn a_stopped_client_gives_its_terminal_back_to_the_shell() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    puppet.print("inside");
    let mut shell = world.program("bash");
    shell.arg("--norc");
    let terminal = Terminal::run(shell, 80, 24);
    terminal.type_in("cotter attach s\r");
    terminal.shows("inside");
    signal(terminal.client(), SIGSTOP);
    terminal.shows("Stopped");
    terminal.type_in("echo out$((1 + 1))\r");
    terminal.shows("out2");
    assert_eq!(puppet.input(), "");
}
