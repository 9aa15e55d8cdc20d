//! Qoder CLI, whose files and hooks are a dialect of Claude Code's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::again::Options;
use crate::agent::restore_or;
use crate::claude::{self, Claude, ClaudeParser, Dialect};
use crate::hooks::{GlobalHook, Payload};
use crate::json::Lazy;
use crate::spool::{Lead, Signal};
use crate::survey::Survey;
use crate::{Agent, Binding, Command, Launch, Parser, Setting, Site};

pub struct Qoder;

impl Agent for Qoder {
    fn name(&self) -> &'static str {
        "qoder"
    }

    fn command(&self) -> &'static Command {
        &Command {
            names: "qodercli qoder qoderclicn",
            package: "@qoder-ai/qodercli",
            subcommands: "agents commit feedback hooks login mcp plugin plugins skills status update",
            one_shot: "-p --print -v --acp",
            elsewhere: "--remote",
            valued: "",
            options: Options {
                switches: "-c --continue --dangerously-skip-permissions --fork-session --yolo",
                once: "-c --continue --fork-session -i --prompt-interactive -r --resume --session-id",
                moving: "--worktree",
                bypasses: "--dangerously-skip-permissions --yolo",
                ..Options::NONE
            },
        }
    }

    fn profile(&self) -> &'static str {
        include_str!("profile.toml")
    }

    /// Accounts differ on whether the variable moves transcripts too.
    fn folders(&self, setting: &Setting) -> Vec<PathBuf> {
        let usual = [setting.in_home(".qoder"), setting.folder("QODERCN_CONFIG_DIR", ".qoder-cn")];
        setting.path("QODER_CONFIG_DIR").into_iter().chain(usual).collect()
    }

    fn launch(&self, arguments: &[OsString], site: &Site<'_>) -> Launch {
        let (id, launch) = claude::launch(self.name(), arguments, site);
        Launch { conversation: id.map(|id| Signal::Found(Lead::to(id))), ..launch }
    }

    fn global_hook(&self, setting: &Setting) -> Option<GlobalHook> {
        let file = setting.folder("QODER_CONFIG_DIR", ".qoder").join("settings.json");
        Some(GlobalHook {
            needed_for: Some("one that is typed into a shell"),
            ..claude::global_hook(self.name(), file)
        })
    }

    fn signals(&self, payload: &Payload) -> Vec<Signal> {
        payload.usual_signals()
    }

    fn find(&self, folder: &Path, prefix: &str) -> Vec<Binding> {
        Claude.find(folder, prefix)
    }

    fn survey(&self, folder: &Path, survey: &mut Survey) {
        Claude.survey(folder, survey);
    }

    fn claim(&self, file: &Path) -> Option<Binding> {
        file.ancestors().find(|folder| {
            folder.ends_with(".qoder/projects") || folder.ends_with(".qoder-cn/projects")
        })?;
        Some(Binding::new(crate::file_name(file).strip_suffix(".jsonl")?, file))
    }

    fn recognise(&self, record: &str) -> Option<String> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Signs<'a> {
            #[serde(borrow, rename = "type")]
            kind: Lazy<'a>,
            human_input: Lazy<'a>,
            version: Lazy<'a>,
        }
        let Signs { kind, human_input, version } = serde_json::from_str(record).ok()?;
        // Claude Code went from 1.0 to 2.0.
        let is_own = Dialect::QODER_ONLY.contains(&kind.word())
            || human_input.is_present()
            || version.word().starts_with("1.1.");
        Claude.recognise(record).filter(|_| is_own)
    }

    fn parser(&self, binding: &Binding, saved: Option<&str>) -> Option<Box<dyn Parser>> {
        restore_or(saved, ClaudeParser::new(binding, Dialect::qoder()))
    }

    fn find_worker(&self, parent: &Binding, call: &str, worker: Option<&str>) -> Option<Binding> {
        Claude.find_worker(parent, call, worker)
    }

    fn worker_folder(&self, transcript: &Path) -> PathBuf {
        Claude.worker_folder(transcript)
    }
}
