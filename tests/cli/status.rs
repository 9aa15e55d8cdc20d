//! The status of stand-ins: what only the clock changes, and programs that cotter does not know.

use serde_json::Value;

use crate::support::{Puppet, StandIn, World, call, dated, prompt, until};

/// Follows the session `s` by held reads alone, until a page is right.
#[track_caller]
fn page_where(world: &World, is_right: impl Fn(&Value) -> bool) -> Value {
    let (began, mut after) = (std::time::Instant::now(), String::new());
    loop {
        let page = world.get(&format!("/v1/sessions/s/events{after}"));
        assert!(began.elapsed().as_secs() < 19, "a hold ran out: {page}");
        if is_right(&page) {
            return page;
        }
        after = format!("?after={}", page["cursor"].as_str().unwrap());
    }
}

#[test]
fn a_silent_tool_is_stalled_on_time_and_the_same_after_a_restart() {
    let world = World::new();
    world.configure("status.stalled_after = '2s'");
    let agent = StandIn::start(&world, "s");
    agent.report("working");
    agent.record(&[dated(prompt("build")), dated(call("c"))]);
    let status =
        page_where(&world, |page| page["status"]["activity"] == "stalled")["status"].clone();
    assert_eq!(status["attention"]["kind"], "warning");
    world.fails(&["wait", "s", "--for", "attention", "--timeout", "100ms"], 124, "time ran out");
    world.kill_daemon();
    assert_eq!(world.session("s")["attention"], status["attention"]);
    assert!(world.ok(&["status", "s"]).contains("turn 1 is open, and waits for a tool"));
}

#[test]
fn a_slow_start_gets_a_warning_on_time() {
    let world = World::new();
    world.configure("status.start_grace = '2s'");
    StandIn::start(&world, "s");
    let page = page_where(&world, |page| page["status"]["attention"]["kind"] == "warning");
    assert_eq!(page["status"]["activity"], "starting");
}

#[test]
fn the_first_prompt_stands_in_for_a_title_that_never_comes() {
    let world = World::new();
    world.configure("status.title_wait = '2s'");
    let agent = StandIn::start(&world, "s");
    agent.report("working");
    agent.record(&[dated(prompt("Fix the build\nand more"))]);
    page_where(&world, |page| page["title"] == "Fix the build");
}

#[test]
fn any_program_gets_a_status_from_its_reports() {
    let world = World::new();
    let program = Puppet::start(&world, "s");
    let changes = world.follow(&["ls", "--follow"]);
    for (report, activity) in [
        ("9;4;3", "working"),
        ("9;4;0", "ready"),
        ("7501;state=working", "working"),
        ("7501;state=blocked:kind=permission", "blocked"),
        ("7501;state=error", "failed"),
    ] {
        program.print(&format!("\x1b]{report}\x07"));
        changes.until(|sessions| sessions.last().is_some_and(|last| last["activity"] == activity));
    }
    world.fails(&["send", "s", "hello"], 1, "takes no prompt");
}

#[test]
fn a_users_profile_makes_an_agent_of_any_program() {
    let world = World::new();
    world.configure(
        r#"
        [agents.helper]
        working = 'thinking'
        input.start = '^ask> '
        dialogs = [{ foot = 'Really\? \[y/n\]', kind = "approval" }]
        "#,
    );
    let turn = r"printf 'thinking'; until rm go 2>/dev/null; do sleep 0.1; done; printf '\r\033[KReally? [y/n]'; read -r _";
    let script =
        format!(r#"while printf 'ask> '; read -r line; do echo "$line" >>heard; {turn}; done"#);
    world.install("helper", &script);
    world.ok(&["new", "-d", "--name", "s", "helper"]);
    world.ok(&["send", "s", "hello"]);
    assert_eq!(world.becomes("s", "working")["agent"], "helper");
    world.write("project/go", "");
    world.fails(&["wait", "s"], 3, "needs a person");
    world.ok(&["keys", "s", "y", "Enter"]);
    world.becomes("s", "ready");
    world.fails(&["send", "s", "two\nlines"], 1, "no bracketed paste");
    until(
        || std::fs::read_to_string(world.path("project/heard")).unwrap(),
        |heard| heard == "hello\n",
    );
}

#[test]
fn a_command_that_cannot_be_bound_runs_and_says_why() {
    let world = World::new();
    world.install("claude", r#"echo "given: $*"; exec cat"#);
    world.ok(&["new", "-d", "--name", "s", "claude", "mcp", "serve"]);
    assert_eq!(world.shows("s", "given").trim(), "given: mcp serve");
    world.fails(&["send", "s", "hello"], 1, "`claude mcp` starts no interactive conversation");
}

#[test]
fn a_swallowed_enter_is_repeated_though_no_daemon_lives_that_long() {
    let world = World::new();
    world.configure("[agents.helper]\ninput.start = '^ask> '");
    world.install(
        "helper",
        "stty -echo -icanon; printf 'ask> '; head -c5; read -r _; read -r _; touch taken; cat",
    );
    world.ok(&["new", "-d", "--name", "s", "helper"]);
    world.ok(&["send", "s", "hello", "--queue"]);
    let crash = || {
        world.kill_daemon();
        world.daemon();
        std::thread::sleep(std::time::Duration::from_millis(500));
        world.path("project/taken").exists()
    };
    until(crash, |&is_taken| is_taken);
}
