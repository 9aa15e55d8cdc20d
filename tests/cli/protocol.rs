//! The holder's protocol, spoken to a real holder.

use std::io::{Read, Write as _};
use std::path::Path;

use cotter_os::file::LifeLock;
use cotter_os::signals::{SIGCONT, SIGSTOP};
use cotter_session::Draft;
use cotter_wire::{
    Answer, Attach, Bytes, Event, Fault, Millis, Notice, Position, Size, Spawn, Verb, Write,
    Written,
};
use serde_json::json;

use crate::support::{COTTER, Puppet, Wire, World, signal, until};

fn resume(world: &World, from: Position) -> (Wire, bool) {
    let mut wire = Wire::open(world, "s");
    match wire.ask(Verb::Attach(Attach { from: Some(from), ..Attach::default() })) {
        Answer::Attached(attached) => (wire, attached.truncated),
        other => panic!("{other:?}"),
    }
}

fn fault(answer: Answer) -> Fault {
    match answer {
        Answer::Error(failure) => failure.fault,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_client_resumes_from_its_position_while_the_ring_has_it() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    puppet.print("seen, missed");
    world.shows("s", "missed");
    let (mut wire, is_truncated) = resume(&world, Position(6));
    puppet.print(", live");
    wire.until(|wire| wire.output.ends_with(b"live"));
    assert_eq!((wire.output.as_slice(), is_truncated), (&b"missed, live"[..], false));
    drop(wire);

    puppet.print(&format!("{}end", "x".repeat(1 << 20)));
    world.shows("s", "end");
    let (mut wire, is_truncated) = resume(&world, Position(6));
    wire.until(|wire| wire.events.len() == 2);
    let position = Position(18 + (1 << 20) + 3);
    assert_eq!(wire.events, [Event::Repaint, Event::Position { position }]);
    assert!(is_truncated);

    let Answer::Tail(tail) = Wire::open(&world, "s").ask(Verb::Tail { bytes: 4 }) else { panic!() };
    assert_eq!((tail.data.0.as_slice(), tail.end), (&b"xend"[..], position));
}

#[test]
fn a_write_is_done_once_and_only_if_nothing_happened_since() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    let write = |text: &str, key: &str, if_unchanged| {
        let write = Write {
            data: Bytes(text.into()),
            key: Some(key.into()),
            if_unchanged,
            ..Write::default()
        };
        match Wire::open(&world, "s").ask(Verb::Write(write)) {
            Answer::Written(written) => written,
            other => panic!("{other:?}"),
        }
    };
    let marks = || Some(Wire::open(&world, "s").hello().marks);

    let looked = marks();
    assert_eq!(write("a", "1", looked), Written::Now);
    assert_eq!(write("a", "1", looked), Written::Before);
    world.ok(&["keys", "s", "b"]);
    assert_eq!(write("x", "2", looked), Written::Refused, "a person typed");
    assert!(Wire::open(&world, "s").hello().typed_at.is_some());

    let looked = marks();
    puppet.print("\x1b]7501;state=blocked\x07dialog");
    world.shows("s", "dialog");
    assert_eq!(write("x", "2", looked), Written::Refused, "the program reported");
    assert_eq!(write("c", "2", marks()), Written::Now);
    assert_eq!(puppet.input_up_to("c"), "abc");
}

#[test]
fn reports_are_numbered_and_kept_for_whoever_was_away() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    puppet.print("\x07\x1b]9;4;1;50\x07\x1b]777;notify;Build;done\x1b\\end");
    world.shows("s", "end");
    let Answer::Reports(reports) = Wire::open(&world, "s").ask(Verb::Reports { after: 1 }) else {
        panic!()
    };
    let reports: Vec<_> =
        reports.into_iter().map(|report| (report.number, report.notice)).collect();
    let progress = Notice::Progress { state: 1, percent: Some(50) };
    assert_eq!(reports, [(2, progress), (3, Notice::Notification { text: "Build: done".into() })]);
}

#[test]
fn title_activity_and_exit_are_announced() {
    let world = World::new();
    world.start("s", "read _; printf '\\033]2;t\\007'; seq 300000; exit 5");
    let mut wire = Wire::open(&world, "s");
    wire.ask(Verb::Write(Write { data: Bytes("\n".into()), ..Write::default() }));
    wire.until(|wire| matches!(wire.events.last(), Some(Event::Exit(exit)) if exit.code == 5));
    assert!(wire.events.contains(&Event::Title { title: "t".into() }));
    let active = |event: &Event| if let Event::Active { at } = event { Some(at.0) } else { None };
    let times: Vec<_> = wire.events.iter().filter_map(active).collect();
    assert!(!times.is_empty() && times.windows(2).all(|pair| pair[1] - pair[0] > 900), "{times:?}");
}

