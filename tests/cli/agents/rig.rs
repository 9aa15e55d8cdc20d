//! The real agents, set up to talk to a mock model and to nothing else.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{World, said, until};

const KEY: &str = "a-key-for-the-mock-only";

pub struct Rig {
    pub world: World,
    pub agent: &'static str,
    model: Child,
}

/// The native program in an npm package that `scripts/test` installed.
fn installed(pattern: &str) -> PathBuf {
    let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/agents/node_modules");
    assert!(modules.exists(), "the agents are not installed; run scripts/test");
    let mut list = Command::new("sh");
    let found = list.args(["-c", &format!("ls {pattern}")]).current_dir(&modules).output().unwrap();
    modules.join(String::from_utf8(found.stdout).unwrap().lines().next().unwrap())
}

impl Rig {
    pub fn new(agent: &'static str) -> Self {
        let mut model = Command::new("python3");
        model.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/agents/mock_model.py"));
        let mut model = model.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(model.stdout.take().unwrap()).lines().next().unwrap().unwrap();

        let mut world = World::new();
        let project = world.path("project").display().to_string();
        for (name, pattern) in [
            ("claude", "@anthropic-ai/claude-code-*/claude"),
            ("codex", "@openai/codex-*/vendor/*/*/codex"),
        ] {
            std::os::unix::fs::symlink(installed(pattern), world.path("bin").join(name)).unwrap();
        }
        let variables = [
            ("ANTHROPIC_API_KEY", KEY),
            ("ANTHROPIC_BASE_URL", &url),
            ("OPENAI_API_KEY", KEY),
            ("HTTPS_PROXY", &url),
            ("https_proxy", &url),
            ("NO_PROXY", "127.0.0.1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_ERROR_REPORTING", "1"),
            ("DISABLE_TELEMETRY", "1"),
            ("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1"),
            ("SHELL", "/bin/bash"),
        ];
        world.env.extend(variables.map(|(name, value)| (name, value.to_owned())));

        let onboarded = json!({
            "hasCompletedOnboarding": true, "hasSeenAutoDefaultNudge": true, "theme": "dark",
            "customApiKeyResponses": {"approved": [&KEY[KEY.len() - 20..]], "rejected": []},
            "projects": {&project: {"hasTrustDialogAccepted": true}},
        });
        world.write("home/.claude.json", onboarded.to_string());
        world.write("home/.claude/settings.json", r#"{"permissions": {"defaultMode": "default"}}"#);
        let config = format!(
            r#"
            model_provider = "mock"
            approval_policy = "on-request"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            tools.update_plan.enabled = true
            projects."{project}".trust_level = "trusted"
            [model_providers.mock]
            name = "Mock"
            base_url = "{url}/v1"
            env_key = "OPENAI_API_KEY"
            wire_api = "responses"
            "#
        );
        world.write("home/.codex/config.toml", config);
        Self { world, agent, model }
    }

    /// Starts the agent, and waits until it takes a prompt.
    #[track_caller]
    pub fn launch(&self, name: &str, arguments: &[&str]) {
        self.ok(&[&["new", "-d", "--name", name, self.agent], arguments].concat());
        self.becomes(name, "ready");
    }

    /// Enter follows only once the text is seen to have landed.
    #[track_caller]
    pub fn enter(&self, name: &str, text: &str) {
        let count = |screen: &str| screen.matches(text).count();
        let before = count(&self.ok(&["screen", name]));
        self.ok(&["keys", name, "--paste", text]);
        until(|| self.ok(&["screen", name]), |screen| count(screen) > before);
        self.ok(&["keys", name, "Enter"]);
    }

    pub fn events(&self, name: &str) -> Vec<Value> {
        self.json_lines(&["read", name, "--all", "--tool-output"])
    }

    #[track_caller]
    pub fn until_events(&self, name: &str, is_right: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        until(|| (self.events(name), self.ok(&["screen", name])), |(events, _)| is_right(events)).0
    }

    /// Sends a prompt, and returns the conversation once its turn has ended.
    #[track_caller]
    pub fn ask(&self, name: &str, text: &str) -> Vec<Value> {
        self.enter(name, text);
        let events = self.until_events(name, |events| {
            let since = events.iter().skip_while(|event| event["text"] != text);
            since.into_iter().any(|event| event["type"] == "turn_end")
        });
        until(|| self.session(name), |session| session["activity"] != "working");
        events
    }

    #[track_caller]
    pub fn assert_said(&self, name: &str, expected: &[&str]) {
        self.until_events(name, |events| said(events) == expected);
    }

    pub fn conversation(&self, name: &str) -> String {
        self.session(name)["conversation"].as_str().unwrap().to_owned()
    }
}

impl Deref for Rig {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = self.model.kill().and_then(|()| self.model.wait());
    }
}
