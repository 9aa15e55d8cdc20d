//! The commands that drive agents.

use clap::{Args, Subcommand, ValueEnum};
use cotter_session::duration;
use jiff::SignedDuration;

use super::history::agent;

#[derive(Args)]
pub struct Send {
    pub session: String,
    /// The prompt, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// Wait for the turn's end, and print its answer
    #[arg(short, long)]
    pub wait: bool,
    /// Give up after this long, as in 30s or 5m; a prompt that was not typed by then is withdrawn
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<SignedDuration>,
    /// Steer the running turn, in place of waiting for its end
    #[arg(long)]
    pub now: bool,
    /// Print the prompt's id as soon as it is safely queued; it then waits out any dialog
    #[arg(long)]
    pub queue: bool,
    /// Sending again with the same key sends nothing twice
    #[arg(long, value_parser = key)]
    pub key: Option<String>,
    /// Send a slash command, such as /compact
    #[arg(long)]
    pub command: bool,
    /// Delete whatever a person has left in the input box
    #[arg(long)]
    pub replace_draft: bool,
}

fn key(text: &str) -> Result<String, &'static str> {
    let is_sound = (1..=255).contains(&text.trim().len()) && !text.contains(char::is_control);
    is_sound.then(|| text.trim().to_owned()).ok_or("a key is one line of 1 to 255 bytes")
}

#[derive(Args)]
pub struct Queue {
    pub session: String,
    /// Take these prompts out of the queue
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub cancel: Vec<String>,
}

#[derive(Args)]
pub struct Wait {
    #[command(flatten)]
    pub which: super::Which,
    /// [default: ready]
    #[arg(long = "for", value_name = "STATE", group = "condition", ignore_case = true)]
    pub goal: Option<Goal>,
    /// Until this prompt's turn has ended; prints its answer
    #[arg(long, value_name = "ID", group = "condition", conflicts_with = "group")]
    pub prompt: Option<String>,
    /// Until the screen, or output from now on, matches
    #[arg(long, value_name = "REGEX", group = "condition", allow_hyphen_values = true, value_parser = pattern)]
    pub text: Option<String>,
    /// Return when the first session gets there, and print which
    #[arg(long)]
    pub any: bool,
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<SignedDuration>,
}

fn pattern(text: &str) -> Result<String, String> {
    text.parse::<cotter_signs::Pattern>().map(|_| text.to_owned())
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Goal {
    /// It has started, and no turn is running or queued
    Ready,
    /// It needs a person
    Attention,
    /// The session has ended
    Exit,
}

#[derive(Args)]
pub struct Request {
    pub session: String,
    /// The request's id, from `status` or `ls --json` [default: show the request, and ask]
    #[arg(long, value_name = "ID")]
    pub request: Option<String>,
}

#[derive(Subcommand)]
pub enum Hooks {
    /// Add cotter's hook to an agent's settings [default: of each agent that is found and needs it]
    Install {
        #[arg(value_parser = agent)]
        agent: Option<String>,
    },
    /// Take it out again [default: of all]
    Remove {
        #[arg(value_parser = agent)]
        agent: Option<String>,
    },
    /// Say where it is installed, and whether it has ever run
    Status {
        #[arg(value_parser = agent)]
        agent: Option<String>,
    },
}
