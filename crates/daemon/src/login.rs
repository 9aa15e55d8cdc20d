//! The variables of a session whose caller brings none. A service's own lack all that a login sets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::time::Duration;

use cotter_session::programs::CALLED_BY;
use cotter_wire::OsText;
use tokio::io::{AsyncBufReadExt, BufReader};

type Variables = BTreeMap<OsString, OsString>;

const PATIENCE: Duration = Duration::from_secs(5);
/// A profile may print anything before them, and leave a program behind that holds the pipe.
const SCRIPT: &str = r"printf '\0cotter\0'; env -0; printf 'cotter\0'";
/// Of that shell, or of whoever happened to start the daemon.
const ACCIDENTAL: [&str; 6] = ["_", CALLED_BY, "NO_COLOR", "OLDPWD", "PWD", "SHLVL"];
/// Without these secrets no agent could work. A session gets others only from the user's profile.
const REACHING_MODELS: [&str; 9] = [
    "ALL_PROXY",
    "ANTHROPIC_",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "GEMINI_",
    "GOOGLE_API_KEY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "OPENAI_",
    "OPENROUTER_",
];

/// Whoever started the daemon may have had it for that one command or project.
fn is_borrowed_secret((name, value): &(OsString, OsString)) -> bool {
    let name = name.to_string_lossy().to_uppercase();
    !REACHING_MODELS.iter().any(|start| name.starts_with(start))
        && cotter_export::holds_secret(&format!("{name}={}", value.display()))
}

async fn of_login_shell(own: &Variables) -> Option<Variables> {
    let mut shell = std::process::Command::new(
        own.get(OsStr::new("SHELL")).map_or("/bin/sh".as_ref(), OsString::as_os_str),
    );
    // Many set their `PATH` only for an interactive shell.
    shell.args(["-l", "-i", "-c", SCRIPT]).env_clear().envs(own).current_dir(std::env::home_dir()?);
    cotter_os::process::detach(
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()),
    );
    let mut shell = tokio::process::Command::from(shell).kill_on_drop(true).spawn().ok()?;
    let (mut entries, mut found) =
        (BufReader::new(shell.stdout.take()?).split(0), Variables::new());
    while entries.next_segment().await.ok()?? != b"cotter" {}
    while let Some((name, value)) = split(&entries.next_segment().await.ok()??) {
        found.insert(name, value);
    }
    Some(found).filter(|found| !found.is_empty())
}

fn split(entry: &[u8]) -> Option<(OsString, OsString)> {
    let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
    Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
}

pub async fn variables() -> Vec<(OsText, OsText)> {
    after_login(std::env::vars_os().filter(|variable| !is_borrowed_secret(variable)).collect())
        .await
}

/// These, as a login shell changes them. Where that fails, they are as they were.
pub async fn after_login(own: Vec<(OsString, OsString)>) -> Vec<(OsText, OsText)> {
    let is_meant =
        |(name, _): &(OsString, OsString)| !ACCIDENTAL.iter().any(|accident| name == accident);
    let own: Variables = own.into_iter().filter(is_meant).collect();
    let mut login = tokio::time::timeout(PATIENCE, of_login_shell(&own))
        .await
        .ok()
        .flatten()
        .unwrap_or_else(|| own.clone());
    // Some systems' profiles start the path anew.
    let folders = |variables: &Variables| {
        variables
            .get(OsStr::new("PATH"))
            .into_iter()
            .flat_map(std::env::split_paths)
            .collect::<Vec<_>>()
    };
    let (mut lost, kept) = (folders(&own), folders(&login));
    lost.retain(|folder| !kept.contains(folder));
    login.extend(
        std::env::join_paths(lost.into_iter().chain(kept)).map(|path| ("PATH".into(), path)),
    );
    login.into_iter().filter(is_meant).map(|(name, value)| (name.into(), value.into())).collect()
}
