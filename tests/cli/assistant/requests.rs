//! What goes to a model, and what is made of its answers and failures.

use serde_json::{Value, json};

use super::{Desk, KEY, MODELS, Part, Step, bash, call, say};
use crate::support::{World, outline, said};

#[test]
fn it_repairs_a_project_through_rate_limits_a_cut_stream_and_garbled_arguments() {
    for desk in Desk::in_each_dialect("") {
        desk.write("project/sum.sh", "echo $(($1 - $2))\n");
        desk.write("project/check.sh", "test $(sh sum.sh 2 3) = 5 && echo passed\n");
        let edit =
            json!({"path": "sum.sh", "edits": [{"oldText": "$1 - $2", "newText": "$1 + $2"}]})
                .to_string();
        let plan =
            json!({"todos": [{"content": "Fix the sum", "status": "in_progress"}]}).to_string();
        desk.model.will([
            Step::Fail(429, "slow down"),
            Step::Fail(529, "overloaded"),
            Step::Reply(vec![
                Part::Think("Run it first."),
                Part::Say("Looking."),
                Part::Call("todo_write", plan),
                Part::Call("bash", json!({"command": "sh check.sh"}).to_string()),
                Part::Call("read", json!({"path": "sum.sh"}).to_string()),
            ]),
            Step::Cut(vec![
                Part::Say("Never kept"),
                Part::Call("bash", json!({"command": "touch cut"}).to_string()),
            ]),
            Step::Reply(vec![Part::Call("edit", edit[..30].to_owned())]),
            Step::Reply(vec![Part::Call("edit", edit), Part::Call("grep", "{}".to_owned())]),
            bash("sh check.sh"),
            say("It adds now."),
        ]);
        let answered = desk.ask("Make the check pass", &["--yes"]);
        assert_eq!(answered["answer"], "It adds now.");
        assert_eq!(desk.read("project/sum.sh"), "echo $(($1 + $2))\n");
        assert!(!desk.path("project/cut").exists());

        let events = desk.json_lines(&[
            "read",
            answered["conversation"].as_str().unwrap(),
            "--all",
            "--tool-output",
        ]);
        assert_eq!(said(&events), ["Make the check pass", "Looking.", "It adds now."]);
        let results: Vec<_> =
            events.iter().filter(|event| event["type"] == "tool_result").collect();
        let failed: Vec<_> = results.iter().map(|result| result["is_error"] == true).collect();
        assert_eq!(
            failed,
            [false, true, false, true, false, true, false],
            "{:#?}",
            outline(&events)
        );
        assert!(results[6]["text"].as_str().unwrap().contains("passed"));
        assert!(
            desk.model.last().contains("Run it first.")
                && !desk.model.last().contains("Never kept")
        );

        let usage = &desk.json(&["usage"])["total"];
        assert!(
            usage["output"].as_u64() >= Some(100) && usage["cost_usd"].as_f64() > Some(0.0),
            "{usage}"
        );
        for field in ["input", "output", "cache_read", "cost_usd"] {
            assert_eq!(usage[field], answered["usage"][field]);
        }
    }
}

#[test]
fn each_api_gets_its_key_and_anthropic_a_prefix_to_cache() {
    let [anthropic, openai] = Desk::in_each_dialect("reasoning = 'high'").map(|desk| {
        desk.model.will([bash("true"), say("Done.")]);
        desk.ask("go", &["--yes"]);
        desk.model.heard()
    });
    assert!(
        anthropic[0].head.contains(&format!("x-api-key: {KEY}"))
            && anthropic[0].head.contains("anthropic-version")
    );
    assert!(openai[0].head.contains(&format!("authorization: bearer {KEY}")));
    assert_eq!(
        (&anthropic[0].body["output_config"]["effort"], &openai[0].body["reasoning_effort"]),
        (&json!("high"), &json!("high"))
    );
    let [first, second] = [0, 1].map(|index| &anthropic[index].body);
    assert_eq!(
        (&first["system"], &first["tools"], &first["messages"][0]),
        (&second["system"], &second["tools"], &second["messages"][0])
    );
    assert_eq!(second.to_string().matches("cache_control").count(), 3);
}

