//! Binds one launch of Codex by its command line, with no file of the user's edited.

use std::ffi::OsString;
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};
use toml::{Table, Value};

use super::Codex;
use crate::arguments::{Arguments, Occurrence};
use crate::hooks::{self, GlobalHook};
use crate::spool::Signal;
use crate::{Agent, Launch, Site};

/// Each with its spelling in the keys of trust.
const HOOKS: [(&str, &str); 2] =
    [(hooks::STARTS, "session_start"), ("PermissionRequest", "permission_request")];
/// Without it the terminal is only a client, and the agent lives in a daemon that all share.
const NO_DAEMON: &str = "--no-daemon";

pub fn launch(given: &[OsString], site: &Site<'_>) -> Launch {
    let words = Arguments::new(given);
    let positionals = words.positionals(&Codex.command().valued.split(' ').collect::<Vec<_>>());
    // A later `-c` replaces an earlier one's value, so ours come last, with the user's merged in.
    let overrides = words.values(&["--config", "-c"]);
    let after_theirs = overrides.last().map_or(0, |used| used.at.end);
    let ours = hook_overrides(&overrides)
        .into_iter()
        .flatten()
        .flat_map(|setting| ["-c".into(), setting.into()]);
    let mut arguments = given.to_vec();
    arguments.splice(after_theirs..after_theirs, ours);
    if words.find(&[NO_DAEMON]).is_none() {
        arguments.insert(0, NO_DAEMON.into());
    }

    // The hook fires only with the next prompt.
    let binding = match positionals[..] {
        ["resume", id, ..] => Codex.find(site.folder, id).into_iter().find(|found| found.id == id),
        _ => None,
    };
    Launch {
        conversation: binding.map(|binding| Signal::Found(binding.into())),
        ..Launch::of(arguments)
    }
}

/// The `hooks` table that the user's own `-c` options make.
fn their_hooks(overrides: &[Occurrence<'_>]) -> Option<Table> {
    let mut config = Table::new();
    for (path, value) in overrides.iter().filter_map(|used| used.value.split_once('=')) {
        let mut keys: Vec<&str> = path.trim().split('.').collect();
        if keys[0] != "hooks" {
            continue;
        }
        let last = keys.pop()?;
        let table = keys.iter().try_fold(&mut config, |table, &key| {
            table.entry(key).or_insert(Table::new().into()).as_table_mut()
        })?;
        table.insert(last.to_owned(), value.trim().parse().ok()?);
    }
    config.remove("hooks").map_or(Some(Table::new()), |hooks| hooks.try_into().ok())
}

/// Adds the hooks, and trusts those alone. `None` if the user's own are malformed.
fn hook_overrides(theirs: &[Occurrence<'_>]) -> Option<Vec<String>> {
    let (mut theirs, mut settings) = (their_hooks(theirs)?, Vec::new());
    let mut state: Table =
        theirs.remove("state").map_or(Some(Table::new()), |state| state.try_into().ok())?;
    for (event, spelling) in HOOKS {
        let mut groups: Vec<Value> =
            theirs.remove(event).map_or(Some(Vec::new()), |groups| groups.try_into().ok())?;
        // Codex hashes the hook with its defaults filled in, as compact JSON with sorted keys.
        let hook = json!({"async": false, "command": hooks::command(Codex.name()), "timeout": 600, "type": "command"});
        let hash = Sha256::digest(json!({"event_name": spelling, "hooks": [hook]}).to_string());
        let key = format!("/<session-flags>/config.toml:{spelling}:{}:0", groups.len());
        state.insert(
            key,
            Value::try_from(json!({"trusted_hash": format!("sha256:{hash:x}")})).ok()?,
        );
        groups.push(Value::try_from(hooks::group(Codex.name())).ok()?);
        settings.push(format!("hooks.{event}={}", Value::from(groups)));
    }
    settings.push(format!("hooks.state={}", Value::from(state)));
    Some(settings)
}

pub fn global_hook(folder: &Path) -> GlobalHook {
    let events = &[HOOKS[0].0, HOOKS[1].0];
    GlobalHook {
        file: folder.join("hooks.json"),
        section: "hooks",
        events,
        entry: hooks::group(Codex.name()),
        needed_for: None,
    }
}
