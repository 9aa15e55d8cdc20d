//! Who gets in, and how.

use std::net::TcpStream;

use serde_json::{Value, json};

use super::Guest;
use crate::support::{World, until};

const STREAM: &str = "Accept: text/event-stream\r\n";

fn log_in(guest: &Guest, code: &str) -> (u16, Value) {
    guest.send("POST /v1/login", "", &json!({"code": code, "name": "phone"}).to_string()).answer()
}

fn code(world: &World) -> String {
    world.json(&["pair"])["code"].as_str().unwrap().to_owned()
}

#[test]
fn a_port_is_open_only_from_web_to_stop_and_across_restarts() {
    let world = World::new();
    world.fails(&["pair"], 1, "`cotter web` starts it");
    assert_eq!(world.output(&["web", "status"]).status.code(), Some(1));
    let guest = world.serve().with(&world.token(&[]));
    world.kill_daemon();
    assert_eq!(world.json(&["web"])["url"], format!("http://{}", guest.address));
    let mut stream = guest.send("GET /v1/inbox", STREAM, "").messages();
    assert_eq!(stream.next().unwrap()["cards"], json!([]));

    world.ok(&["web", "stop"]);
    assert_eq!(stream.next(), None);
    world.kill_daemon();
    assert_eq!(world.output(&["web", "status"]).status.code(), Some(1));
    assert!(TcpStream::connect(&guest.address).is_err());
}

#[test]
fn a_code_works_once_however_it_is_typed_and_no_secret_is_stored() {
    let world = World::new();
    let (stranger, code) = (world.serve(), code(&world));
    world.kill_daemon();
    world.daemon();
    let (status, granted) = log_in(
        &stranger,
        &format!(" {} \n", code.to_lowercase().replace('-', " ").replace('0', "o")),
    );
    assert_eq!((status, log_in(&stranger, &code).0), (200, 401));
    assert_eq!(stranger.with(&granted).get("/v1/access")["grant"]["name"], "phone");
    assert_eq!(world.json(&["devices"])[0]["id"], granted["id"]);
    for secret in [granted["token"].as_str().unwrap(), &code] {
        assert_eq!(
            world
                .program("grep")
                .args(["-rqF", secret])
                .arg(world.path("state"))
                .status()
                .unwrap()
                .code(),
            Some(1)
        );
    }
}

#[test]
fn guesses_are_limited_but_keep_no_owner_out() {
    let world = World::new();
    let (stranger, right) = (world.serve(), code(&world));
    let guesser = stranger.with(&json!({"token": "cotter_guess"}));
    for status in [[401; 10].as_slice(), &[429; 2]].concat() {
        assert_eq!(
            [log_in(&stranger, "AAAA-AAAA-AAAA").0, guesser.status("GET /v1/sessions")],
            [status; 2]
        );
    }
    assert_eq!(log_in(&stranger, &right).0, 429);
    let (_, granted) = log_in(&stranger, &code(&world));
    assert_eq!(stranger.with(&granted).status("GET /v1/sessions"), 200);
}

#[test]
fn revoking_and_expiry_close_what_is_open() {
    let world = World::new();
    world.start("s", "cat");
    let (stranger, granted) = (world.serve(), world.token(&[]));
    let guest = stranger.with(&granted);
    let (held, mut stream) = (
        guest.send("GET /v1/sessions/s/wait?for=exit", "", ""),
        guest.send("GET /v1/sessions", STREAM, "").messages(),
    );
    assert_eq!(stream.next().unwrap()["name"], "s");
    world.ok(&["token", "revoke", granted["id"].as_str().unwrap()]);
    assert_eq!(
        (stream.next(), held.answer().0, guest.status("GET /v1/sessions")),
        (None, 401, 401)
    );
    world.fails(&["devices", "revoke", "nobody"], 4, "no device or token");

    let brief = stranger.with(&world.token(&["--expires", "1s"]));
    assert!(brief.send("GET /v1/sessions", STREAM, "").messages().count() <= 1);
    assert_eq!((brief.status("GET /v1/sessions"), world.json(&["devices"])), (401, json!([])));
}

#[test]
fn other_names_and_pages_are_refused_and_its_own_are_fenced_in() {
    let world = World::new();
    let guest = world.serve().with(&world.token(&[]));
    for header in ["Host: rebound.example\r\n", "Origin: http://127.0.0.1:1\r\n"] {
        for request in ["GET /", "GET /v1/sessions", "POST /v1/login"] {
            assert_eq!(guest.send(request, header, "").answer().0, 403, "{request} {header}");
        }
    }
    let page = guest.send("GET /s/any/view", "", "").text();
    for part in [
        "200 OK",
        "default-src 'none'; script-src 'self';",
        "referrer-policy: no-referrer",
        "<title>cotter",
    ] {
        assert!(page.contains(part), "{part}: {page}");
    }
    assert!(!guest.send("GET /../Cargo.toml", "", "").text().contains("[package]"));
}

#[test]
fn beyond_loopback_it_needs_tls() {
    let world = World::new();
    world.fails(&["web", "--listen", "0.0.0.0:0"], 1, "needs TLS");
    world.fails(&["web", "--proxy", "http://box.example"], 1, "https://NAME");
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert";
    assert!(world.shell(make).output().unwrap().status.success());
    world.fails(&["web", "--cert", "cert", "--key", "cert"], 1, "as an unencrypted key");
    let url =
        world.json(&["web", "--listen", "0", "--cert", "cert", "--key", "key"])["url"].clone();
    let call = format!(
        "curl -fsS --cacert cert -H 'Authorization: Bearer {}' {url}/v1/sessions",
        world.ok(&["token", "create"]).trim()
    );
    assert!(url.as_str().unwrap().starts_with("https://"));
    assert_eq!(world.shell(&call).output().unwrap().stdout, b"[]");
}

#[test]
fn past_its_connections_it_says_so_and_recovers() {
    let world = World::new();
    let guest = world.serve().with(&world.token(&[]));
    let idle: Vec<_> = (0..512).map(|_| guest.connect()).collect();
    assert_eq!(guest.send("GET /v1/sessions", "", "").answer().1["error"], "too_many");
    drop(idle);
    until(|| guest.status("GET /v1/sessions"), |&status| status == 200);
}

#[test]
fn a_damaged_list_of_devices_lets_nobody_in_and_is_kept() {
    let world = World::new();
    let guest = world.serve();
    let file = world.write("state/web/access.json", "{\"entries\": [");
    world.kill_daemon();
    world.fails(&["web"], 1, "access.json is damaged");
    assert!(TcpStream::connect(&guest.address).is_err() && file.metadata().unwrap().len() == 13);
    std::fs::remove_file(file).unwrap();
    world.serve();
}
