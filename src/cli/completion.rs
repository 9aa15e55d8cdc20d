//! Shells ask this program for completions, so that they know the sessions' names.

use std::io;

use clap::{Arg, Command, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use cotter_session::Home;

use super::Cli;

const VARIABLE: &str = "COTTER_COMPLETE";
pub const SHELLS: [&str; 4] = ["bash", "elvish", "fish", "zsh"];

fn names() -> Vec<CompletionCandidate> {
    let entries = Home::locate().ok().and_then(|home| std::fs::read_dir(home.names_folder()).ok());
    let mut names: Vec<_> =
        entries.into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
    names.sort();
    names.into_iter().map(CompletionCandidate::new).collect()
}

fn agents() -> Vec<CompletionCandidate> {
    cotter_agents::AGENTS.iter().map(|agent| CompletionCandidate::new(agent.name())).collect()
}

fn worktrees() -> Vec<CompletionCandidate> {
    let all = cotter_git::Repository::around(".".as_ref()).and_then(|found| found.worktrees());
    all.into_iter().flatten().map(|worktree| CompletionCandidate::new(worktree.name)).collect()
}

fn with_names(command: Command) -> Command {
    let offer = |argument: Arg| match argument.get_id().as_str() {
        "session" | "sessions" | "source" | "conversation" => {
            argument.add(ArgValueCandidates::new(names))
        }
        "worktree" => argument.add(ArgValueCandidates::new(worktrees)),
        "agent" => argument.add(ArgValueCandidates::new(agents)),
        _ => argument,
    };
    command.mut_args(offer).mut_subcommands(with_names)
}

/// Does not return if a shell is asking.
pub fn answer_shell() {
    CompleteEnv::with_factory(|| with_names(Cli::command())).var(VARIABLE).complete();
}

pub fn print_script(shell: &str) -> io::Result<()> {
    let shells = Shells::builtins();
    let shell = shells.completer(shell).ok_or(io::ErrorKind::Unsupported)?;
    shell.write_registration(VARIABLE, "cotter", "cotter", "cotter", &mut io::stdout())
}
