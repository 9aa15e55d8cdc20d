//! The routes that exist for the app.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{StandIn, World, answer, dated, prompt, said};

const STREAM: &str = "Accept: text/event-stream\r\n";

#[test]
fn the_openapi_document_in_the_docs_is_the_daemons() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/openapi.json");
    let document = format!("{:#}\n", World::new().get("/v1/openapi.json"));
    if std::env::var_os("INSTA_UPDATE").is_some() {
        std::fs::write(file, &document).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == document, "run with INSTA_UPDATE=always");
}

#[test]
fn the_inbox_tells_of_last_lines_and_of_sessions_that_are_gone() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    let (id, mut inbox) =
        (world.folder("s").id.to_string(), world.send("GET /v1/inbox", STREAM, "").messages());
    assert_eq!(inbox.next().unwrap()["cards"][0]["last_line"], Value::Null);
    agent.record(&[dated(prompt("Fix it")), dated(answer("It is\nfixed."))]);
    let card = inbox.find(|news| news["cards"][0]["last_line"] == "It is fixed.").unwrap()["cards"]
        [0]
    .clone();
    assert_eq!((&card["topic"], &card["usage"]["output"]), (&json!("Fix it"), &json!(2)));
    world.ok(&["kill", "s"]);
    world.ok(&["rm", "s"]);
    assert!(inbox.any(|news| news["gone"] == json!([id])));
}

#[test]
fn a_conversation_is_read_backwards_with_no_gap() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    let padding = " ".repeat(30_000);
    (0..100).for_each(|turn| {
        agent.record(&[prompt(&format!("q{turn}")), answer(&format!("a{turn}{padding}."))])
    });
    let (mut upto, mut all) = (String::new(), Vec::<Value>::new());
    while said(&all).first() != Some(&"q0") {
        let page = world
            .get(&format!("/v1/sessions/s/events?recent=24&limit=3&types=user,assistant{upto}"));
        let events = page["events"].as_array().unwrap();
        assert!(
            page["more"] == false && all.first().is_none_or(|first| Some(first) == events.last())
        );
        upto = format!("&upto={}", events[0]["cursor"].as_str().unwrap());
        all.splice(..all.len().min(1), events.clone());
    }
    let expected: Vec<_> =
        (0..100).flat_map(|turn| [format!("q{turn}"), format!("a{turn:<2}")]).collect();
    assert_eq!(said(&all), expected);
}

#[test]
fn an_event_has_its_own_images_and_none_that_could_run() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    for data in ["iVBORw0KGgoAAAA", "R0lGODlh", "PHN2Zz4="] {
        let mut record = prompt("");
        record["message"]["content"] =
            json!([{"type": "image", "source": {"media_type": "image/svg+xml", "data": data}}]);
        agent.record(&[record]);
    }
    let page = world.get("/v1/sessions/s/events?types=user");
    let cursor = |index: usize| page["events"][index]["cursor"].as_str().unwrap();
    let images = |index| {
        world.get(&format!(
            "/v1/conversations/{}/images?after={}&upto={}",
            agent.id,
            cursor(index - 1),
            cursor(index)
        ))
    };
    assert_eq!([images(1), images(2)], [json!(["data:image/gif;base64,R0lGODlh"]), json!([])]);
}

#[test]
fn changes_hold_new_files_and_leave_the_repository_alone() {
    let world = World::new();
    world.start("s", "cat");
    let changes = || world.get("/v1/sessions/s/changes");
    let run =
        |script: &str| String::from_utf8(world.shell(script).output().unwrap().stdout).unwrap();
    assert_eq!(changes()["is_repository"], false);
    run("git init -q -b work; echo one >kept; echo hidden >.gitignore; echo no >hidden");
    assert!(changes()["patch"].as_str().unwrap().contains("+one"));
    run(
        "git add .; git -c user.name=t -c user.email=t@t commit -qm first; echo two >kept; echo new >'fré sh'; git config diff.external 'touch ran'",
    );
    let (before, changed) = (run("git status --porcelain"), changes());
    let patch = changed["patch"].as_str().unwrap();
    assert!(
        patch.contains("-one\n+two") && patch.contains("b/fré sh") && !patch.contains("hidden"),
        "{patch}"
    );
    assert_eq!((&changed["branch"], run("git status --porcelain")), (&json!("work"), before));
    run("seq 1000000 >large");
    assert_eq!(changes()["truncated"], true);
}

#[test]
fn an_upload_stays_in_its_session_and_large_bodies_are_refused() {
    let world = World::new();
    world.start("s", "cat");
    let stored =
        world.send("POST /v1/sessions/s/uploads?name=../../$(a%20b).png", "", "bytes").ok();
    let path = std::path::Path::new(stored["path"].as_str().unwrap());
    assert!(
        path.parent() == Some(&world.folder("s").uploads())
            && stored["path"].as_str().unwrap().ends_with("-__a_b_.png")
    );
    assert_eq!(std::fs::read(path).unwrap(), b"bytes");

    let mut socket = world.daemon_socket();
    write!(
        socket,
        "POST /v1/sessions/s/uploads?name=a HTTP/1.0\r\nContent-Length: 200000000\r\n\r\n"
    )
    .unwrap();
    assert!(std::io::read_to_string(socket).unwrap().contains("100 MiB at most"));
    assert_eq!(world.send("POST /v1/sessions", "", &" ".repeat((8 << 20) + 1)).answer().0, 413);
}

#[test]
fn a_session_with_no_variables_gets_those_of_a_login() {
    let mut world = World::new();
    let borrowed = [
        ("NO_COLOR", "1"),
        ("AWS_SECRET_ACCESS_KEY", "for-one-command"),
        ("OPENAI_API_KEY", "for-models"),
    ];
    world.env.extend(borrowed.map(|(name, value)| (name, value.into())));
    world.write("home/.profile", "echo Welcome; sleep 600 & echo $! >$HOME/lingers\nexport PATH=/usr/bin:/bin:/of/login FROM_LOGIN='a\nb'");
    world.install("claude", "exec cat");
    world.send("POST /v1/sessions", "", r#"{"name": "s", "command": ["cat"], "cwd": "/"}"#).ok();
    crate::support::signal(
        std::fs::read_to_string(world.path("home/lingers")).unwrap().trim().parse().unwrap(),
        9,
    );
    let variables = world.variables("s");
    assert!(
        variables.contains(&"FROM_LOGIN=a\nb".to_owned())
            && !variables.contains(&"NO_COLOR=1".to_owned())
    );
    assert!(variables.concat().contains("for-models") && !variables.concat().contains("for-one"));
    assert!(variables.contains(&format!("PATH={}:/of/login", world.env["PATH"])), "{variables:?}");
}

#[test]
fn a_time_zone_that_is_a_device_is_refused() {
    assert_eq!(World::new().ask("/v1/usage?tz=/dev/zero").answer().0, 400);
}
