//! Cotter's entries in agents' own settings. Nothing else ever edits those.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cotter_agents::hooks::GlobalHook;
use cotter_agents::{Agent, Setting};
use cotter_os::file;
use cotter_session::{Home, programs};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cli::Hooks;
use crate::show::{self, Format};

/// How an agent's hook stands.
#[derive(Serialize)]
pub struct Standing {
    pub agent: &'static str,
    /// Null for an agent that is bound with no edit to its settings.
    pub file: Option<PathBuf>,
    pub installed: bool,
    pub needed_for: Option<&'static str>,
    /// Since it was installed, in any session.
    pub last_run: Option<Timestamp>,
    pub problem: Option<String>,
}

/// A file before and after an install, so that a removal can give back the very same bytes.
#[derive(Serialize, Deserialize)]
struct Undo {
    before: Option<String>,
    after: String,
}

pub fn program_of(agent: &dyn Agent, setting: &Setting) -> Option<PathBuf> {
    let search = setting.get("PATH").map(|path| path.as_os_str());
    agent
        .command()
        .names
        .split(' ')
        .find_map(|name| programs::find(name.as_ref(), search, &setting.cwd).ok())
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read.with_context(|| format!("cannot read {}", path.display()))?)),
    }
}

fn unusable(hook: &GlobalHook) -> impl Fn() -> String {
    || format!("{} is left as it is, since it cannot be read as settings", hook.file.display())
}

/// What a link leads to, even if that does not exist yet.
fn target_of(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(40).last().unwrap_or_default()
}

fn write(path: &Path, text: &str) -> Result<()> {
    let target = target_of(path);
    let folder = target
        .parent()
        .map_or(Ok(()), |folder| file::private_folder().recursive(true).create(folder));
    folder
        .and_then(|()| file::replace_durably(&target, text.as_bytes()))
        .with_context(|| format!("cannot write {}", target.display()))
}

fn install(hook: &GlobalHook, undo: &Path) -> Result<()> {
    let before = read(&hook.file)?;
    let after = hook.add_to(before.as_deref().unwrap_or_default()).with_context(unusable(hook))?;
    if before.as_ref() == Some(&after) {
        return Ok(());
    }
    file::replace(undo, &serde_json::to_vec(&Undo { before, after: after.clone() })?)?;
    write(&hook.file, &after)
}

fn remove(hook: &GlobalHook, undo: &Path) -> Result<()> {
    let Some(now) = read(&hook.file)? else { return Ok(()) };
    let saved = read(undo)?.and_then(|text| serde_json::from_str::<Undo>(&text).ok());
    let before =
        saved.filter(|saved| saved.after == now).map_or(Some(now.clone()), |saved| saved.before);
    // Even that may hold some of our entries, if an earlier cotter installed fewer.
    match before.map(|text| hook.remove_from(&text)).transpose().with_context(unusable(hook))? {
        None => fs::remove_file(target_of(&hook.file))?,
        Some(text) if text != now => write(&hook.file, &text)?,
        Some(_) => {}
    }
    let _ = fs::remove_file(undo);
    Ok(())
}

pub fn standing(home: &Home, agent: &dyn Agent, setting: &Setting) -> Standing {
    let hook = agent.global_hook(setting);
    let is_installed = |hook: &GlobalHook| -> Result<bool> {
        let text = read(&hook.file)?.unwrap_or_default();
        Ok(hook
            .add_to(&text)
            .with_context(|| format!("{} cannot be read as settings", hook.file.display()))?
            == text)
    };
    let installed = hook.as_ref().map_or(Ok(false), is_installed);
    let (mark, written) = (home.last_hook(agent.name()), |file: &Path| {
        file.metadata().and_then(|file| file.modified()).ok()
    });
    let last_run = written(&mark).filter(|&at| Some(at) >= written(&mark.with_extension("undo")));
    Standing {
        agent: agent.name(),
        needed_for: hook.as_ref().and_then(|hook| hook.needed_for),
        file: hook.map(|hook| hook.file),
        installed: *installed.as_ref().unwrap_or(&false),
        last_run: last_run.and_then(|at| at.try_into().ok()),
        problem: installed.err().map(|error| format!("{error:#}")),
    }
}

impl Standing {
    pub fn describe(&self) -> String {
        let ran = self
            .last_run
            .map_or_else(|| "has never run".to_owned(), |at| format!("last ran {}", show::ago(at)));
        match (&self.problem, &self.file, self.needed_for) {
            (Some(problem), ..) => problem.clone(),
            (_, Some(file), _) if self.installed => {
                format!("installed in {}; {ran}", file.display())
            }
            (_, Some(_), Some(purpose)) => format!("not installed; needed to follow {purpose}"),
            _ => "not installed, and not needed".to_owned(),
        }
    }
}

pub fn run(home: &Home, command: &Hooks, format: Format) -> Result<()> {
    let (Hooks::Install { agent: wanted }
    | Hooks::Remove { agent: wanted }
    | Hooks::Status { agent: wanted }) = command;
    let (setting, names) =
        (Setting::own(), wanted.as_deref().map_or(cotter_agents::names(), |name| vec![name]));
    let agents: Vec<_> = names.into_iter().filter_map(cotter_agents::named).collect();
    let mut first_error = None;
    for &agent in &agents {
        let Some(hook) = agent.global_hook(&setting) else { continue };
        let undo = || anyhow::Ok(home.private("agents")?.join(format!("{}.undo", agent.name())));
        let is_due = || {
            wanted.is_some() || (hook.needed_for.is_some() && program_of(agent, &setting).is_some())
        };
        let changed = match command {
            Hooks::Install { .. } if is_due() => install(&hook, &undo()?),
            Hooks::Remove { .. } => remove(&hook, &undo()?),
            _ => Ok(()),
        };
        first_error = first_error.or(changed.err());
    }
    let standings: Vec<_> =
        agents.into_iter().map(|agent| standing(home, agent, &setting)).collect();
    match format {
        Format::Json => show::json(&standings)?,
        Format::Text => standings.iter().try_for_each(|standing| {
            writeln!(
                io::stdout(),
                "{:<12} {}",
                standing.agent,
                show::harmless(&standing.describe())
            )
        })?,
    }
    first_error.map_or(Ok(()), Err)
}
