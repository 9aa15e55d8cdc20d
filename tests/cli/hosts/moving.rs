//! `move`, with the real agents.

use crate::agents::rig::Rig;
use crate::support::{World, said, until};

pub const CHECKOUT: &str = "git log --format=%H; git status --porcelain; git diff HEAD; git diff --cached; cat new; ls -l run.sh | cut -c1-4";

/// The first has a session `s` with one turn, in a repository with every kind of change.
pub fn with_changes(agent: &'static str) -> (Rig, Rig) {
    let (near, far) = (Rig::new(agent), Rig::new(agent));
    near.init_repository();
    near.run("echo two >>src/a.txt; git add .; echo three >>src/a.txt; echo fresh >new; touch run.sh; chmod +x run.sh; echo swordfish >.env
        git remote add origin https://me:swordfish@example.com/app");
    near.launch("s", if agent == "cotter" { &["--yes"] } else { &[] });
    assert_eq!(near.answer_to("one"), "You said: one");
    near.becomes("s", "ready");
    (near, far)
}

fn prepared(agent: &'static str) -> (Rig, Rig) {
    let (near, far) = with_changes(agent);
    near.add_host("far", &far);
    (near, far)
}

pub fn is_awake(world: &World) -> bool {
    !world.processes().is_empty()
}

fn it_goes_on_there_and_comes_back(agent: &'static str) {
    let (near, far) = prepared(agent);
    let (checkout, conversation) = (near.run(CHECKOUT), near.conversation("s"));
    let files = "cd ~; find . -path './.claude/projects/*' -type f -o -name 'rollout-*' | sed 's|.*/||' | sort";
    if ["claude", "codex"].contains(&agent) {
        near.answer_to("[[subagent:look]]");
        near.ok(&["wait", "s"]);
    }
    let spoken: Vec<_> = said(&near.events("s")).into_iter().map(String::from).collect();
    // The agents there trust that folder.
    let to = far.path("project").display().to_string();
    assert_eq!(
        until(
            || near.output(&["move", "s", "far", "--to", &to]),
            |output| !String::from_utf8_lossy(&output.stderr).contains("stays awake")
        )
        .stdout,
        b"far:s\n"
    );
    assert_eq!([far.run(CHECKOUT), near.run(CHECKOUT)], [&*checkout; 2]);
    assert_eq!(
        (far.run(files), far.run("grep -rl swordfish ..; true")),
        (near.run(files), String::new())
    );
    assert!(!is_awake(&near));
    near.fails(&["wake", "s"], 1, "has been moved");
    let there = format!("far:{}", far.session("s")["id"].as_str().unwrap());
    for wanted in [&[][..], &[&conversation[..conversation.len() - 1]]] {
        assert_eq!(near.ok(&[&["resume", "-d"], wanted].concat()).trim(), there);
    }

    far.drive(&["send", "s", &far.calling("touch began"), "--wait"]);
    assert!(far.path("project/began").exists() && !near.path("project/began").exists());
    assert!(
        said(&far.events("s")).starts_with(&spoken.iter().map(String::as_str).collect::<Vec<_>>())
            && far.conversation("s") == conversation
    );
    far.ok(&["wait", "s"]);

    assert_eq!(near.json(&["history", "--all-hosts"])[0]["cwd"], to);
    assert_eq!(far.json(&["history", "--here"])[0]["id"], conversation);
    let to = near.path("project").display().to_string();
    until(
        || near.output(&["move", "far:s", "local", "--to", &to]),
        |output| output.status.success(),
    );
    assert!(!is_awake(&far) && near.path("project/.cotter/worktrees/main-2/began").exists());
    assert_eq!(near.run(CHECKOUT), checkout);
    assert_eq!(near.answer_to("home"), "You said: home");
    assert!(said(&near.events("s")).starts_with(&said(&far.events("s"))));
    let first = near.json(&["ls", "--all"])[0]["id"].as_str().unwrap().to_owned();
    assert!(!near.output(&["move", &first, "far"]).status.success() && !is_awake(&far));
    let requests = |words: &[&str]| near.json(words)["total"]["requests"].clone();
    assert_eq!(requests(&["usage", "--all-hosts"]), requests(&["usage"]));
}

mod it_goes_on_there_and_comes_back {
    macro_rules! with {
        ($($agent:ident),*) => {$(
            #[test]
            fn $agent() {
                super::it_goes_on_there_and_comes_back(stringify!($agent));
            }
        )*};
    }
    with!(claude, codex, pi, cotter);
}

#[test]
fn cut_at_any_step_it_runs_in_one_place_at_most_and_can_be_done_again() {
    for (moment, request) in [
        ("before", "POST /v1/arrivals?"),
        ("after", "POST /v1/arrivals?"),
        ("before", "PUT /v1/arrivals"),
        ("after", "PUT /v1/arrivals"),
        ("before", "POST /v1/arrivals/"),
        ("after", "POST /v1/arrivals/"),
    ] {
        let (near, far) = prepared("cotter");
        far.write(moment, request);
        let is_handed_over = request.ends_with('/');
        near.fails(
            &["move", "s", "far"],
            1,
            if is_handed_over { "finishes that" } else { "is whole" },
        );
        if is_handed_over {
            near.fails(&["wake", "s"], 1, "has been moved");
        } else {
            assert_eq!(near.answer_to("still here"), "You said: still here");
            near.run("echo later >>new");
            assert!(!is_awake(&far));
        }
        assert!(!(is_awake(&near) && is_awake(&far)));
        far.mend_link();
        until(|| near.output(&["move", "local:s", "far"]), |output| output.status.success());
        assert_eq!(
            (far.names(&["--all"]), is_awake(&near)),
            (vec!["s".to_owned()], false),
            "{moment} {request}"
        );
        assert_eq!(said(&far.events("s")), said(&near.events("s")));
        assert_eq!(
            far.run(&format!("cd {}; {CHECKOUT}", far.session("s")["cwd"])),
            near.run(CHECKOUT)
        );
    }
}

#[test]
fn what_is_in_the_way_is_left_alone_and_the_original_goes_on() {
    let (near, far) = prepared("cotter");
    far.write("home/project/theirs", "theirs");
    near.fails(&["move", "s", "far", "--to", "project"], 1, "holds something else");
    let other = format!("state/conversations/{}.jsonl", near.conversation("s"));
    far.write(&other, "{}\nanother course\n");
    near.fails(&["move", "s", "far"], 1, "holds what this one does not");
    assert_eq!(
        far.run(&format!("cat ../{other}; ls ~ ~/project | grep -v :; rm ../{other}")),
        "{}\nanother course\nproject\n\ntheirs"
    );

    // Its agent there ends at once.
    far.write("state/config.toml", "assistant.key_variable = 'UNSET'");
    near.fails(&["move", "s", "far"], 1, "is whole");
    assert_eq!(near.answer_to("two"), "You said: two");
    near.launch(
        "secret",
        &[
            "--base-url",
            &near.env["ANTHROPIC_BASE_URL"].replace("//", "//me:swordfish@"),
            "-m",
            "anthropic/m",
        ],
    );
    near.ok(&["send", "secret", "one", "--wait"]);
    near.fails(&["move", "secret", "far"], 1, "holds a credential");
    near.start("plain", "cat");
    near.fails(&["move", "plain", "far"], 1, "runs no agent");
}

#[test]
fn a_worktree_keeps_its_base_and_is_set_up_where_it_arrives() {
    let (near, far) = (Rig::new("cotter"), Rig::new("cotter"));
    near.init_repository();
    near.add_host("far", &far);
    near.ok(&[&["new", "-d", "--name", "s", "--worktree", "side"], &*near.command()].concat());
    near.answer_to("one");
    near.run("echo key >.env; cd .cotter/worktrees/side; echo work >done; git add .; git commit -qm Work");
    near.ok(&["move", "s", "far"]);
    assert!(near.ok(&["diff", "far:s"]).contains("+work"));

    let settings = near.run("cat ../state/config.toml");
    near.configure(&format!("{settings}\n[worktrees]\ncopy = ['.env']\nsetup = 'cp .env set-up'"));
    near.ok(&["move", "far:s", "local", "--to", near.path("project").to_str().unwrap()]);
    assert!(near.ok(&["diff", "s"]).contains("+work"));
    assert_eq!(near.run("cat .cotter/worktrees/side-2/set-up"), "key");
    near.ok(&["kill", "s"]);
    near.ok(&["worktree", "rm", "side-2", "--force"]);
    assert_eq!(near.run("git branch --list side-2"), "");
}

#[test]
fn a_move_that_is_long_over_is_not_done_again() {
    let ((near, far), third) = (prepared("cotter"), Rig::new("cotter"));
    near.add_host("third", &third);
    near.ok(&["move", "s", "far"]);
    near.ok(&["move", "far:s", "third"]);
    near.fails(&["move", "s", "far"], 1, "ended or moved on");
    near.fails(&["wake", "s"], 1, "has been moved");
    assert_eq!([&near, &far, &third].map(|rig| is_awake(rig)), [false, false, true]);
}
