use crate::support::{StandIn, World, prompt};

#[test]
fn each_fault_comes_with_its_fix() {
    let world = World::new();
    let agent = StandIn::start(&world, "s");
    agent.record(&[prompt("hello"), serde_json::json!({"type": "from-the-future"})]);
    std::fs::remove_file(world.path("bin/claude")).unwrap();
    world.install("gemini", "echo 9.9.9");
    let report = world.ok(&["doctor"]);
    for finding in [
        "✓ gemini: 9.9.9, at ",
        "fix: cotter hooks install gemini",
        "✓ codex: not found",
        "! session s: 1 record of ",
        "fix: set COTTER_HOME to a lasting folder",
    ] {
        assert!(report.contains(finding), "{finding}\n{report}");
    }

    world.write("state/config.toml", "\n[notify]\ndesktop = yes\n");
    let output = world.output(&["doctor"]);
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stdout).contains("line 3"));
}
