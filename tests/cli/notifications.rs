use std::fs;

use serde_json::Value;

use crate::support::{StandIn, Terminal, World, answer, dated, prompt, until};

fn world() -> World {
    let world = World::new();
    world.install("notify-send", r#"printf '%s\n' "$*" >>"$HOME/desktop""#);
    world.configure(r#"notify.command = 'cat >>"$HOME/told"'"#);
    world
}

/// Waits for this many, and returns each as its session and event.
#[track_caller]
fn told(world: &World, count: usize) -> Vec<String> {
    let read = || fs::read_to_string(world.path("home/told")).unwrap_or_default();
    let brief = |line: &str| {
        let told: Value = serde_json::from_str(line).unwrap();
        format!("{} {}", told["session"]["name"].as_str().unwrap(), told["event"].as_str().unwrap())
    };
    until(read, |text| text.matches('\n').count() >= count).lines().map(brief).collect()
}

#[test]
fn each_event_is_told_once_even_across_a_restart() {
    let world = world();
    let agent = StandIn::start(&world, "s");
    agent.report("idle");
    agent.record(&[dated(prompt("go"))]);
    // "<b>$(id)" in base64.
    agent.report("blocked:kind=permission:msg=PGI+JChpZCk=");
    told(&world, 1);
    let desktop = || fs::read_to_string(world.path("home/desktop")).unwrap_or_default();
    until(desktop, |shown| shown == "--app-name=cotter -- cotter: s &lt;b&gt;$(id)\n");
    world.kill_daemon();
    world.becomes("s", "blocked");

    agent.record(&[dated(answer("done"))]);
    agent.report("done");
    told(&world, 2);
    agent.report("idle");
    world.kill_daemon();
    world.becomes("s", "ready");
    world.ok(&["kill", "s", "--signal", "KILL"]);
    assert_eq!(told(&world, 3), ["s attention", "s finished", "s failed"]);
}

#[test]
fn nothing_is_told_of_a_session_that_the_user_is_typing_in() {
    let world = world();
    let [watched, other] = ["watched", "other"].map(|name| StandIn::start(&world, name));
    let terminal = Terminal::attach(&world, &["watched"], 80, 24);
    terminal.shows("started");
    terminal.type_in("typing");
    terminal.shows("typing");
    watched.report("blocked");
    world.becomes("watched", "blocked");
    other.report("blocked");
    assert_eq!(told(&world, 1), ["other attention"]);
}
