//! A conversation over HTTP: pages, holds, cursors and streams.

use std::fs;

use serde_json::{Value, json};

use crate::support::{StandIn, World, answer, call, dated, outline, prompt, said, until};

const EVENTS: &str = "/v1/sessions/s/events";

fn events(page: &Value) -> &[Value] {
    page["events"].as_array().unwrap()
}

fn after(page: &Value) -> String {
    format!("{EVENTS}?after={}", page["cursor"].as_str().unwrap())
}

fn now(world: &World, page: &Value) -> Value {
    world.get(&format!("{}&wait=none", after(page)))
}

/// The page that a read gets which is waiting when `change` is made.
#[track_caller]
fn woken_by(world: &World, page: &Value, change: impl FnOnce()) -> Value {
    let held = world.ask(&after(page));
    assert_eq!(now(world, page)["holds"], true);
    change();
    let began = std::time::Instant::now();
    let page = held.ok();
    assert!(began.elapsed().as_secs() < 15, "it was not woken: its hold ran out");
    assert_eq!(page["holds"], false, "{page}");
    page
}

fn launched(call: &str, worker: &str) -> Value {
    json!({
        "type": "user", "uuid": "r", "toolUseResult": {"status": "async_launched", "agentId": worker},
        "message": {"content": [{"type": "tool_result", "tool_use_id": call, "content": "Launched"}]},
    })
}

#[test]
fn the_wire_shapes_stay_as_they_are() {
    let world = World::new();
    let mut agent = StandIn::start(&world, "s");
    agent.clear("fixed-id");
    agent.record(&[prompt("hi"), call("c1"), launched("c1", "w1"), answer("hello")]);
    agent.report("blocked:kind=permission:msg=cnVuIGxz");
    until(|| world.session("s"), |session| session["turn"] == 1);
    world.becomes("s", "blocked");

    let mut shapes = json!({
        "session": world.get("/v1/sessions/s"),
        "page": world.get("/v1/conversations/fixed-id/events"),
        "problem": world.ask("/v1/sessions/nobody").answer().1,
    });
    let varying = "/session/id /session/pid /session/cwd /session/created_at /session/active_at \
        /session/attention/since /page/status/attention/since /page/conversation/path \
        /session/attention/request_id /page/status/attention/request_id /page/cursor";
    for pointer in varying.split(' ') {
        *shapes.pointer_mut(pointer).unwrap() = json!("…");
    }
    insta::assert_snapshot!(serde_json::to_string_pretty(&shapes).unwrap());
}

#[test]
fn a_held_read_is_woken_by_each_kind_of_news() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    let page = world.get(&format!("{EVENTS}?wait=none"));
    assert_eq!((&page["holds"], &page["status"]["activity"]), (&json!(true), &json!("starting")));

    let page = woken_by(&world, &page, || agent.report("working"));
    assert_eq!(page["status"]["activity"], "working");

    let page = woken_by(&world, &page, || agent.record(&[prompt("hi")]));
    assert_eq!(outline(events(&page)), ["turn_start", "user: hi"]);

    let page =
        woken_by(&world, &page, || agent.record(&[json!({"type": "ai-title", "aiTitle": "T"})]));
    assert_eq!(page["title"], "T");

    let page = woken_by(&world, &page, || {
        agent.record(&[json!({"type": "system", "subtype": "compact_boundary"})])
    });
    let summary =
        json!({"type": "user", "isCompactSummary": true, "message": {"content": "so far"}});
    let amended = woken_by(&world, &page, || agent.record(&[summary]));
    assert_eq!(outline(events(&amended)), ["compaction: so far"]);
    assert_eq!(events(&amended)[0]["seq"], events(&page)[0]["seq"]);

    let page = woken_by(&world, &amended, || agent.record(&[call("c1"), launched("c1", "w1")]));
    assert_eq!(events(&page).last().unwrap()["type"], "delegation");

    let page = woken_by(&world, &page, || drop(world.ok(&["kill", "s"])));
    assert_eq!(page["status"]["activity"], "exited");
    assert_eq!(world.get(&after(&page))["holds"], false, "nothing more can come");
    assert_eq!(world.json(&["daemon", "status"])["feeds"], 1, "all reads shared one");
}

#[test]
fn with_no_news_a_hold_ends_in_an_empty_page() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    agent.record(&[prompt("hi")]);
    let page = world.get(EVENTS);
    let began = std::time::Instant::now();
    let last = world.get(&after(&page));
    assert!(began.elapsed().as_secs() >= 20);
    assert_eq!(
        (&last["holds"], &last["cursor"], events(&last).len()),
        (&json!(true), &page["cursor"], 0)
    );
}

#[test]
fn cursors_and_status_survive_a_restart() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    agent.record(&[prompt("one")]);
    agent.report("error");
    world.becomes("s", "failed");
    let page = world.get(EVENTS);
    world.kill_daemon();
    assert_eq!(now(&world, &page)["holds"], true);

    world.kill_daemon();
    agent.record(&[answer("two")]);
    agent.report("done");
    world.becomes("s", "ready");
    assert_eq!(said(events(&now(&world, &page))), ["two"]);
    assert_eq!(said(events(&now(&world, &events(&page)[0]))), ["one", "two"]);
}

#[test]
fn a_half_written_line_waits() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    let line = format!("{}\n", prompt("whole"));
    agent.append(&line[..30]);
    let page = world.get(&format!("{EVENTS}?wait=none"));
    let page = woken_by(&world, &page, || agent.append(&line[30..]));
    assert_eq!((said(events(&page)), &page["unread"]), (vec!["whole"], &json!(0)));
}

