//! The `cotter` command.

mod cli;
mod commands;
mod dashboard;
mod failure;
mod hook;
mod show;

use std::process::ExitCode;

fn main() -> ExitCode {
    // An agent waits for its hook, so this comes before any other work.
    let mut arguments = std::env::args_os().skip(1);
    if let (Some(command), Some(agent)) = (arguments.next(), arguments.next())
        && command == "hook"
    {
        hook::run(&agent.to_string_lossy());
        return ExitCode::SUCCESS;
    }
    cli::completion::answer_shell();
    commands::run(cli::manual::parse()).unwrap_or_else(|error| failure::report(&error))
}
