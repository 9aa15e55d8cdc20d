//! Binds one launch of Claude Code by its command line, with no file of the user's edited.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use uuid::Uuid;

use crate::arguments::Arguments;
use crate::hooks::{self, GlobalHook};
use crate::{Agent, Launch, Site};

const HOOKS: [&str; 4] = [hooks::STARTS, "UserPromptSubmit", "PreToolUse", hooks::DISPLAYS];
const RESUME: [&str; 2] = ["--resume", "-r"];
/// With any of these the user has picked the conversation.
const PICKERS: [&str; 7] =
    ["--session-id", "--resume", "-r", "--continue", "-c", "--from-pr", "--teleport"];

/// The last is not known of the agents that took over the others.
fn events(agent: &str) -> &'static [&'static str] {
    if agent == super::Claude.name() { &HOOKS } else { &HOOKS[..3] }
}

pub fn global_hook(agent: &str, file: PathBuf) -> GlobalHook {
    GlobalHook {
        file,
        section: "hooks",
        events: events(agent),
        entry: hooks::group(agent),
        needed_for: None,
    }
}

/// With the id of the conversation, where that is settled.
pub fn launch(agent: &str, given: &[OsString], site: &Site<'_>) -> (Option<String>, Launch) {
    let words = Arguments::new(given);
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
    let merged = settings.and_then(|settings| with_hooks(settings, agent));
    if let Some(merged) = &merged {
        // A file may hold secrets, which must not move onto a command line.
        let value = if is_file { site.settings_file.into() } else { merged.into() };
        rest.splice(theirs.map_or(0..0, |used| used.at), ["--settings".into(), value]);
    }
    arguments.extend(rest);
    (id, Launch { settings: merged.filter(|_| is_file), ..Launch::of(arguments) })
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

fn with_hooks(mut settings: Value, agent: &str) -> Option<String> {
    let events = settings.as_object_mut()?.entry("hooks").or_insert(json!({})).as_object_mut()?;
    for &event in self::events(agent) {
        events.entry(event).or_insert(json!([])).as_array_mut()?.push(hooks::group(agent));
    }
    Some(settings.to_string())
}