#[test]
fn a_rewritten_transcript_or_another_conversation_is_a_reset() {
    let world = World::new();
    let mut agent = StandIn::start(&world, "s");
    agent.record(&[prompt("first")]);
    let page = world.get(EVENTS);
    fs::write(&agent.transcript, format!("{}\n", prompt("rewritten, and longer"))).unwrap();
    let page = now(&world, &page);
    assert_eq!(outline(events(&page)), ["reset", "turn_start", "user: rewritten, and longer"]);

    let old = agent.id.clone();
    let page = woken_by(&world, &page, || agent.clear("next"));
    assert_eq!(
        (outline(events(&page)), &page["conversation"]["id"]),
        (vec!["reset".into()], &json!("next"))
    );
    for late in ["Stop", "SessionEnd"] {
        agent.hook(late, "", &old);
    }
    agent.record(&[prompt("afresh")]);
    world.kill_daemon();
    assert_eq!(said(events(&now(&world, &page))), ["afresh"]);
    assert_eq!(said(&world.json_lines(&["read", &old[..8]])), ["rewritten, and longer"]);
}

#[test]
fn a_cursor_of_another_conversation_is_refused() {
    let world = World::new();
    let (_own, other) = (StandIn::start(&world, "s"), StandIn::start(&world, "other"));
    other.record(&[prompt("theirs")]);
    let page = world.get("/v1/sessions/other/events");
    let (status, problem) = world.ask(&after(&page)).answer();
    assert_eq!((status, &problem["error"]), (410, &json!("stale_cursor")));
    world.fails(
        &["read", "s", "--after", page["cursor"].as_str().unwrap()],
        1,
        "another conversation",
    );
    world.fails(&["read", "s", "--after", "12"], 2, "not a cursor");
}

#[test]
fn a_stream_goes_on_from_its_last_id_and_ends_with_the_session() {
    const STREAM: &str = "Accept: text/event-stream\r\n";
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    agent.report("idle");
    world.becomes("s", "ready");
    agent.record(&[prompt("one")]);
    let mut pages = world.send(&format!("GET {EVENTS}"), STREAM, "").messages();
    let first = pages.next().unwrap();
    agent.record(&[answer("two")]);
    assert_eq!(
        (said(events(&first)), said(events(&pages.next().unwrap()))),
        (vec!["one"], vec!["two"])
    );

    let headers = format!("{STREAM}Last-Event-ID: {}\r\n", first["cursor"].as_str().unwrap());
    let mut resumed = world.send(&format!("GET {EVENTS}"), &headers, "").messages();
    assert_eq!(said(events(&resumed.next().unwrap())), ["two"]);
    world.ok(&["kill", "s"]);
    assert_eq!(pages.last().unwrap()["status"]["activity"], "exited");
}

#[test]
fn a_worker_is_waited_for_until_it_is_recorded() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    agent.record(&[prompt("delegate"), call("c1")]);
    let page = world.get(&format!("{EVENTS}?worker=c1&wait=none"));
    assert_eq!((&page["holds"], &page["conversation"]), (&json!(true), &json!(null)));
    let follower = world.follow(&["read", "s", "--worker", "c1", "--follow"]);

    let mut reply = answer("found it");
    reply["isSidechain"] = true.into();
    let folder = agent.transcript.with_extension("").join("subagents");
    agent.record(&[launched("c1", "w1")]);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("agent-w1.jsonl"), format!("{reply}\n")).unwrap();
    follower.until(|events| said(events) == ["found it"]);
    assert_eq!(said(&world.json_lines(&["read", "s"])), ["delegate"]);
}

#[test]
fn without_reports_the_status_follows_the_transcript() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    agent.record(&[dated(prompt("hi"))]);
    world.becomes("s", "working");
    agent.record(&[dated(answer("hello"))]);
    world.becomes("s", "ready");
}

#[test]
fn a_follower_of_an_ephemeral_session_gets_its_last_words() {
    let world = World::new();
    world.install("claude", "exec cat");
    let id = world.ok(&["new", "-d", "--ephemeral", "claude"]);
    let target = format!("/v1/sessions/{}/events?wait=none", id.trim());
    let transcript = world.get(&target)["conversation"]["path"].as_str().unwrap().to_owned();
    world.ok(&["kill", "claude"]);
    world.write(&transcript, format!("{}\n", prompt("last")));
    assert_eq!(said(events(&world.get(&target))), ["last"]);
}

#[test]
fn a_follower_outlasts_a_shortage_of_descriptors() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    agent.record(&[prompt("before")]);
    let follower = world.follow(&["read", "s", "--follow"]);
    follower.until(|events| said(events) == ["before"]);
    let page = world.get(&format!("{EVENTS}?wait=none"));
    let mut stream = world
        .send(&format!("GET {}", after(&page)), "Accept: text/event-stream\r\n", "")
        .messages();
    stream.next();

    let daemon = world.daemon();
    world.run(&format!("prlimit -p {daemon} --nofile=3:"));
    agent.record(&[answer("during")]);
    assert!(stream.any(|message| format!("{message:?}").contains("overloaded")));
    world.run(&format!("prlimit -p {daemon} --nofile=1024:"));
    follower.until(|events| said(events) == ["before", "during"]);
}

#[test]
fn a_sessions_usage_counts_its_subagents() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    let own = agent.transcript.with_extension("").join("subagents/agent-w1.jsonl");
    world.write(own.to_str().unwrap(), format!("{}\n{}\n", prompt("look"), answer("found")));
    agent.record(&[prompt("hi"), call("c1"), launched("c1", "w1"), answer("hello")]);
    until(|| world.session("s"), |session| session["usage"]["output"] == 4);
}