#[test]
fn an_image_is_shown_and_left_out_if_the_server_refuses_it() {
    const DOT: &[u8] =
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    for desk in Desk::in_each_dialect("") {
        desk.write("project/dot", DOT);
        desk.model.will([
            call("read", json!({"path": "dot"})),
            Step::Fail(400, "image input is not supported"),
            say("Blind."),
        ]);
        assert_eq!(desk.ask("look", &[])["answer"], "Blind.");
        let has_image: Vec<_> = desk
            .model
            .heard()
            .iter()
            .map(|heard| heard.body.to_string().contains("R0lGOD"))
            .collect();
        assert_eq!(has_image, [false, true, false]);
    }
}

#[test]
fn a_model_that_takes_tools_only_without_reasoning_gets_that() {
    let desk = Desk::with(MODELS[1], "");
    desk.model.will([
        Step::Fail(400, "Function tools with reasoning_effort are not supported for this model"),
        say("Yes."),
    ]);
    assert_eq!(desk.ask("go", &[])["answer"], "Yes.");
    assert_eq!(desk.model.heard()[1].body["reasoning_effort"], "none");
}

#[test]
fn a_failure_names_its_cause_and_only_a_passing_one_is_retried() {
    let desk = Desk::new();
    for (step, requests, cause) in [
        (Step::Fail(401, "invalid key"), 1, "check ANTHROPIC_API_KEY"),
        (Step::Fail(404, "no such model"), 1, "check the model's name"),
        (Step::Fail(429, "insufficient_quota"), 1, "quota"),
        (Step::Fail(503, "down"), 7, "answered 503: down"),
    ] {
        let before = desk.model.heard().len();
        desk.model.will(vec![step; requests]);
        desk.fails(&["agent", "-p", "go"], 1, cause);
        assert_eq!(desk.model.heard().len() - before, requests);
    }
}

#[test]
fn with_nothing_set_up_it_says_what_to_set() {
    let world = World::new();
    world.fails(&["agent", "-p", "go"], 1, "export ANTHROPIC_API_KEY");
    world.fails(&["agent", "-p", "go", "--model", "openai/m"], 1, "set OPENAI_API_KEY");
    world.fails(&["agent", "-p", "go", "--model", "qwen3"], 1, "openai/qwen3");
    world.fails(&["agent", "-p", " "], 2, "empty");
    world.fails(&["agent"], 2, "-p PROMPT");
    world.fails(&["agent", "--continue", "-p", "go"], 4, "no conversation");
    assert!(!world.path("state/conversations").exists());
}

#[test]
fn it_follows_each_agents_md_from_the_repositorys_top_down() {
    let desk = Desk::new();
    desk.write("AGENTS.md", "Not of this project.");
    desk.write("project/.git/HEAD", "ref: refs/heads/main\n");
    desk.write("project/AGENTS.md", "\u{feff}Use tabs.\r\nBe kind.\r\n");
    desk.write("project/inner/agents.md", "Here, spaces.");
    desk.model.will([say("Yes.")]);
    assert!(
        desk.cotter(&["agent", "-p", "go"])
            .current_dir(desk.path("project/inner"))
            .output()
            .unwrap()
            .status
            .success()
    );
    let system = desk.model.heard()[0].body["system"][0]["text"].as_str().unwrap().to_owned();
    let (outer, inner) =
        (system.find(":\n\nUse tabs.\nBe kind.").unwrap(), system.find("Here, spaces.").unwrap());
    assert!(outer < inner && !system.contains("Not of this"));
}

#[test]
fn it_compacts_when_the_context_is_nearly_full_or_has_overflowed() {
    let roomy = (String::new(), vec![Step::Fail(400, "prompt is too long")]);
    let tight = ("[prices.'claude-sonnet-4-6']\ncontext_window = 1300".to_owned(), vec![]);
    for (settings, refusal) in [roomy, tight] {
        let desk = Desk::with(MODELS[0], &settings);
        desk.model.will([say("Noted.")]);
        let id = desk.ask(&"ancient ".repeat(50), &[])["conversation"].clone();
        desk.model.will(refusal.into_iter().chain([say("The gist."), say("Going on.")]));
        assert_eq!(desk.ask("next", &["--continue"])["answer"], "Going on.");
        let last = desk.model.last();
        assert!(
            last.contains("The gist.") && last.contains("next") && !last.contains("ancient"),
            "{last}"
        );
        let events: Vec<Value> = desk.json_lines(&["read", id.as_str().unwrap(), "--all"]);
        assert_eq!(said(&events)[1..], ["Noted.", "next", "Going on."]);
        assert_eq!(desk.json(&["usage"])["total"]["output"], 60);
    }
}
