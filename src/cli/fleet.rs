//! Sleep, worktrees, and the service.

use clap::{ArgGroup, Args, Subcommand, ValueEnum};

#[derive(Args)]
#[command(group = ArgGroup::new("chosen").required(true))]
pub struct Wake {
    #[arg(group = "chosen", value_name = "SESSION")]
    pub sessions: Vec<String>,
    /// Every agent and shell that is asleep
    #[arg(short, long, group = "chosen")]
    pub all: bool,
    /// Run a command that is neither again, from its start
    #[arg(long, conflicts_with = "all")]
    pub rerun: bool,
}

#[derive(Args)]
pub struct Diff {
    pub session: String,
    /// Only count the lines in each file
    #[arg(long)]
    pub stat: bool,
}

#[derive(Subcommand)]
pub enum Worktree {
    /// List this repository's, with what is not saved in each
    #[command(alias = "list")]
    Ls,
    /// Remove one, and the branch that was made for it
    #[command(alias = "remove")]
    Rm {
        #[arg(id = "worktree", value_name = "NAME")]
        name: String,
        /// Even though that loses changes or commits
        #[arg(long)]
        force: bool,
    },
}

#[derive(Subcommand)]
pub enum Service {
    /// Have systemd or launchd start the daemon at login, and again after a crash
    Install,
    /// Undo that; sessions keep running
    Remove,
    /// Print the file, and change nothing
    Print { manager: Option<Manager> },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}
