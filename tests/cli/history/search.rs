use super::*;
use crate::support::call;

#[test]
fn each_kind_of_word_is_found_and_nothing_else() {
    let world = World::new();
    let mut edit = call("call");
    edit["message"]["content"][0]["input"] =
        json!({"file_path": "src/parser/main.rs", "text": "one\nread_file(x)"});
    for (id, record) in [
        ("prompt", asked("the quick brown fox, or NOT")),
        ("answer", answer("Un café à Zürich; ПРИВЕТ")),
        ("input", edit),
        (
            "output",
            result(&format!("{}\x1b[31mpanicked\x1b[0m 東京都に行く", "filler ".repeat(9000))),
        ),
    ] {
        world.claude(id, &[asked("go"), record]);
    }
    for (words, expected) in [
        (&["fox", "quick"][..], Some("prompt")),
        (&["quick brown"], Some("prompt")),
        (&["brown quick"], None),
        (&["\"brown", "NOT", "or\""], Some("prompt")),
        (&["fox", "OR", "cafe"], None),
        (&["bro*"], Some("prompt")),
        (&["bro"], None),
        (&["CAFE", "zu\u{308}rich", "привет"], Some("answer")),
        (&["parser/main.rs", "read_file()"], Some("input")),
        (&["main/parser"], None),
        (&["file_path"], None),
        (&["panicked", "京都"], Some("output")),
        (&["行"], Some("output")),
        (&["都京"], None),
        (&["--", "-(*\"^:'"], None),
    ] {
        assert_eq!(
            world.column(&[&["search"], words].concat(), "conversation"),
            expected.as_slice(),
            "{words:?}"
        );
    }
    assert_eq!(world.column(&["search", "fox", "--since", "2026-03-05"], "seq"), [0; 0]);
}

#[test]
fn hits_are_ranked_and_say_where_to_read_from() {
    let world = World::new();
    world.claude(
        "noisy",
        &[vec![asked("go")], vec![result("a log that has a needle among its other words"); 30]]
            .concat(),
    );
    let file = world.claude("best", &[asked("go"), response("one", 1)]);
    world.ok(&["search", "needle"]);
    append(&file, &[asked("the needle"), answer("after it")]);
    world.claude(
        "noisy/subagents/agent-w",
        &[with(answer(&format!("needle {}", "hay ".repeat(500))), json!({"isSidechain": true}))],
    );
    world.claude("faint", &[asked("go"), result(&format!("{} needle", "hay ".repeat(5000)))]);

    assert_eq!(
        world.column(&["search", "needle", "-n", "3"], "conversation"),
        ["best", "noisy", "faint"]
    );
    assert!(world.complaints(&["search", "needle"]).contains("best 20 of 33"));
    let hits = world.json(&["search", "needle"]);
    assert_eq!(
        (&hits[0]["snippet"], &hits[0]["highlights"]),
        (&json!("the needle"), &json!([[4, 10]]))
    );
    for hit in hits.as_array().unwrap().iter().filter(|hit| hit["type"] != "tool_result") {
        let source = hit["worker"].as_str().or(hit["conversation"].as_str()).unwrap();
        let first = world.json(&["read", source, "--after", hit["cursor"].as_str().unwrap()]);
        assert!(
            first["seq"] == hit["seq"] && first["text"].as_str().unwrap().contains("needle"),
            "{hit}"
        );
    }
    let shown = world.ok(&["search", "the needle"]);
    let command = shown.split("· ").nth(1).unwrap();
    assert!(
        String::from_utf8(world.shell(command).output().unwrap().stdout)
            .unwrap()
            .starts_with("› the needle"),
        "{shown}"
    );
}
