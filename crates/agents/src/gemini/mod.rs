//! Gemini CLI.

mod parser;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use parser::{GeminiParser, Record};
use uuid::Uuid;

use crate::again::Options;
use crate::agent::restore_or;
use crate::arguments::Arguments;
use crate::hooks::{self, GlobalHook, Payload};
use crate::spool::{Lead, Signal};
use crate::survey::{Role, Survey, part, stem};
use crate::transcript::find_map;
use crate::{Agent, Binding, Command, Launch, Parser, Setting, Site, entries, file_name};

pub struct Gemini;

const RESUME: [&str; 2] = ["--resume", "-r"];

impl Agent for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn command(&self) -> &'static Command {
        &Command {
            names: "gemini",
            package: "@google/gemini-cli",
            subcommands: "extension extensions gemma hook hooks mcp models skill skills",
            one_shot: "-p --prompt -v -l --acp --experimental-acp --list-extensions --list-models --list-sessions --delete-session",
            elsewhere: "",
            valued: "",
            options: Options {
                switches: "--accept-raw-output-risk -d --debug --raw-output -s --sandbox --screen-reader --skip-trust -y --yolo",
                lists: "--admin-policy --allowed-mcp-server-names --allowed-tools -e --extensions --include-directories --policy",
                once: "-i --prompt-interactive -r --resume --session-file --session-id",
                moving: "-w --worktree",
                bypasses: "-y --yolo --approval-mode=yolo",
                ..Options::NONE
            },
        }
    }

    fn profile(&self) -> &'static str {
        include_str!("profile.toml")
    }

    fn identity_variables(&self) -> &'static [&'static str] {
        &["GEMINI_CLI", "GEMINI_CLI_NO_RELAUNCH", "GEMINI_SESSION_ID"]
    }

    fn folders(&self, setting: &Setting) -> Vec<PathBuf> {
        vec![setting.folder("GEMINI_CLI_HOME", "").join(".gemini")]
    }

    fn launch(&self, given: &[OsString], _: &Site<'_>) -> Launch {
        let (words, mut arguments) = (Arguments::new(given), given.to_vec());
        let pickers = [RESUME[0], RESUME[1], "--session-id", "--session-file"];
        let id = match words.find(&pickers) {
            Some(_) => {
                words.values(&pickers).pop().and_then(|used| Uuid::try_parse(used.value).ok())
            }
            None => Some(Uuid::new_v4()).inspect(|id| {
                _ = arguments.splice(0..0, ["--session-id".into(), id.to_string().into()])
            }),
        };
        Launch { conversation: id.map(|id| Signal::Found(Lead::to(id))), ..Launch::of(arguments) }
    }

    fn global_hook(&self, setting: &Setting) -> Option<GlobalHook> {
        Some(GlobalHook {
            file: self.folders(setting).first()?.join("settings.json"),
            section: "hooks",
            events: &[hooks::STARTS, "BeforeTool"],
            entry: hooks::group(self.name()),
            needed_for: Some("/clear, /resume, and one that is typed into a shell"),
        })
    }

    fn signals(&self, payload: &Payload) -> Vec<Signal> {
        // On a resume its path is of a file that it then deletes.
        let without_path = |signal| match signal {
            Signal::Bound(lead) => Signal::Bound(Lead::to(lead.id)),
            other => other,
        };
        payload.usual_signals().into_iter().map(without_path).collect()
    }

    /// A file's name ends in the first eight characters of its id.
    fn find(&self, folder: &Path, prefix: &str) -> Vec<Binding> {
        let may_hold = |path: &PathBuf| {
            let start =
                file_name(path).strip_suffix(".jsonl").and_then(|name| name.rsplit('-').next());
            start.is_some_and(|start| start.starts_with(prefix) || prefix.starts_with(start))
        };
        let mut files: Vec<_> = entries(&folder.join("tmp"))
            .flat_map(|project| entries(&project.join("chats")))
            .filter(may_hold)
            .collect();
        files.sort();
        let binding = |path: PathBuf| {
            Some(Binding::new(find_map(&path, 1, |record| self.recognise(record)).ok()??, path))
        };
        files.into_iter().filter_map(binding).filter(|found| found.id.starts_with(prefix)).collect()
    }

    fn survey(&self, folder: &Path, survey: &mut Survey) {
        survey.add_files(&folder.join("tmp"), 4, |path| {
            let name = stem(path).filter(|_| part(path, 1) == Some("chats"))?;
            Some(match part(path, 3).and(part(path, 2)) {
                Some(parent) => (name.to_owned(), Role::WorkerOf(parent.to_owned())),
                None => (String::new(), Role::Main),
            })
        });
    }

    fn working_folder(&self, binding: &Binding) -> Option<String> {
        let chats = binding.path.ancestors().find(|folder| folder.ends_with("chats"))?;
        Some(std::fs::read_to_string(chats.with_file_name(".project_root")).ok()?.trim().to_owned())
    }

    fn recognise(&self, record: &str) -> Option<String> {
        let record: Record<'_> = serde_json::from_str(record).ok()?;
        record.project_hash.is_present().then(|| record.session_id.word().to_owned())
    }

    fn parser(&self, _: &Binding, saved: Option<&str>) -> Option<Box<dyn Parser>> {
        restore_or(saved, GeminiParser::default())
    }

    fn find_worker(&self, parent: &Binding, _: &str, worker: Option<&str>) -> Option<Binding> {
        let file = parent
            .path
            .with_file_name(&parent.id)
            .join(format!("{}.jsonl", worker.filter(|id| !id.contains('/'))?));
        file.exists().then(|| Some(Binding::new(worker?, file)))?
    }
}
