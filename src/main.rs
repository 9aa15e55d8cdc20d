//! The `cotter` command.

mod cli;
mod commands;
mod failure;
mod show;

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    // An agent waits for its hook, so this comes before any other work.
    let mut arguments = std::env::args_os().skip(1);
    if let (Some(command), Some(spool)) = (arguments.next(), arguments.next())
        && command == "hook"
    {
        hook(spool.as_ref());
        return ExitCode::SUCCESS;
    }
    commands::run(cli::Cli::parse()).unwrap_or_else(|error| failure::report(&error))
}

/// Always quiet and successful: an agent shows a hook's output to its model, and its failure to its user.
fn hook(spool: &Path) {
    let mut payload = Vec::new();
    let _ = std::io::stdin()
        .read_to_end(&mut payload)
        .and_then(|_| cotter_agents::spool::append(spool, &payload));
}
