//! Other machines, and moving a session to one.

use std::path::PathBuf;

use cotter_hosts::Route;
use cotter_session::Departure;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// Marks a request that another daemon has passed on. It holds the caller's grant, or null.
pub const RELAY_HEADER: &str = "cotter-relayed";

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Host {
    pub name: String,
    /// The command that reaches it.
    pub way: String,
    pub reachable: bool,
    /// Of its cotter, while it is.
    pub version: Option<String>,
    /// Why it is not.
    pub problem: Option<String>,
    /// Those that run or sleep, as last seen.
    pub sessions: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = Object)]
pub struct NewHost(pub Route);

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HostQuery {
    /// Ask that host, and not this machine.
    pub host: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AllHosts {
    /// Ask every host too. A conversation that several have counts once.
    #[serde(default)]
    pub all_hosts: bool,
}

/// What a session would bring.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Offer {
    pub agent: String,
    pub conversation: String,
    /// Its project's folder, below the home folder unless it has been chosen.
    #[schema(value_type = String)]
    pub project: PathBuf,
    pub is_chosen: bool,
    pub is_repository: bool,
    /// The first commit.
    pub root: Option<String>,
    /// Set once it has been given up here, which leaves only the last step.
    #[schema(value_type = Option<Object>)]
    pub departure: Option<Departure>,
}

/// Where it would go.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Berth {
    #[schema(value_type = String)]
    pub project: PathBuf,
    /// Those that are there already.
    pub commits: Vec<String>,
}

/// A session that lies ready at its destination, and does not run.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Arrival {
    pub id: String,
    /// Of the original, when it was packed.
    pub stamp: String,
    /// What was left behind.
    pub notes: Vec<String>,
}
