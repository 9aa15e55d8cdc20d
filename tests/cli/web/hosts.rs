//! Tokens, and sessions on a host.

use crate::support::{StandIn, World, answer, dated, prompt, until};

#[test]
fn a_limited_token_reaches_no_further_through_a_host() {
    let (near, far) = (World::new(), World::new());
    near.add_host("far", &far);
    let [own, secret] = ["own", "secret"].map(|name| StandIn::start(&far, name));
    for (agent, text) in [(&own, "word of its own"), (&secret, "word that is secret")] {
        agent.record(&[dated(prompt(text)), dated(answer("Yes."))]);
    }
    near.start("local", "cat");
    let door = near.serve();
    let guest = |options: &[&str]| door.with(&near.token(options));
    let (here, there, reader) =
        (guest(&["--session", "local"]), guest(&["--session", "far:own"]), guest(&["--read-only"]));
    until(|| reader.get("/v1/inbox")["cards"].as_array().unwrap().len(), |&count| count == 3);

    let secret_id = far.session("secret")["id"].as_str().unwrap().to_owned();
    for guest in [&here, &there] {
        for path in [
            "sessions/far:secret",
            &format!("sessions/{secret_id}/screen"),
            "sessions/secret?host=far",
            &format!("conversations/far:{}/events", secret.id),
            &format!("conversations/{}/export", secret.id),
        ] {
            assert_eq!(guest.status(&format!("GET /v1/{path}")), 404, "{path}");
        }
        for path in [
            "sessions",
            "sessions?host=far",
            "inbox",
            "search?q=word&all_hosts=true",
            "search?q=word&host=far",
            "conversations?all_hosts=true",
            "usage?by=conversation&all_hosts=true",
        ] {
            let seen = guest.get(&format!("/v1/{path}")).to_string();
            assert!(!seen.contains("secret") && !seen.contains(&secret.id), "{path}: {seen}");
        }
    }
    assert_eq!(
        [there.status("GET /v1/sessions/local"), here.status("GET /v1/sessions/far:own")],
        [404; 2]
    );
    assert!(there.get("/v1/sessions/far:own/events?wait=none").to_string().contains("of its own"));
    assert_eq!(there.get("/v1/sessions")[0]["host"], "far");
    for guest in [&here, &there, &reader] {
        for request in [
            "POST /v1/sessions?host=far",
            "GET /v1/hosts/far/tunnels/tools",
            "PUT /v1/arrivals?host=far",
            "DELETE /v1/hosts/far",
        ] {
            assert_eq!(guest.status(request), 403, "{request}");
        }
    }
    assert_eq!(reader.status("POST /v1/sessions/far:own/keys"), 403);
    assert_eq!(
        reader.send("POST /v1/sessions/far:own/kill", "Cotter-Relayed: null\r\n", "{}").answer().0,
        403
    );
    assert_eq!(there.status("POST /v1/sessions/far:own/kill"), 200);
}
