//! The commands over past conversations.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use cotter_api::Grouping;
use strum::VariantNames;

#[derive(Args)]
pub struct Among {
    /// Only conversations in this folder, below it, or in its worktrees
    #[arg(long)]
    pub here: bool,
    /// Only this agent's
    #[arg(long, value_parser = agent)]
    pub agent: Option<String>,
    /// From this date or time on: 2027-01-05, 20270105, 7d, yesterday
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Up to this time, or to the end of this date
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    /// On every host too; a conversation that was copied counts once
    #[arg(long)]
    pub all_hosts: bool,
}

pub fn agent(wanted: &str) -> Result<String, String> {
    let is_meant = |agent: &&dyn cotter_agents::Agent| {
        [agent.name(), agent.command().usual_name()]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(wanted))
    };
    let found =
        cotter_agents::AGENTS.into_iter().find(is_meant).map(|agent| agent.name().to_owned());
    found.ok_or_else(|| {
        format!("there is no such agent; cotter knows {}", cotter_agents::names().join(", "))
    })
}

#[derive(Args)]
pub struct History {
    #[command(flatten)]
    pub among: Among,
    /// Only the newest N [default: 30 on a terminal, else all]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    pub limit: Option<usize>,
    /// All, also on a terminal
    #[arg(short, long, conflicts_with = "limit")]
    pub all: bool,
    /// List subagents under their parents
    #[arg(long)]
    pub workers: bool,
}

#[derive(Args)]
pub struct Search {
    /// All must be in one message. One with spaces is a phrase, and one that ends in * a prefix
    #[arg(required = true)]
    pub words: Vec<String>,
    #[command(flatten)]
    pub among: Among,
    /// The best N hits [default: 20, or 100 as JSON]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    pub limit: Option<usize>,
}

#[derive(Args)]
pub struct Usage {
    /// What a row is; a block is five hours of a Claude subscription
    #[arg(long, default_value = "day", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Grouping::VARIANTS).try_map(|name| name.parse::<Grouping>()))]
    pub by: Grouping,
    #[command(flatten)]
    pub among: Among,
    /// Where days begin, as in Europe/Paris [default: yours]
    #[arg(long, value_name = "ZONE")]
    pub timezone: Option<String>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
}

#[derive(Args)]
pub struct Export {
    /// A conversation, a session or a transcript file
    pub source: OsString,
    /// markdown, html or json [default: by the file's ending, or markdown]
    #[arg(long, value_parser = |name: &str| name.parse::<cotter_export::Format>().or(Err("it is markdown, html or json")))]
    pub format: Option<cotter_export::Format>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Leave out tool calls and their output
    #[arg(long)]
    pub no_tools: bool,
    /// Do not mask keys, tokens and passwords
    #[arg(long)]
    pub keep_secrets: bool,
}

#[derive(Args)]
pub struct Resume {
    /// Its id, the start of that, or its name [default: the latest in this folder]
    pub conversation: Option<String>,
    /// Choose from all by typing part of a title or folder
    #[arg(short, long)]
    pub pick: bool,
    /// Do not attach; print the session's id
    #[arg(short, long)]
    pub detached: bool,
    /// Resume it in this folder, in place of its own
    #[arg(long, value_name = "FOLDER")]
    pub cwd: Option<PathBuf>,
    /// Further options for the agent
    #[arg(last = true)]
    pub options: Vec<OsString>,
}
