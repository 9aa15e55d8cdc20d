//! Binds one launch of Codex by its command line, with no file of the user's edited.

use std::ffi::OsString;

use serde_json::json;
use sha2::{Digest, Sha256};
use toml::{Table, Value};

use super::Codex;
use crate::arguments::{Arguments, Occurrence};
use crate::spool::BINDING_HOOK;
use crate::{Agent, Launch, Site, Unbound};

const SUBCOMMANDS: &str = "agents app-server archive completion debug delete doctor e exec exec-server features help \
    login logout mcp migrate-nfs-db migrate-rollouts plugin queue remote-control review sandbox unarchive update";
const VALUED: [&str; 18] = [
    "-c",
    "--config",
    "-m",
    "--model",
    "-p",
    "--profile",
    "-s",
    "--sandbox",
    "-a",
    "--ask-for-approval",
    "-C",
    "--cd",
    "-i",
    "--image",
    "--enable",
    "--disable",
    "--add-dir",
    "--local-provider",
];
const ONE_SHOT: [&str; 4] = ["-h", "--help", "-V", "--version"];
const ELSEWHERE: [&str; 2] = ["--remote", "--cloud"];
/// Without it the terminal is only a client, and the agent lives in a daemon that all share.
const NO_DAEMON: &str = "--no-daemon";

pub fn launch(given: &[OsString], site: &Site<'_>) -> Result<Launch, Unbound> {
    let words = Arguments::new(given);
    let positionals = words.positionals(&VALUED);
    let subcommand = positionals
        .first()
        .copied()
        .filter(|first| SUBCOMMANDS.split(' ').any(|name| name == *first));
    if let Some(word) = subcommand.or(words.find(&ONE_SHOT)) {
        return Err(Unbound::NotInteractive(format!("codex {word}")));
    }
    if let Some(word) = words.find(&ELSEWHERE) {
        return Err(Unbound::Elsewhere(format!("codex {word}")));
    }

    // A later `-c` replaces an earlier one's value, so ours come last, with the user's merged in.
    let overrides = words.values(&["--config", "-c"]);
    let after_theirs = overrides.last().map_or(0, |used| used.at.end);
    let ours = hook_overrides(&overrides, site.hook)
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
    Ok(Launch { arguments, binding, settings: None })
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

/// Adds the hook, and trusts that one hook alone. `None` if the user's own are malformed.
fn hook_overrides(theirs: &[Occurrence<'_>], command: &str) -> Option<[String; 2]> {
    let mut hooks = their_hooks(theirs)?;
    let mut groups: Vec<Value> =
        hooks.remove(BINDING_HOOK).map_or(Some(Vec::new()), |groups| groups.try_into().ok())?;
    let mut state: Table =
        hooks.remove("state").map_or(Some(Table::new()), |state| state.try_into().ok())?;

    // Codex hashes the hook with its defaults filled in, as compact JSON with sorted keys.
    let hook = json!({"async": false, "command": command, "timeout": 600, "type": "command"});
    let hash = Sha256::digest(json!({"event_name": "session_start", "hooks": [hook]}).to_string());
    let key = format!("/<session-flags>/config.toml:session_start:{}:0", groups.len());
    state.insert(key, Value::try_from(json!({"trusted_hash": format!("sha256:{hash:x}")})).ok()?);
    groups.push(Value::try_from(json!({"hooks": [{"type": "command", "command": command}]})).ok()?);
    Some([
        format!("hooks.{BINDING_HOOK}={}", Value::from(groups)),
        format!("hooks.state={}", Value::from(state)),
    ])
}
