//! Pi.

mod parser;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use parser::{PiParser, Record};

use crate::again::Options;
use crate::agent::restore_or;
use crate::arguments::Arguments;
use crate::survey::{Role, Survey, stem};
use crate::{
    Agent, Binding, Command, Moved, Parser, Process, Setting, Shown, file_name, files_below,
    modified,
};

pub struct Pi;

/// The conversation in `<start time>_<id>.jsonl`.
fn binding(path: PathBuf) -> Option<Binding> {
    let (_, id) = file_name(&path).strip_suffix(".jsonl")?.split_once('_')?;
    Some(Binding::new(id, &path))
}

impl Agent for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn command(&self) -> &'static Command {
        &Command {
            names: "pi",
            package: "@earendil-works/pi-coding-agent",
            subcommands: "auth config install list mcp remove uninstall update",
            one_shot: "-p --print -v --mode --export --list-models",
            elsewhere: "",
            valued: "",
            options: Options {
                switches: "-a --approve -c --continue -na -nbt -nc -ne -np -ns -nt --no-approve --no-builtin-tools --no-context-files \
                    --no-extensions --no-mcp --no-prompt-templates --no-session --no-skills --no-themes --no-tools --offline -r --resume --verbose",
                once: "-c --continue --fork -n --name -r --resume --session --session-id",
                ..Options::NONE
            },
        }
    }

    fn profile(&self) -> &'static str {
        include_str!("profile.toml")
    }

    fn identity_variables(&self) -> &'static [&'static str] {
        &["PI_SESSION_FILE", "PI_SESSION_ID"]
    }

    fn folders(&self, setting: &Setting) -> Vec<PathBuf> {
        let own = setting.folder("PI_CODING_AGENT_DIR", ".pi/agent");
        let configured = || {
            let settings: serde_json::Value =
                serde_json::from_slice(&std::fs::read(own.join("settings.json")).ok()?).ok()?;
            Some(setting.expand(settings["sessionDir"].as_str()?.as_ref()))
        };
        let moved = setting.path("PI_CODING_AGENT_SESSION_DIR").or_else(configured);
        moved.into_iter().chain([own.join("sessions")]).collect()
    }

    /// With this set, it tells its terminal how to resume whichever conversation it is in.
    fn lookout(&self, _: &Setting, _: &Path) -> Option<(&'static str, OsString)> {
        Some(("OSC7577_TOKEN", "cotter".into()))
    }

    fn discover(&self, folder: &Path, process: &Process) -> Option<Binding> {
        let words = Arguments::new(&process.resume);
        let value = |name| words.values(&[name]).pop().map(|used| used.value);
        let session = value("--session")?;
        if session.contains('/') {
            return crate::transcript::identify(session.as_ref()).ok()?.map(|(_, found)| found);
        }
        let moved = value("--session-dir")
            .map(PathBuf::from)
            .or(value("--agent-dir").map(|own| Path::new(own).join("sessions")));
        let found = self.find(moved.as_deref().unwrap_or(folder), session).into_iter();
        // An id that the user chose may be in use in several projects.
        found.filter(|found| found.id == session).max_by_key(|found| modified(&found.path))
    }

    fn moved(&self, _: &Binding, shown: &Shown) -> Option<Moved> {
        Some(if shown.resume.as_ref()?.is_empty() { Moved::ToBlank } else { Moved::Back })
    }

    fn find(&self, folder: &Path, prefix: &str) -> Vec<Binding> {
        files_below(folder, 1)
            .into_iter()
            .filter_map(binding)
            .filter(|found| found.id.starts_with(prefix))
            .collect()
    }

    fn survey(&self, folder: &Path, survey: &mut Survey) {
        survey
            .add_files(folder, usize::MAX, |path| stem(path).map(|_| (String::new(), Role::Main)));
    }

    fn recognise(&self, record: &str) -> Option<String> {
        let record: Record<'_> = serde_json::from_str(record).ok()?;
        match record.kind.word() {
            "session" if record.cwd.is_present() => Some(record.id.word().to_owned()),
            "message" if record.message.is_some() => Some(String::new()),
            _ => None,
        }
    }

    fn belongings(&self, _: &Path, binding: &Binding) -> Vec<PathBuf> {
        vec![binding.path.clone()]
    }

    fn header_has_folder(&self) -> bool {
        true
    }

    fn berth(&self, folder: &Path, before: &Path, cwd: &Path) -> PathBuf {
        let project = cwd.to_string_lossy().trim_start_matches('/').replace(['/', '\\', ':'], "-");
        folder.join(format!("--{project}--")).join(file_name(before))
    }

    fn parser(&self, _: &Binding, saved: Option<&str>) -> Option<Box<dyn Parser>> {
        restore_or(saved, PiParser::default())
    }
}
