//! What it takes to reopen a conversation, for the command line and the API alike.

use std::ffi::OsString;
use std::path::PathBuf;

use cotter_api::{Code, Problem, Session, Summary};
use cotter_conversation::status::Activity;
use cotter_session::{Config, Name};

use crate::Result;

pub enum Plan {
    /// The id of the session that is in it.
    Join(String),
    Start {
        name: Option<Name>,
        cwd: PathBuf,
        command: Vec<OsString>,
    },
}

/// Always the same, so that of two callers at once only one starts it.
pub fn session_name(Summary { id, agent, name, .. }: &Summary) -> Result<Name> {
    let tail = &id[id.floor_char_boundary(id.len().saturating_sub(6))..];
    let tail = tail.replace(|sign: char| !sign.is_alphanumeric(), "");
    let named = |stem: &String| format!("{stem}-{tail}").parse();
    name.as_ref()
        .and_then(|name| named(name).ok())
        .map_or_else(|| named(agent), Ok)
        .map_err(|error| Problem::new(Code::Invalid, error))
}

/// `namesake` is the session of that name, which may not yet have said which conversation it is in.
pub fn plan(
    summary: &Summary,
    namesake: Option<Session>,
    cwd: Option<PathBuf>,
    config: &Config,
) -> Result<Plan> {
    let Summary { id, agent, .. } = summary;
    let refuse = |message: String| Err(Problem::new(Code::Conflict, message));
    let namesake = namesake.filter(|found| found.status.activity != Activity::Exited);
    // Another folder is the way out for a session whose own is gone.
    let is_given_up = cwd.is_some() && !summary.running;
    let is_for_it = |found: &&Session| {
        found.argv.contains(id) && found.conversation.as_ref().is_none_or(|own| own == id)
    };
    if let Some(session) = summary
        .session
        .clone()
        .or(namesake.as_ref().filter(is_for_it).map(|found| found.id.to_string()))
        .filter(|_| !is_given_up || summary.session.is_none())
    {
        return Ok(Plan::Join(session));
    }
    if summary.running {
        return refuse(format!(
            "conversation {id} is open in a {agent} outside cotter, and resuming it here would fork it; quit that first"
        ));
    }
    if id.starts_with('-') {
        return refuse(format!(
            "{agent} would take the id {id:?} for an option, so it cannot be resumed"
        ));
    }
    let cwd = match cwd.or(summary.cwd.clone().map(PathBuf::from)) {
        Some(cwd) if cwd.is_dir() => cwd,
        Some(cwd)
            if let Some(moved) =
                cotter_git::find_moved(&cwd, &std::env::current_dir().unwrap_or_default()) =>
        {
            moved
        }

        Some(cwd) => {
            return refuse(format!(
                "the folder {} is not there; `cotter resume --cwd` resumes the conversation in another",
                cwd.display()
            ));
        }
        None => {
            return refuse(format!(
                "conversation {id} does not say which folder it took place in; give one with `cotter resume --cwd`"
            ));
        }
    };
    let own = config.agents.get(agent).filter(|profile| !profile.resume.is_empty()).cloned();
    let profile =
        own.or_else(|| cotter_agents::named(agent).map(cotter_agents::profile)).unwrap_or_default();
    let command = profile.resume.iter().map(|word| word.replace("{id}", id).into()).collect();
    Ok(Plan::Start {
        name: namesake.is_none().then(|| session_name(summary)).transpose()?,
        cwd,
        command,
    })
}