#[test]
fn a_spawn_can_show_an_earlier_life_and_another_command_than_it_runs() {
    let world = World::new();
    world.start("earlier", "printf '\\033]0;old title\\007'");
    world.becomes("earlier", "exited");
    let earlier = world.folder("earlier").last_info().unwrap();

    let home = world.home();
    let draft = Draft::new(&home, None, "s").unwrap();
    let mut description = world.folder("earlier").description().unwrap();
    description.name = draft.name.clone();
    let spawn: Spawn = serde_json::from_value(json!({
        "session": draft.folder.id, "program": "/bin/sh", "run": ["sh", "-c", "echo new; read _"],
        "argv": ["shown"], "env": [], "cwd": "/", "size": {"cols": 80, "rows": 24}, "scrollback": 100,
        "preload": Bytes("old\r\n".into()), "restore": earlier,
        "description": serde_json::to_string(&description).unwrap(),
    }))
    .unwrap();
    drop(draft.start(Path::new(COTTER), spawn).unwrap());

    assert_eq!(world.shows("s", "new"), "old\nnew\n");
    let info = Wire::open(&world, "s").hello().info.unwrap();
    assert_eq!((info.argv, info.title), (vec!["shown".to_owned()], "old title".to_owned()));
    assert!(info.created_at == earlier.created_at && info.created_at < Millis::now());
}

#[test]
fn garbage_costs_only_its_own_connection() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    for garbage in [&b"GET / HTTP/1.1\r\n\r\n"[..], b"\x01\xff\xff\xff\xff", b"\x01\0\0\0\x01{"] {
        let mut wire = Wire::open(&world, "s");
        assert_eq!(fault(wire.exchange(garbage)), Fault::BadRequest);
        assert_eq!(wire.socket.read(&mut [0]).unwrap(), 0, "it is closed");
    }
    let mut unfinished = Wire::open(&world, "s");
    unfinished.socket.write_all(b"\x01\0\x70\0\0{").unwrap();

    let (mut wire, mut future) = (Wire::open(&world, "s"), Vec::new());
    cotter_wire::put_json(&mut future, &json!({"id": 1, "verb": "teleport", "to": "mars"}))
        .unwrap();
    assert_eq!(fault(wire.exchange(&future)), Fault::UnknownVerb);
    assert_eq!(fault(wire.ask(Verb::Resize { size: Size::new(0, 60_000) })), Fault::BadRequest);
    assert_eq!(wire.ask(Verb::Resize { size: Size::new(50, 10) }), Answer::Done {});
    until(|| world.session("s"), |session| session["cols"] == 50);
    world.ok(&["keys", "s", "x"]);
    assert_eq!(puppet.input_up_to("x"), "x");
}

#[test]
fn a_holder_of_another_protocol_is_unreachable_and_left_alone() {
    let world = World::new();
    world.start("future", "true");
    world.becomes("future", "exited");
    world.ok(&["daemon", "stop"]);
    let folder = world.folder("future");
    let _lock = LifeLock::acquire(&folder.path().join("lock")).unwrap();
    let listener = cotter_os::socket::listen(&folder.path().join("socket")).unwrap();
    std::thread::spawn(move || {
        let (mut greeting, mut callers) = (Vec::new(), Vec::new());
        cotter_wire::put_json(&mut greeting, &json!({"id": 1, "hello": {"protocol": 2}})).unwrap();
        for mut caller in listener.incoming().flatten() {
            let _ = caller.write_all(&greeting);
            callers.push(caller);
        }
    });
    assert_eq!(world.session("future")["activity"], "unreachable");
    for command in ["screen", "kill"] {
        world.fails(&[command, "future"], 1, "speaks protocol 2, and this cotter is too old");
    }
    world.fails(&["rm", "future"], 1, "still running");
}

#[test]
fn a_stopped_holder_is_unreachable_until_it_goes_on() {
    let world = World::new();
    world.start("stopped", "cat");
    world.start("other", "cat");
    world.ok(&["daemon", "stop"]);
    let holder = world.folder("stopped").holder().unwrap();
    signal(holder, SIGSTOP);
    assert_eq!(world.session("stopped")["activity"], "unreachable");
    assert_eq!(world.session("other")["activity"], "ready");
    signal(holder, SIGCONT);
    world.becomes("stopped", "ready");
}

#[test]
fn a_flood_of_reports_queues_nothing_and_loses_no_status() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    let mut behind = Wire::open(&world, "s");
    behind.hello();
    let flood = "\x1b]9;4;1;50\x07".repeat(50_000);
    puppet.print(&format!("{flood}\x1b]7501;state=error\x07{flood}end"));
    world.shows("s", "end");
    world.becomes("s", "failed");
    behind.until(|wire| matches!(wire.events.last(), Some(Event::Report(report)) if report.number == 100_001));
    assert!(behind.events.len() < 20_000);
}

#[test]
fn input_that_was_sent_before_a_hang_up_arrives() {
    let world = World::new();
    let puppet = Puppet::start(&world, "s");
    let (text, mut frames) = ("x".repeat(100_000) + "!", Vec::new());
    cotter_wire::put_json(&mut frames, &json!({"id": 1, "verb": "attach"})).unwrap();
    text.as_bytes().chunks(1000).for_each(|chunk| cotter_wire::put_chunks(&mut frames, chunk));
    Wire::open(&world, "s").socket.write_all(&frames).unwrap();
    assert!(puppet.input_up_to("!") == text);
}
