//! The real agents, set up to talk to a mock model and to nothing else.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::{Value, json};

use crate::support::{World, said, until};

const KEY: &str = "a-key-for-the-mock-only";

pub struct Rig {
    pub world: World,
    pub agent: &'static str,
    models: [Child; 2],
}

/// The native program in an npm package that `scripts/test` installed.
fn installed(pattern: &str) -> PathBuf {
    let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/agents/node_modules");
    assert!(modules.exists(), "the agents are not installed; run scripts/test");
    let mut list = Command::new("sh");
    let found = list.args(["-c", &format!("ls {pattern}")]).current_dir(&modules).output().unwrap();
    modules.join(String::from_utf8(found.stdout).unwrap().lines().next().unwrap())
}

/// With its URL.
fn start_model(script: &str) -> (Child, String) {
    let mut model = Command::new("python3");
    model.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/agents").join(script));
    let mut model = model.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(model.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (model, url)
}

/// Pi asks nothing by itself.
const PI_ASKS: &str = r#"export default (pi) => pi.on("tool_call", async ({ input }, { ui }) =>
    await ui.confirm(`Run ${input.command}?`, "It changes files") ? undefined : { block: true });"#;

impl Rig {
    pub fn new(agent: &'static str) -> Self {
        let [(model, url), (chat_model, chat_url)] =
            ["mock_model.py", "mock_chat_model.py"].map(start_model);

        let mut world = World::new();
        let project = world.path("project").display().to_string();
        for (name, pattern) in [
            ("claude", "@anthropic-ai/claude-code-*/claude"),
            ("codex", "@openai/codex-*/vendor/*/*/codex"),
            ("gemini", "@google/gemini-cli/bundle/gemini.js"),
            ("node", "node-linux-*/bin/node"),
            ("opencode", "opencode-linux-*/bin/opencode"),
            ("pi", "@earendil-works/pi-coding-agent/dist/bundle/cli.js"),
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
            ("GEMINI_API_KEY", KEY),
            ("GOOGLE_GEMINI_BASE_URL", &chat_url),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("npm_config_offline", "true"),
            ("PI_OFFLINE", "1"),
            ("SHELL", "/bin/bash"),
        ];
        world.env.extend(variables.map(|(name, value)| (name, value.to_owned())));

        let onboarded = json!({
            "hasCompletedOnboarding": true, "hasSeenAutoDefaultNudge": true, "theme": "dark",
            "customApiKeyResponses": {"approved": [&KEY[KEY.len() - 20..]], "rejected": []},
            "projects": {&project: {"hasTrustDialogAccepted": true}},
        });
        world.write("home/.claude.json", onboarded.to_string());
        world.write(
            "home/.claude/settings.json",
            r#"{"permissions": {"defaultMode": "default", "allow": ["Bash(touch began)"]}}"#,
        );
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
        let api = format!("{chat_url}/v1");
        for (file, settings) in [
            (
                "home/.config/opencode/opencode.json",
                json!({
                    "model": "mock/model", "enabled_providers": ["mock"], "permission": {"bash": {"touch ?*": "ask", "touch began": "allow"}},
                    "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "models": {"model": {}}, "options": {"baseURL": api, "apiKey": KEY}}},
                }),
            ),
            (
                "home/.pi/agent/models.json",
                json!({"providers": {"mock": {
                    "baseUrl": api, "api": "openai-completions", "apiKey": KEY, "models": [{"id": "model", "contextWindow": 2_000_000}],
                }}}),
            ),
            (
                "home/.pi/agent/settings.json",
                json!({"defaultProvider": "mock", "defaultModel": "model"}),
            ),
            ("home/.gemini/trustedFolders.json", json!({&project: "TRUST_FOLDER"})),
            (
                "home/.gemini/settings.json",
                json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"},
                    "general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false},

                }),
            ),
        ] {
            world.write(file, settings.to_string());
        }
        world.write(
            "state/config.toml",
            format!("[assistant]\nmodel = 'openai/model'\nbase_url = '{api}'\n"),
        );
        Self { world, agent, models: [model, chat_model] }
    }

    /// The words that start the agent.
    pub fn command(&self) -> Vec<&'static str> {
        [self.agent].into_iter().chain((self.agent == "cotter").then_some("agent")).collect()
    }

    /// The marker that has the model run a command.
    pub fn calling(&self, command: &str) -> String {
        match self.agent {
            "claude" | "codex" => format!("go [[run:{command}]]"),
            "gemini" => format!("go [[tool:run_shell_command {}]]", json!({"command": command})),
            _ => format!("go [[bash:{command}]]"),
        }
    }

    /// The same, for one that an agent from [`Self::launch_asking`] asks about.
    pub fn risky(&self, command: &str) -> String {
        if self.agent == "codex" {
            format!("go [[risky:{command}]]")
        } else {
            self.calling(command)
        }
    }

    pub fn launch_asking(&self, name: &str) {
        match self.agent {
            "codex" => self.launch(name, &["-s", "read-only"]),
            "pi" => self.launch(name, &["-e", self.write("asks.js", PI_ASKS).to_str().unwrap()]),
            _ => self.launch(name, &[]),
        }
    }

    /// The output of a command on the session `s`, whose screen is shown if it fails.
    #[track_caller]
    pub fn drive(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments);
        assert!(
            output.status.success(),
            "{output:?}\n{}{}",
            self.ok(&["status", "s"]),
            self.ok(&["screen", "s"])
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    #[track_caller]
    pub fn answer_to(&self, text: &str) -> String {
        self.drive(&["send", "s", text, "--wait"])
    }

    /// Waits until the session `s` asks about something, and returns the request's id.
    #[track_caller]
    pub fn request_about(&self, subject: &str) -> String {
        let look = || (self.json(&["status", "s"])["attention"].clone(), self.ok(&["screen", "s"]));
        let (request, _) = until(look, |(request, _)| request.to_string().contains(subject));
        request["request_id"].as_str().unwrap().to_owned()
    }

    pub fn send_as_input(&self, text: &str) -> Output {
        let mut command = self.cotter(&["send", "s", "-", "--wait", "--timeout", "3m"]);
        command.stdin(File::open(self.write("prompt", text)).unwrap()).output().unwrap()
    }

    /// As a person would.
    pub fn press_until_stopped(&self, name: &str) {
        self.ok(&["keys", name, "Esc"]);
        let look = || {
            // It takes two within a moment, and ignores more.
            if self.agent == "opencode" {
                self.ok(&["keys", name, "Esc"]);
            }
            self.session(name)
        };
        until(look, |session| session["activity"] != "working");
    }

    /// Starts the agent, and waits until it takes a prompt.
    #[track_caller]
    pub fn launch(&self, name: &str, arguments: &[&str]) {
        self.ok(&[&["new", "-d", "--name", name], &*self.command(), arguments].concat());
        self.becomes(name, "ready");
    }

    #[track_caller]
    pub fn enter(&self, name: &str, text: &str) {
        let options: &[&str] = if text.starts_with('/') { &["--command"] } else { &[] };
        self.ok(&[&["send", name, text], options].concat());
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
        self.models.iter_mut().for_each(|model| _ = model.kill().and_then(|()| model.wait()));
    }
}
