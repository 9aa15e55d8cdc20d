//! Binds one launch of Claude Code by its command line, with no file of the user's edited.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use uuid::Uuid;

use super::locate;
use crate::arguments::Arguments;
use crate::spool::BINDING_HOOK;
use crate::{Launch, Site, Unbound};

const SUBCOMMANDS: &str = "accept-program agents attach auth auto-mode config doctor gateway import install kill logs \
    mcp plugin plugins purge respawn rm setup-token stop ultrareview update upgrade";
const ONE_SHOT: [&str; 6] = ["-p", "--print", "-h", "--help", "-v", "--version"];
const ELSEWHERE: [&str; 4] = ["--bg", "--background", "--cloud", "--desktop"];
const RESUME: [&str; 2] = ["--resume", "-r"];
/// With any of these the user has picked the conversation.
const PICKERS: [&str; 7] =
    ["--session-id", "--resume", "-r", "--continue", "-c", "--from-pr", "--teleport"];

pub fn launch(given: &[OsString], site: &Site<'_>) -> Result<Launch, Unbound> {
    let words = Arguments::new(given);
    let subcommand = given
        .first()
        .and_then(|first| first.to_str())
        .filter(|first| SUBCOMMANDS.split(' ').any(|name| name == *first));
    if let Some(word) = subcommand.or(words.find(&ONE_SHOT)) {
        return Err(Unbound::NotInteractive(format!("claude {word}")));
    }
    if let Some(word) = words.find(&ELSEWHERE) {
        return Err(Unbound::Elsewhere(format!("claude {word}")));
    }

    let mut arguments: Vec<OsString> = Vec::new();
    let last_id = |names| {
        words
            .values(names)
            .pop()
            .map(|used| used.value.to_owned())
            .filter(|id| Uuid::try_parse(id).is_ok())
    };
    let id = if words.find(&PICKERS).is_none() {
        let id = Uuid::new_v4().to_string();
        arguments.extend(["--session-id".into(), (&id).into()]);
        Some(id)
    } else {
        last_id(&["--session-id"])
            .or(last_id(&RESUME).filter(|_| words.find(&["--fork-session"]).is_none()))
    };

    // Only the last `--settings` counts, so ours goes in its place, with the user's merged in.
    let theirs = words.values(&["--settings"]).pop();
    let is_file = theirs.as_ref().is_some_and(|used| !used.value.trim_start().starts_with('{'));
    let settings = match &theirs {
        None => Some(json!({})),
        Some(used) if is_file => read_settings(&site.cwd.join(used.value)),
        Some(used) => serde_json::from_str(used.value).ok(),
    };
    let mut rest = given.to_vec();
    // Settings that cannot be read are left for Claude Code to complain of.
    let merged = settings.and_then(|settings| with_hook(settings, site.hook));
    if let Some(merged) = &merged {
        // A file may hold secrets, which must not move onto a command line.
        let value = if is_file { site.settings_file.into() } else { merged.into() };
        rest.splice(theirs.map_or(0..0, |used| used.at), ["--settings".into(), value]);
    }
    arguments.extend(rest);
    Ok(Launch {
        arguments,
        binding: id.map(|id| locate(site.folder, site.cwd, &id)),
        settings: merged.filter(|_| is_file),
    })
}

fn read_settings(file: &Path) -> Option<Value> {
    let mut settings: Value =
        serde_json::from_str(fs::read_to_string(file).ok()?.trim_start_matches('\u{feff}')).ok()?;
    // In a rule, `/path` starts at the settings file's own folder, and `//path` at the root.
    let folder = file.parent()?.canonicalize().ok()?;
    let lists = settings
        .get_mut("permissions")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|lists| lists.values_mut());
    for rule in lists.filter_map(Value::as_array_mut).flatten() {
        if let Some((tool @ ("Read" | "Edit" | "Write"), path)) =
            rule.as_str().and_then(|rule| rule.split_once("(/"))
            && !path.starts_with('/')
        {
            *rule = format!("{tool}(/{}", folder.join(path).display()).into();
        }
    }
    Some(settings)
}

fn with_hook(mut settings: Value, command: &str) -> Option<String> {
    let hooks = settings.as_object_mut()?.entry("hooks").or_insert(json!({}));
    let groups = hooks.as_object_mut()?.entry(BINDING_HOOK).or_insert(json!([]));
    groups.as_array_mut()?.push(json!({"hooks": [{"type": "command", "command": command}]}));
    Some(settings.to_string())
}
