//! What is stored of a session's variables, so that it can be woken. Any value may be a secret.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::environment::{Environment, OF_THE_TERMINAL};

/// A last `*` stands for any ending.
const HARMLESS: &str = "COTTER_HOME HOME LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_NUMERIC LC_TIME LOGNAME \
    PATH SHELL TZ USER XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME";
/// These belong to one login or one terminal, so a new one's are taken, and none is missed.
const OF_THE_LOGIN: &str = "_ ALACRITTY_* COLORFGBG COLORTERM COTTER_* DBUS_* DESKTOP_* DISPLAY GHOSTTY_* GNOME_* GPG_TTY \
    INVOCATION_ID ITERM_* JOURNAL_STREAM KITTY_* KONSOLE_* LC_* MOTD_SHOWN OLDPWD OSC7577_TOKEN PWD SESSION_MANAGER SHLVL SSH_* \
    SYSTEMD_* TERM TERM_* TERMINFO VSCODE_* VTE_* WAYLAND_* WEZTERM_* WT_* XAUTHORITY XDG_* XPC_* __CF*";

fn is_among<'a>(patterns: impl IntoIterator<Item = &'a str>, name: &str) -> bool {
    patterns.into_iter().any(|pattern| {
        pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
    })
}

fn is_of_the_login(name: &str) -> bool {
    is_among(OF_THE_LOGIN.split_whitespace().chain(OF_THE_TERMINAL), name)
}

/// Each name, with its value only where that is harmless.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variables(BTreeMap<String, Option<String>>);

impl Variables {
    /// A variable that leads to one of the agents' `folders` tells no more than they do.
    pub fn of(environment: &Environment, folders: &[PathBuf], listed: &[String]) -> Self {
        let is_kept = |name: &str, value: &str| {
            let is_folder = value.len() > 1
                && Path::new(value).is_absolute()
                && folders.iter().any(|folder| folder.starts_with(value));
            is_among(HARMLESS.split_whitespace().chain(listed.iter().map(String::as_str)), name)
                || (is_folder && !is_of_the_login(name))
        };
        let entry = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            let name = name.into_string().ok()?;
            let value =
                value.into_string().ok().filter(|value| value.is_empty() || is_kept(&name, value));
            Some((name, value))
        };
        Self(environment.variables().into_iter().filter_map(entry).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)))
    }

    /// With the names that none of the `sources` has. It gains no variable that it did not have, but a login's own.
    pub fn restore(&self, sources: &[&Environment]) -> (Environment, Vec<String>) {
        let (mut environment, mut missing) = (Environment::new(&[]), Vec::new());
        for (name, value) in sources.iter().take(1).flat_map(|waker| waker.variables()) {
            name.to_str()
                .filter(|name| is_of_the_login(name) && !name.ends_with("_HOME"))
                .into_iter()
                .for_each(|name| environment.set(name, &value));
        }
        for (name, kept) in &self.0 {
            match kept
                .as_deref()
                .map(AsRef::as_ref)
                .or_else(|| sources.iter().find_map(|source| source.get(name)))
            {
                Some(value) => environment.set(name, value),
                None => missing.extend((!is_of_the_login(name)).then(|| name.clone())),
            }
        }
        (environment, missing)
    }
}
