//! Which agent has a session's terminal: the one that it was started with, or one typed into it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cotter_agents::{Agent, Setting};
use cotter_os::process::{self, Surroundings};
use cotter_session::{Config, Description};
use cotter_signs::Profile;
use jiff::{SignedDuration, Timestamp};

use super::timestamp;

/// A process's start is known to a tick of the clock, and reports to a millisecond.
const TICK: SignedDuration = SignedDuration::from_millis(15);

pub struct Occupant {
    pub name: String,
    /// `None` for one that is known only by a profile, whose conversation cannot be read.
    pub agent: Option<&'static dyn Agent>,
    pub profile: Arc<Profile>,
    pub since: Timestamp,
    /// `None` where it is the session's own program.
    pub pid: Option<u32>,
}

/// What has the terminal. What was reported before it got that is not about it.
#[derive(Clone, Copy)]
pub struct Job {
    pub leader: u32,
    pub since: Timestamp,
}

fn start_of(pid: u32) -> Option<Timestamp> {
    Some(Timestamp::try_from(process::facts(pid)?.started).ok()? - TICK)
}

impl Job {
    pub fn of(program: u32, before: Option<Self>) -> Option<Self> {
        let leader = process::facts(program)?.foreground?;
        let is_prompt = || {
            crate::launch::is_shell(
                &process::arguments(program)
                    .iter()
                    .map(|word| word.to_string_lossy())
                    .collect::<Vec<_>>(),
            )
        };
        let since = match before {
            Some(before) if before.leader == leader => before.since,
            _ if leader != program => start_of(leader)?,
            // Whatever ran in this shell has gone, and may have been killed with its last word standing.
            _ if before.is_some() || is_prompt() => Timestamp::now(),
            _ => Timestamp::MIN,
        };
        Some(Self { leader, since })
    }
}

impl Occupant {
    fn of(agent: &'static dyn Agent, since: Timestamp, pid: Option<u32>) -> Self {
        Self {
            name: agent.name().to_owned(),
            agent: Some(agent),
            profile: cotter_agents::profile(agent),
            since,
            pid,
        }
    }

    pub fn launched(description: &Description) -> Option<Self> {
        Some(Self::of(
            cotter_agents::named(&description.agent.as_ref()?.name)?,
            timestamp(description.woken_at.unwrap_or(description.created_at)),
            None,
        ))
    }

    fn running_as(pid: u32, words: &[OsString], config: &Config) -> Option<Self> {
        let program = Path::new(cotter_agents::program_words(words)?.0).file_name()?.to_str()?;
        let is_its = |(name, profile): &(&String, &Arc<Profile>)| {
            *name == program || profile.process.iter().any(|name| name == program)
        };
        if let Some((name, profile)) = config.agents.iter().find(is_its) {
            let (agent, profile) = (cotter_agents::named(name), profile.clone());
            return Some(Self {
                name: name.clone(),
                agent,
                profile,
                since: start_of(pid)?,
                pid: Some(pid),
            });
        }
        let (agent, arguments) = cotter_agents::run_by(words)?;
        agent.command().check(arguments).ok()?;
        Some(Self::of(agent, start_of(pid)?, Some(pid)))
    }

    /// The agent in a job of the session whose program is `program`.
    pub fn find(
        job: Job,
        program: u32,
        known: Option<Arc<Self>>,
        config: &Config,
    ) -> Option<Arc<Self>> {
        let is_on_this_terminal = |&pid: &u32| process::session_leader(pid) == Some(program);
        let found = process::family(job.leader)
            .filter(is_on_this_terminal)
            .find_map(|pid| Self::running_as(pid, &process::arguments(pid), config))?;
        let since =
            known.filter(|known| known.pid == found.pid).map_or(found.since, |known| known.since);
        Some(Arc::new(Self { since, ..found }))
    }

    /// The one that it was launched with takes on the user's own profile of that name.
    pub fn with_profile_from(self: Arc<Self>, config: &Config) -> Arc<Self> {
        match config.agents.get(&self.name).filter(|own| !Arc::ptr_eq(own, &self.profile)) {
            Some(own) => Arc::new(Self { name: self.name.clone(), profile: own.clone(), ..*self }),
            None => self,
        }
    }
}

/// Where an agent keeps conversations: by the variables of these processes, or else of its launch.
pub fn folders(agent: &dyn Agent, pids: &[u32], description: &Description) -> Vec<PathBuf> {
    let own = pids.iter().rev().filter_map(|&pid| process::surroundings(pid));
    let mut folders: Vec<_> = own
        .flat_map(|Surroundings { variables, cwd }| agent.folders(&Setting { variables, cwd }))
        .collect();
    folders.extend(description.agent.iter().flat_map(|link| link.folders.clone()));
    if folders.is_empty() {
        folders = agent.folders(&Setting::own());
    }
    folders.dedup();
    folders
}
