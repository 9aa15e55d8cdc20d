//! Carries a session to another machine, so that it never runs on both.
//!
//! The original is put to sleep and packed. The far side lays all of that out, starts nothing, and
//! confirms. Only then is the original given up, if it has not been woken meanwhile, and after
//! that the far one is started. Each step can be done twice, so a move that was cut is just run again.

pub mod arriving;
pub mod leaving;
mod placing;

use std::path::PathBuf;

use cotter_api::{Code, Problem};
use cotter_git::Luggage;
use serde::{Deserialize, Serialize};

use crate::Result;

/// The entries of a parcel. The last is a folder that stands for the agent's own.
const MANIFEST: &str = "manifest.json";
const PACK: &str = "git.pack";
const FILES: &str = "files";

#[derive(Clone, Serialize, Deserialize)]
struct Manifest {
    stamp: String,
    name: String,
    group: Option<String>,
    agent: String,
    conversation: String,
    /// Resumes it.
    command: Vec<String>,
    project: PathBuf,
    luggage: Option<Luggage>,
    /// The transcript first.
    files: Vec<PathBuf>,
    /// The records of its titles, for an agent that keeps those apart.
    titles: Vec<String>,
    notes: Vec<String>,
}

fn conflict(why: impl ToString) -> Problem {
    Problem::new(Code::Conflict, why)
}

fn agent_named(name: &str) -> Result<&'static dyn cotter_agents::Agent> {
    cotter_agents::named(name)
        .ok_or_else(|| conflict(format!("this cotter does not know {name}; upgrade it")))
}
