//! `wait`, on stand-ins.

use crate::support::{Puppet, StandIn, World};

#[test]
fn what_holds_already_counts_and_the_exit_status_says_which() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    world.fails(&["wait", "s", "--timeout", "50ms"], 124, "starting");
    agent.report("idle");
    world.ok(&["wait", "s"]);
    world.ok(&["wait", "s", "--timeout", "0s"]);
    agent.report("blocked");
    world.ok(&["wait", "s", "--for", "attention"]);
    world.fails(&["wait", "s"], 3, "needs a person");
    world.ok(&["kill", "s"]);
    world.fails(&["wait", "s"], 1, "exited");
    world.ok(&["wait", "s", "--for", "exit"]);
    world.fails(&["wait", "nobody"], 4, "nobody");
    world.fails(&["wait", "s", "--text", "("], 2, "regular expression");
}

#[test]
fn it_waits_for_all_or_the_first_through_a_restart() {
    let world = World::new();
    let agents = ["a", "b"].map(|name| StandIn::start(&world, name));
    for (agent, name) in agents.iter().zip(["a", "b"]) {
        agent.report("working");
        world.becomes(name, "working");
    }
    let (mut all, first) =
        (world.follow(&["wait", "a", "b"]), world.follow(&["wait", "a", "b", "--any"]));
    world.kill_daemon();
    agents[1].report("idle");
    assert_eq!(first.finish()[0][0]["name"], "b");
    world.kill_daemon();
    assert!(all.child.try_wait().unwrap().is_none());
    agents[0].report("idle");
    assert_eq!(all.finish()[0].as_array().unwrap().len(), 2);
}

#[test]
fn a_group_is_waited_for_to_its_last_exit() {
    let world = World::new();
    for name in ["a", "b"] {
        world.ok(&["new", "-d", "--name", name, "--group", "g", "head", "-1"]);
    }
    world.ok(&["keys", "a", "Enter"]);
    assert_eq!(world.ok(&["wait", "--group", "g", "--for", "exit", "--any"]).trim(), "a");
    world.fails(&["wait", "--group", "g", "--for", "exit", "--timeout", "50ms"], 124, "b is");
    world.ok(&["keys", "b", "Enter"]);
    world.ok(&["wait", "--group", "g", "--for", "exit"]);
}

#[test]
fn text_is_found_on_the_screen_through_colours_and_after_the_exit() {
    let world = World::new();
    let program = Puppet::start(&world, "s");
    let waiting = world.follow(&["wait", "s", "--text", r"port \d+"]);
    program.print("on port \x1b[1m8080\x1b[m\r\n");
    assert_eq!(waiting.finish()[0][0]["matched"], "port 8080");
    world.ok(&["kill", "s"]);
    world.ok(&["wait", "s", "--text", "8080"]);
    world.fails(&["wait", "s", "--text", "9090"], 1, "exited");
}

#[test]
fn a_member_that_crashed_before_the_wait_fails_it() {
    let world = World::new();
    world.run("cotter new -d --group g true; cotter wait true --for exit");
    world.fails(&["wait", "--group", "g"], 1, "have ended");
    world.run("cotter new -d --group g cat; cotter wait --group g");
    world.run("cotter new -d --group g false; cotter wait false --for exit; true");
    world.fails(&["wait", "--group", "g"], 1, "false");
}
