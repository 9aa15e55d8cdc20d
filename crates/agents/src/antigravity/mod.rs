//! Antigravity CLI.

mod parser;

use std::path::{Path, PathBuf};

use cotter_conversation::status::Said;
use parser::{AntigravityParser, Step};
use serde_json::json;

use crate::again::Options;
use crate::agent::restore_or;
use crate::hooks::{self, GlobalHook, Payload};
use crate::spool::{Lead, Signal};
use crate::survey::{Role, Survey, part};
use crate::transcript::find_map;
use crate::{Agent, Binding, Command, Parser, Process, Setting, entries, file_name};

pub struct Antigravity;

const LOGS: &str = ".system_generated/logs";
/// The other one has each argument encoded twice, and long fields cut.
const WHOLE: &str = "transcript_full.jsonl";

fn transcript(conversation: &Path) -> Option<Binding> {
    let files = [WHOLE, "transcript.jsonl"].map(|name| conversation.join(LOGS).join(name));
    Some(Binding::new(file_name(conversation), files.into_iter().find(|file| file.exists())?))
}

/// A transcript does not name its conversation; the folder around it does.
fn conversation_around(file: &Path) -> Option<&Path> {
    file.parent().filter(|folder| folder.ends_with(LOGS))?.ancestors().nth(2)
}

impl Agent for Antigravity {
    fn name(&self) -> &'static str {
        "antigravity"
    }

    fn command(&self) -> &'static Command {
        &Command {
            names: "agy",
            package: "",
            subcommands: "changelog help install models plugin plugins update",
            one_shot: "-p --print",
            elsewhere: "",
            valued: "",
            options: Options {
                switches: "-c --continue --dangerously-skip-permissions",
                once: "-c --continue --conversation -i --prompt-interactive",
                bypasses: "--dangerously-skip-permissions",
                ..Options::NONE
            },
        }
    }

    fn profile(&self) -> &'static str {
        include_str!("profile.toml")
    }

    fn folders(&self, setting: &Setting) -> Vec<PathBuf> {
        vec![setting.in_home(".gemini/antigravity-cli")]
    }

    /// Never `PreToolUse`: an empty answer there denies the tool.
    fn global_hook(&self, setting: &Setting) -> Option<GlobalHook> {
        Some(GlobalHook {
            file: setting.in_home(".gemini/config/hooks.json"),
            section: "cotter",
            events: &["PreInvocation", "Stop"],
            entry: json!({"type": "command", "command": hooks::command(self.name()), "timeout": 5}),
            needed_for: Some("its conversation"),
        })
    }

    /// A payload does not name its event.
    fn signals(&self, payload: &Payload) -> Vec<Signal> {
        let has_failed = payload.error.as_ref().is_some_and(|error| error != "");
        let said = match &payload.termination_reason {
            None => {
                return vec![
                    Signal::Bound(Lead::to(&payload.session_id)),
                    Signal::Said(Said::Working),
                ];
            }
            _ if has_failed => Said::Error,
            _ => Said::Done,
        };
        vec![Signal::Said(said)]
    }

    fn discover(&self, folder: &Path, process: &Process) -> Option<Binding> {
        let open = process.pids.iter().flat_map(|&pid| cotter_os::process::written_files(pid));
        let own = open
            .filter(|file| file.parent().is_some_and(|folder| folder.ends_with("conversations")));
        let mut ids: Vec<_> =
            own.filter_map(|file| Some(file_name(&file).strip_suffix(".db")?.to_owned())).collect();
        ids.dedup();
        // With several open, one is a subagent's, and nothing tells which.
        let [id] = &ids[..] else { return None };
        transcript(&folder.join("brain").join(id))
    }

    fn find(&self, folder: &Path, prefix: &str) -> Vec<Binding> {
        let conversations =
            entries(&folder.join("brain")).filter(|path| file_name(path).starts_with(prefix));
        conversations.filter_map(|conversation| transcript(&conversation)).collect()
    }

    fn survey(&self, folder: &Path, survey: &mut Survey) {
        let all = folder.join("brain");
        survey.add_files(&all, 4, |path| {
            let found =
                transcript(&all.join(part(path, 0)?)).filter(|found| found.path.ends_with(path))?;
            Some((found.id, Role::Main))
        });
    }

    fn working_folder(&self, binding: &Binding) -> Option<String> {
        let prompts = conversation_around(&binding.path)?.parent()?.with_file_name("history.jsonl");
        let workspace = |record: &str| {
            let prompt: serde_json::Value =
                serde_json::from_str(record.contains(&binding.id).then_some(record)?).ok()?;
            Some(
                prompt["workspace"]
                    .as_str()
                    .filter(|_| prompt["conversationId"] == binding.id)?
                    .to_owned(),
            )
        };
        find_map(&prompts, usize::MAX, workspace).ok()?
    }

    fn claim(&self, file: &Path) -> Option<Binding> {
        Some(Binding::new(file_name(conversation_around(file)?), file))
    }

    fn recognise(&self, record: &str) -> Option<String> {
        serde_json::from_str::<Step<'_>>(record).ok().map(|_| String::new())
    }

    fn parser(&self, binding: &Binding, saved: Option<&str>) -> Option<Box<dyn Parser>> {
        restore_or(saved, AntigravityParser::new(!binding.path.ends_with(WHOLE)))
    }

    fn find_worker(&self, parent: &Binding, _: &str, worker: Option<&str>) -> Option<Binding> {
        transcript(&conversation_around(&parent.path)?.with_file_name(worker?))
    }
}
