use super::*;
use crate::support::call;

#[test]
fn a_conversation_is_exported_with_its_secrets_masked_unless_they_are_wanted() {
    let world = World::new();
    let key = format!("sk-ant-{}", "x9".repeat(20));
    let mut run = call("call");
    run["message"]["content"][0] = json!({"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": format!("KEY={key} make")}});
    let injected = json!({"type": "user", "uuid": "n", "message": {"content": "<system-reminder>be good</system-reminder>"}});
    world.claude(
        "a",
        &[
            asked(&format!("Use {key}")),
            injected,
            run,
            result(&format!("```\n{key}")),
            answer("**Done.**"),
        ],
    );

    insta::assert_snapshot!(world.ok(&["export", "a"]));
    assert!(world.complaints(&["export", "a"]).contains("masked 4 secrets"));
    assert_eq!(world.ok(&["export", "a", "--keep-secrets", "--no-tools"]).matches(&key).count(), 2);
    let json = world.ok(&["export", "a", "--format", "JSON"]);
    assert!(
        serde_json::from_str::<Value>(&json).unwrap()["events"].is_array() && !json.contains(&key)
    );

    world.ok(&["export", "a", "-o", "page.html"]);
    let page = std::fs::read_to_string(world.path("project/page.html")).unwrap();
    assert!(
        page.contains("<strong>Done.</strong>")
            && !page.contains(&key)
            && !page.contains("be good")
    );
    world.fails(&["export", "a", "-o", "page.html"], 1, "exists");
    world.fails(&["export", "nothing"], 4, "cotter history");
}

#[test]
fn a_title_is_not_cut_inside_a_secret() {
    let world = World::new();
    let prompt = format!("{}postgres://u:hunter2{}@db/x", "fix ".repeat(20), "x".repeat(40));
    world.claude("a", &[asked(&prompt), answer("Done.")]);
    assert!(!world.ok(&["export", "a"]).contains("hunter2"));
}
