//! Cotter's own agent, as the rest of cotter sees it.

mod parser;
pub mod records;

use std::path::{Path, PathBuf};

use parser::BuiltinParser;
use records::{Line, Record};

use crate::again::Options;
use crate::agent::restore_or;
use crate::hooks::Payload;
use crate::spool::Signal;
use crate::survey::{Role, Survey, stem};
use crate::{Agent, Binding, Command, Parser, Setting, entries};

/// Set for the commands that it runs.
pub const IDENTITY: &str = "COTTER_AGENT";

pub struct Builtin;

impl Builtin {
    pub fn folder(setting: &Setting) -> PathBuf {
        let state = || setting.folder("XDG_STATE_HOME", ".local/state").join("cotter");
        setting.path("COTTER_HOME").unwrap_or_else(state).join("conversations")
    }
}

impl Agent for Builtin {
    fn name(&self) -> &'static str {
        "cotter"
    }

    fn command(&self) -> &'static Command {
        &Command {
            names: "cotter",
            package: "",
            subcommands: "",
            one_shot: "-p --print",
            elsewhere: "",
            valued: "",
            options: Options {
                switches: "-c --continue --json -y --yes",
                once: "-c --continue -n --name -r --resume",
                moving: "-w --worktree",
                bypasses: "-y --yes",
                ..Options::NONE
            },
        }
    }

    fn verb(&self) -> Option<&'static str> {
        Some("agent")
    }

    fn profile(&self) -> &'static str {
        include_str!("profile.toml")
    }

    fn identity_variables(&self) -> &'static [&'static str] {
        &[IDENTITY]
    }

    fn folders(&self, setting: &Setting) -> Vec<PathBuf> {
        vec![Self::folder(setting)]
    }

    fn signals(&self, payload: &Payload) -> Vec<Signal> {
        payload.usual_signals()
    }

    fn find(&self, folder: &Path, prefix: &str) -> Vec<Binding> {
        let binding = |path: PathBuf| {
            Some(Binding::new(stem(&path).filter(|id| id.starts_with(prefix))?, &path))
        };
        entries(folder).filter_map(binding).collect()
    }

    fn survey(&self, folder: &Path, survey: &mut Survey) {
        survey.add_files(folder, 1, |path| stem(path).map(|id| (id.to_owned(), Role::Main)));
    }

    fn recognise(&self, record: &str) -> Option<String> {
        match serde_json::from_str::<Line>(record).ok()?.record {
            Record::Conversation(header) => Some(header.id),
            _ => None,
        }
    }

    /// One whose tools run on a host stays, since that name means nothing elsewhere.
    fn belongings(&self, _: &Path, binding: &Binding) -> Vec<PathBuf> {
        let is_local = |record: &str| match serde_json::from_str::<Line>(record).ok()?.record {
            Record::Conversation(header) if header.workplace.is_none() => {
                Some(binding.path.clone())
            }
            _ => None,
        };
        crate::transcript::find_map(&binding.path, 1, is_local).into_iter().flatten().collect()
    }

    fn header_has_folder(&self) -> bool {
        true
    }

    fn parser(&self, _: &Binding, saved: Option<&str>) -> Option<Box<dyn Parser>> {
        restore_or(saved, BuiltinParser)
    }
}
