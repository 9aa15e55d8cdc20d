//! What each command does.

pub mod afar;
mod agent;
mod answer;
mod attach;
mod bridge;
mod daemon;
mod doctor;
mod export;
mod history;
mod hooks;
mod host;
mod list;
mod manage;
mod mcp;
mod moving;
mod new;
mod pages;
mod read;
mod resume;
mod send;
mod service;
mod sleep;
mod target;
mod terminal;
mod tool;
mod wait;
mod web;
mod worktree;

use std::io::{IsTerminal, stdin, stdout};
use std::process::ExitCode;

pub use agent::ending;
use anyhow::Result;
use cotter_api::{Choice, Client};
use cotter_session::Home;
pub use sleep::request as wake_request;

use crate::cli::{Cli, Command};
use crate::show::Format;

pub fn run(cli: Cli) -> Result<ExitCode> {
    let home = &Home::locate()?;
    let format = if cli.json { Format::Json } else { Format::Text };
    let daemon = &Client::new(home.clone());
    let answer = |request, choice| block_on(answer::run(home, daemon, request, choice, format));
    let can_draw = || {
        stdin().is_terminal()
            && stdout().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    };
    if cli.command.is_none() && !cli.json && can_draw() {
        return block_on(crate::dashboard::run(home, daemon)).map(|()| ExitCode::SUCCESS);
    }
    match cli.command.unwrap_or_else(|| Command::Ls(Default::default())) {
        Command::New(new) => return new::run(home, daemon, new, format),
        Command::Attach(attach) => return attach::run(home, daemon, attach),
        Command::Daemon(command) => return daemon::run(home, daemon, command, format),
        Command::Send(send) => return block_on(send::run(home, daemon, send, format)),
        Command::Wait(wait) => return block_on(wait::run(home, daemon, wait, format)),
        Command::Agent(agent) => return block_on(agent::run(home, daemon, *agent, format)),
        Command::Web(web) => return block_on(web::run(daemon, *web, format)),
        Command::Host(command) => block_on(host::run(home, daemon, command, format)),
        Command::Move(asked) => block_on(moving::run(home, daemon, asked, format)),
        Command::Manual { folder } => Ok(crate::cli::manual::write_pages(&folder)?),
        Command::Bridge => bridge::run(home),
        Command::Pair => block_on(web::pair(daemon, format)),
        Command::Devices { command } => block_on(web::devices(daemon, command, format)),
        Command::Token(command) => block_on(web::token(daemon, command, format)),
        Command::Sleep(which) => return block_on(sleep::sleep(home, daemon, &which, format)),
        Command::Wake(wake) => return block_on(sleep::wake(home, daemon, wake, format)),
        Command::Diff(diff) => return worktree::diff(home, daemon, &diff, format),
        Command::Worktree(command) => block_on(worktree::run(home, daemon, command, format)),
        Command::Service(command) => service::run(home, &command, format),
        Command::Completions { shell } => Ok(crate::cli::completion::print_script(&shell)?),
        Command::Mcp(mcp) => block_on(mcp::serve(home, mcp)),
        Command::Tool(tool) => return tool::run(&tool),
        Command::Doctor => return block_on(doctor::run(home, daemon, format)),
        Command::Resume(resume) => return resume::run(home, daemon, resume, format),
        Command::History(history) => block_on(history::list(daemon, history, format)),
        Command::Search(search) => block_on(history::search(daemon, search, format)),
        Command::Usage(usage) => block_on(history::usage(daemon, usage, format)),
        Command::Export(export) => block_on(export::run(home, daemon, export, format)),
        Command::Hooks(command) => hooks::run(home, &command, format),
        Command::Queue(queue) => block_on(send::queue(home, daemon, queue, format)),
        Command::Status { session } => block_on(answer::status(home, daemon, &session, format)),
        Command::Interrupt { session } => {
            block_on(answer::interrupt(home, daemon, &session, format))
        }
        Command::Approve(request) => answer(request, Choice::Approve),
        Command::Deny { request, reason } => answer(request, Choice::Deny { reason }),
        Command::Answer { request, text } => answer(request, Choice::Text { text }),
        Command::Screen(screen) => terminal::screen(home, daemon, screen, format),
        Command::Keys(keys) => terminal::keys(home, daemon, keys),
        Command::Ls(list) => block_on(list::run(daemon, list, format)),
        Command::Read(read) => block_on(read::run(home, daemon, *read, format)),
        Command::Kill(kill) => block_on(manage::kill(home, daemon, kill, format)),
        Command::Rm { sessions } => block_on(manage::remove(home, daemon, &sessions, format)),
        Command::Rename { session, name } => {
            block_on(manage::rename(home, daemon, &session, name, format))
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

/// Only the commands that talk to the daemon pay for a runtime.
fn block_on<T, E: Into<anyhow::Error>>(work: impl Future<Output = Result<T, E>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result.map_err(Into::into)
}
