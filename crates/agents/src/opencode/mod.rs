//! OpenCode.

mod database;
mod parser;
mod storage;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use database::Database;
use parser::OpenCodeParser;
use serde_json::{Value, json};
use storage::Storage;

use crate::again::Options;
use crate::agent::restore_or;
use crate::arguments::Arguments;
use crate::hooks::Payload;
use crate::spool::{Lead, Signal};
use crate::survey::{Role, Survey};
use crate::transcript::Source;
use crate::{
    Agent, Binding, Command, Launch, Moved, Parser, Setting, Shown, Site, entries, file_name,
};

pub struct OpenCode;

const PLUGIN: &str = include_str!("plugin.js");
const USUAL: &str = "opencode.db";
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

impl Agent for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn command(&self) -> &'static Command {
        &Command {
            names: "opencode .opencode",
            package: "opencode-ai",
            subcommands: "acp agent attach auth completion db debug export github import mcp models plugin providers run serve session stats uninstall upgrade web",
            one_shot: "-v",
            elsewhere: "",
            valued: "-m --model -s --session --agent --prompt --log-level --port --hostname",
            options: Options {
                switches: "--auto -c --continue --fork --mdns --mini --no-replay --print-logs --pure",
                lists: "--cors",
                once: "-c --continue --fork --prompt -s --session",
                bypasses: "--auto",
                keeps_words: true,
                ..Options::NONE
            },
        }
    }

    fn profile(&self) -> &'static str {
        include_str!("profile.toml")
    }

    fn identity_variables(&self) -> &'static [&'static str] {
        &["OPENCODE", "OPENCODE_PID"]
    }

    /// Its databases: one for each release channel.
    fn folders(&self, setting: &Setting) -> Vec<PathBuf> {
        let data = setting.folder("XDG_DATA_HOME", ".local/share").join("opencode");
        let usual = data.join(setting.get("OPENCODE_DB").map_or(USUAL.as_ref(), Path::new));
        let is_channel = |path: &PathBuf| {
            file_name(path).starts_with("opencode-") && file_name(path).ends_with(".db")
        };
        [usual].into_iter().chain(entries(&data).filter(is_channel)).collect()
    }

    /// A resumed conversation is named by the plugin only with its next prompt.
    fn launch(&self, arguments: &[OsString], _: &Site<'_>) -> Launch {
        let words = Arguments::new(arguments);
        let resumed =
            words.values(&["--session", "-s"]).pop().filter(|_| words.find(&["--fork"]).is_none());
        Launch {
            conversation: resumed.map(|used| Signal::Found(Lead::to(used.value))),
            ..Launch::of(arguments.to_vec())
        }
    }

    fn lookout(&self, setting: &Setting, support: &Path) -> Option<(&'static str, OsString)> {
        let file = support.join("opencode.js");
        if std::fs::read(&file).ok().as_deref() != Some(PLUGIN.as_bytes()) {
            cotter_os::file::replace(&file, PLUGIN.as_bytes()).ok()?;
        }
        let theirs = setting.get(CONFIG).map_or(Some("{}"), |text| text.to_str())?;
        let mut config: Value =
            jsonc_parser::parse_to_serde_value(theirs, &Default::default()).ok()?;
        let plugins =
            config.as_object_mut()?.entry("plugin").or_insert(json!([])).as_array_mut()?;
        let ours = json!(file.to_str()?);
        plugins.retain(|plugin| *plugin != ours);
        plugins.push(ours);
        Some((CONFIG, config.to_string().into()))
    }

    fn signals(&self, payload: &Payload) -> Vec<Signal> {
        payload.signals.clone()
    }

    /// It has this title at home, and in a conversation that has none of its own.
    fn moved(&self, _: &Binding, shown: &Shown) -> Option<Moved> {
        let topic = shown.topic.as_ref()?;
        match shown.title.strip_prefix("OC | ") {
            // A long one is cut short.
            Some(start) => {
                topic.starts_with(start.trim_end_matches(['.', '…'])).then_some(Moved::Back)
            }
            None => (shown.title == "OpenCode").then_some(Moved::ToBlank),
        }
    }

    fn find(&self, database: &Path, prefix: &str) -> Vec<Binding> {
        let ids = database::conversations(database, prefix).unwrap_or_default();
        ids.into_iter().map(|id| Binding::new(id, database)).collect()
    }

    fn survey(&self, database: &Path, survey: &mut Survey) {
        survey.watch.go_blind();
        match database.exists().then(|| database::survey(database)) {
            Some(Err(error)) => survey.obstacles.push((database.to_owned(), error.to_string())),
            found => survey.found.extend(found.into_iter().flatten().flatten()),
        }
        if database.ends_with(USUAL) {
            survey.add_files(&database.with_file_name("storage/session"), 2, |path| {
                Some((file_name(path).strip_suffix(".json")?.to_owned(), Role::Spare))
            });
        }
    }

    fn claim(&self, file: &Path) -> Option<Binding> {
        Some(Binding::new(database::latest(file)?, file))
    }

    fn source(&self, binding: &Binding) -> Box<dyn Source> {
        match file_name(&binding.path).ends_with(".json") {
            true => Box::new(Storage(binding.clone())),
            false => Box::new(Database::new(binding)),
        }
    }

    fn parser(&self, _: &Binding, saved: Option<&str>) -> Option<Box<dyn Parser>> {
        restore_or(saved, OpenCodeParser::default())
    }

    fn find_worker(&self, parent: &Binding, _: &str, worker: Option<&str>) -> Option<Binding> {
        Some(Binding::new(worker?, &parent.path))
    }
}
