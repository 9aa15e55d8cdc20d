//! What each tool takes. A model reads these comments.

use std::path::PathBuf;

use jiff::SignedDuration;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

/// Under the minute after which clients give up on a call.
const USUAL_WAIT: u32 = 50;
const LONGEST_WAIT: u32 = 3600;

pub fn patience(seconds: Option<u32>) -> SignedDuration {
    SignedDuration::from_secs(seconds.unwrap_or(USUAL_WAIT).clamp(1, LONGEST_WAIT).into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// claude, codex, opencode, pi, gemini, qoder, antigravity, or cotter for the built-in one
    pub agent: Option<String>,
    /// Queued for when it is ready
    pub prompt: Option<String>,
    /// A name for the session, with no spaces
    pub name: Option<String>,
    /// Another machine, by the name that session_list gives it
    pub host: Option<String>,
    /// The folder to work in; by default this one, or the home folder on a host
    pub cwd: Option<PathBuf>,
    /// As that agent's --model takes it
    pub model: Option<String>,
    /// In place of agent: any program and its arguments, if the user's config allows that
    pub command: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// Include those that have ended
    #[serde(default)]
    pub all: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct One {
    /// Its name or id
    pub session: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    /// Its name or id
    pub session: String,
    /// The prompt
    #[serde(alias = "prompt")]
    pub text: String,
    /// Wait for the answer; true by default
    pub wait: Option<bool>,
    /// Steer the running turn, in place of waiting for its end
    #[serde(default)]
    pub now: bool,
    /// 50 by default. The prompt stands after that, and session_wait goes on waiting
    pub timeout_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Its name or id
    pub session: String,
    /// The id of a prompt whose answer is wanted; by default it waits until all are answered
    pub prompt: Option<String>,
    /// 50 by default
    pub timeout_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// A session's name or id, or a conversation's id
    pub session: String,
    /// How many of the last messages; 10 by default
    pub recent: Option<usize>,
    /// A cursor from an earlier read or from a search, to read on from
    pub after: Option<String>,
    /// Include tool calls and their results
    #[serde(default)]
    pub tools: bool,
    /// Characters of each text; 2000 by default
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Words that are all in one message. Quotes make a phrase, and a last * a prefix
    pub query: String,
    /// Only conversations in this folder's project
    #[serde(default)]
    pub here: bool,
    /// On the other machines too
    #[serde(default)]
    pub all_hosts: bool,
    pub agent: Option<String>,
    /// A date, or a span such as 7d
    pub since: Option<String>,
    /// 10 by default, and 50 at most
    pub limit: Option<usize>,
}
