//! Other machines.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args, Subcommand};
use cotter_session::Name;

#[derive(Subcommand)]
pub enum Host {
    /// Check a machine and add it; its sessions are then NAME:SESSION
    Add(NewHost),
    /// List them, and why any is unreachable
    #[command(alias = "list")]
    Ls,
    /// Forget one; its sessions go on
    #[command(alias = "remove")]
    Rm { name: String },
    /// Connect one anew, and log in on this terminal if that needs a person
    Connect {
        name: Name,
        #[command(flatten)]
        setup: Setup,
    },
}

#[derive(Args)]
#[command(group = ArgGroup::new("way").required(true))]
#[command(override_usage = "cotter host add [OPTIONS] <NAME> <SSH_TARGET|--via <COMMAND>>")]
pub struct NewHost {
    pub name: Name,
    /// As `ssh` takes it: an alias of its config, user@machine, or ssh://user@machine:port
    #[arg(group = "way", value_name = "SSH_TARGET", value_parser = target)]
    pub target: Option<String>,
    /// In place of ssh: a command to which `cotter …` is appended, such as 'kubectl exec -i POD --'
    #[arg(long, group = "way", value_name = "COMMAND", value_parser = NonEmptyStringValueParser::new())]
    pub via: Option<String>,
    #[command(flatten)]
    pub setup: Setup,
}

#[derive(Args)]
pub struct Setup {
    /// Where it has no cotter that fits, copy this one to ~/.local/bin there without asking
    #[arg(long, visible_alias = "yes")]
    pub install: bool,
}

fn target(text: &str) -> Result<String, &'static str> {
    let target = text.trim();
    let is_one = !target.is_empty()
        && !target.starts_with('-')
        && !target.contains(|sign: char| sign.is_whitespace() || sign.is_control());
    is_one.then(|| target.to_owned()).ok_or(
        "it is one word, such as me@machine; put options in ssh's config, or use --via 'ssh …'",
    )
}

#[derive(Args)]
pub struct Move {
    pub session: String,
    /// A host's name, or `local` for this machine
    pub host: String,
    /// The project's folder there [default: as far below the home folder as it is here]
    #[arg(long, value_name = "FOLDER")]
    pub to: Option<PathBuf>,
}
