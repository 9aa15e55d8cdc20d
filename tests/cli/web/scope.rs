//! Every route of the OpenAPI document, against those who should get nothing from it.

use serde_json::{Value, json};

use super::Guest;
use crate::support::{StandIn, World, answer, call, dated, prompt};

struct Route {
    method: String,
    path: String,
}

impl Route {
    fn all(world: &World) -> Vec<Self> {
        let document = world.get("/v1/openapi.json");
        let of_path = |(path, methods): (&String, &Value)| {
            let methods = methods.as_object().unwrap().keys();
            methods
                .map(|method| Self { method: method.to_uppercase(), path: path.clone() })
                .collect::<Vec<_>>()
        };
        let all: Vec<_> = document["paths"].as_object().unwrap().iter().flat_map(of_path).collect();
        assert!(all.len() > 40);
        all.into_iter().filter(|route| route.path != "/v1/login").collect()
    }

    fn has_subject(&self) -> bool {
        self.path.contains("{session}") || self.path.contains("{conversation}")
    }

    /// The whole response, but for its date and length.
    fn ask(&self, guest: &Guest, subject: &str) -> String {
        let path = self
            .path
            .replace("{session}", subject)
            .replace("{conversation}", subject)
            .replace("{prompt}", "p1")
            .replace("{grant}", "g")
            .replace("{host}", "h")
            .replace("{service}", "tools")
            .replace("{arrival}", "a");
        let response = guest
            .send(
                &format!("{} {path}?wait=none&all=true&q=word&by=conversation", self.method),
                "",
                "{}",
            )
            .text();
        response
            .lines()
            .filter(|line| !line.starts_with("date:") && !line.starts_with("content-length:"))
            .collect()
    }
}

fn agent<'a>(world: &'a World, name: &'a str) -> StandIn<'a> {
    let agent = StandIn::start(world, name);
    agent.record(&[
        dated(prompt(&format!("word of {name}"))),
        call("call"),
        dated(answer(&format!("{name} is done"))),
    ]);
    let workers = agent.transcript.with_extension("").join("subagents");
    let mut said = dated(answer(&format!("word of the {name} worker")));
    said["isSidechain"] = true.into();
    std::fs::create_dir_all(&workers).unwrap();
    std::fs::write(workers.join(format!("agent-{name}worker.jsonl")), format!("{said}\n")).unwrap();
    std::fs::write(
        workers.join(format!("agent-{name}worker.meta.json")),
        r#"{"toolUseId": "call"}"#,
    )
    .unwrap();
    agent
}

#[test]
fn with_no_token_each_is_refused_and_with_one_for_reading_none_changes_anything() {
    let world = World::new();
    let (agent, stranger) = (agent(&world, "own"), world.serve());
    let reader = stranger.with(&world.token(&["--read-only"]));
    for route in Route::all(&world) {
        let subject = if route.path.contains("{session}") { "own" } else { &agent.id };
        assert!(route.ask(&stranger, subject).contains(" 401 "), "{}", route.path);
        assert!(
            route.method == "GET" || route.ask(&reader, subject).contains(" 403 "),
            "{}",
            route.path
        );
    }
    let full = stranger.with(&world.token(&[]));
    for request in ["POST /v1/tokens", "POST /v1/invitations", "GET /v1/grants", "PUT /v1/web"] {
        assert_eq!(full.status(request), 403);
    }
}

#[test]
fn what_lies_outside_a_tokens_session_answers_as_if_it_did_not_exist() {
    let world = World::new();
    let (own, secret, stranger) = (agent(&world, "own"), agent(&world, "secret"), world.serve());
    let secret_id = world.folder("secret").id.to_string();
    let marks = ["secret", &secret_id, &secret.id, &secret.id[..8], "secretworker"];
    let guests = [&[][..], &["--read-only"]]
        .map(|more| stranger.with(&world.token(&[&["--session", "own"], more].concat())));
    let answers = || {
        let mut all = Vec::new();
        for (guest, route) in Route::all(&world)
            .iter()
            .flat_map(|route| guests.iter().map(move |guest| (guest, route)))
        {
            for mark in marks.iter().filter(|_| route.has_subject()) {
                all.push(route.ask(guest, mark));
                assert!(all.last().unwrap().contains(" 404 "), "{} {mark}", route.path);
            }
            if !route.has_subject() || route.method == "GET" {
                let response = route
                    .ask(guest, if route.path.contains("{session}") { "own" } else { &own.id });
                assert!(
                    !marks.iter().any(|mark| response.contains(mark))
                        || route.path == "/v1/openapi.json",
                    "{response}"
                );
                assert!(route.method == "GET" || response.contains(" 403 "), "{}", route.path);
            }
        }
        all.extend(
            ["/v1/usage", "/v1/usage?by=block", "/v1/search?q=word"]
                .map(|target| guests[0].get(target).to_string()),
        );
        all
    };
    assert_eq!(world.json(&["search", "word"]).as_array().unwrap().len(), 4);
    let beside_it = answers();
    world.ok(&["kill", "secret"]);
    world.ok(&["rm", "secret"]);
    std::fs::remove_dir_all(secret.transcript.with_extension("")).unwrap();
    std::fs::remove_file(&secret.transcript).unwrap();
    assert_eq!(beside_it, answers());

    let guest = &guests[0];
    assert_eq!(guest.get("/v1/search?q=word")["found"].as_array().unwrap().len(), 2);
    assert_eq!(guest.get("/v1/usage")["found"]["total"]["output"], 4);
    for target in [
        "/v1/sessions/own/events?worker=call&wait=none",
        "/v1/conversations/ownworker/events?wait=none",
    ] {
        assert!(guest.get(target).to_string().contains("word of the own worker"));
    }
    assert_eq!(guest.status("POST /v1/sessions/own/kill"), 200);
    // Its conversation may be resumed in a session that the token is not for.
    assert_eq!(guest.status("GET /v1/search?q=word"), 401);
}

#[test]
fn its_streams_tell_of_no_other_session() {
    let world = World::new();
    world.start("own", "cat");
    let guest = world.serve().with(&world.token(&["--session", "own"]));
    let mut streams = ["sessions", "inbox"].map(|route| {
        guest.send(&format!("GET /v1/{route}"), "Accept: text/event-stream\r\n", "").messages()
    });
    let first = streams.each_mut().map(|stream| stream.next().unwrap());
    assert_eq!((&first[0]["name"], &first[1]["cards"][0]["name"]), (&json!("own"), &json!("own")));
    world.start("secret", "cat");
    world.becomes("secret", "ready");
    world.ok(&["rename", "own", "renamed"]);
    for stream in streams {
        assert!(
            stream
                .map(|message| message.to_string())
                .inspect(|message| assert!(!message.contains("secret")))
                .any(|message| message.contains("renamed"))
        );
    }
}
