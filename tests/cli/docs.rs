//! Each command in the manual's examples is typed into a terminal, in order, and must succeed.

use crate::agents::rig::Rig;
use crate::support::{Terminal, until};

const PAGES: [&str; 8] = ["README", "driving", "hosts", "fleet", "assistant", "http", "mcp", "web"];

/// These need a program, a service or a port that the tests do not have.
const NOT_RUN: [&str; 8] =
    ["cargo install", "kubectl", "tmux", "tailscale", "ssh -N", "0.0.0.0", ":11434", "socket"];

/// By its start: what an example that waits for a person shows, and the keys that end it.
const INTERACTIVE: [(&str, &str, &str); 7] = [
    ("cotter new", "❯", "\x1c"),
    ("cotter attach", "❯", "\x1c"),
    ("cotter resume", "❯", "\x1c"),
    ("cotter read", "You said", "\x03"),
    ("cotter approve", "y/N", "y\r"),
    ("cotter agent #", "❯", "\x04"),
    ("cotter #", "help", "q"),
];

/// By its start: what has to be so before an example.
const BEFORE: [(&str, &str); 8] = [
    ("cotter read", "cotter send fix 'connection refused' --wait"),
    ("cotter approve", "cotter send fix 'go [[run:touch made]]'; cotter wait fix --for attention"),
    ("cotter wake", "cotter wait fix; until cotter sleep fix; do sleep 0.1; done"),
    ("cotter new -d --name fix", "cotter kill fix"),
    ("cotter host add work", "cotter host rm work; true"),
    ("cotter worktree rm", "cotter kill login"),
    ("echo '{", "echo foo >a.rs"),
    ("cotter token create --session", "cotter new -d --name fix cat"),
];

fn examples(page: &str) -> Vec<String> {
    let folder = if page == "README" { "" } else { "docs/" };
    let text = std::fs::read_to_string(format!("{}/{folder}{page}.md", env!("CARGO_MANIFEST_DIR")));
    let text = text.unwrap();
    let blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let lines = blocks.flat_map(str::lines).filter(|line| line.contains("cotter"));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn the_examples_work() {
    let (rig, far) = (Rig::new("claude"), Rig::new("claude"));
    rig.init_repository();
    let web = rig.json(&["web", "--listen", "127.0.0.1:0"]);
    let stand_ins = [
        ("me@workstation", format!("--via \"{}\"", far.while_it_lasts(&far.entry()))),
        ("code/api", far.path("project").display().to_string()),
        ("move fix work", format!("move fix work --to {}", far.path("moved").display())),
        ("http://127.0.0.1:7411", web["url"].as_str().unwrap().trim_end_matches('/').to_owned()),
        ("cotter web #", format!("cotter web --listen {} #", web["listen"].as_str().unwrap())),
        ("--proxy", "--listen 127.0.0.1:0 --proxy".to_owned()),
    ];
    let lines = PAGES.into_iter().flat_map(examples);
    let lines: Vec<_> =
        lines.filter(|line| !NOT_RUN.iter().any(|sign| line.contains(sign))).collect();
    assert!(lines.len() > 35);
    for line in lines {
        BEFORE
            .iter()
            .filter(|(start, _)| line.starts_with(start))
            .for_each(|(_, script)| drop(rig.run(script)));
        let typed =
            stand_ins.iter().fold(line.clone(), |line, (named, own)| line.replace(named, own));
        let mut shell = rig.program("bash");
        shell.args(["-o", "pipefail", "-c", &typed]);
        let mut terminal = Terminal::run(shell, 120, 40);
        let waits = INTERACTIVE
            .iter()
            .find(|(start, ..)| line.starts_with(start) && !line.contains(" -d "));
        if let Some((_, sign, keys)) = waits {
            until(|| (&line, terminal.screen()), |(_, screen)| screen.contains(sign));
            terminal.type_in(keys);
        }
        let expected = if waits.is_some_and(|(.., keys)| *keys == "\x03") { None } else { Some(0) };
        assert_eq!(terminal.exit_code(), expected, "{line}\n{}", terminal.text());
    }
}
