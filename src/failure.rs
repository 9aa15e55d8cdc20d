//! The one place where an error becomes a message and an exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use cotter_agents::transcript::OpenError;
use cotter_api::{Code, Problem, Verdict};

use crate::show::harmless;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const NEEDS_PERSON: u8 = 3;
const NOT_FOUND: u8 = 4;
const TIMED_OUT: u8 = 124;

/// A mistake in the command line that only shows once it runs.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn problem_in(error: &anyhow::Error) -> Option<&Problem> {
    match error.downcast_ref() {
        Some(cotter_api::Error::Problem(problem)) => Some(problem),
        _ => error.downcast_ref(),
    }
}

pub fn unless_missing<T>(
    answer: Result<T, cotter_api::Error>,
) -> Result<Option<T>, cotter_api::Error> {
    match answer {
        Err(cotter_api::Error::Problem(problem)) if problem.error == Code::NotFound => Ok(None),
        answer => answer.map(Some),
    }
}

/// Says once that a command waits for a host.
pub fn tell_of_cut(problem: &Problem) {
    static TOLD: std::sync::Once = std::sync::Once::new();
    if problem.error == Code::HostDown {
        TOLD.call_once(|| say(format_args!("{problem}; waiting for it")));
    }
}

fn is_not_found(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(cotter_git::Error::NoWorktree(_)))
        || problem_in(error).is_some_and(|problem| problem.error == Code::NotFound)
        || matches!(error.downcast_ref(), Some(cotter_session::Error::NotFound(_)))
        || matches!(error.downcast_ref(), Some(OpenError::Io(_, cause)) if cause.kind() == io::ErrorKind::NotFound)
}

pub fn exit_status(verdict: Verdict) -> ExitCode {
    ExitCode::from(match verdict {
        Verdict::Done => 0,
        Verdict::Failed => FAILED,
        Verdict::NeedsPerson => NEEDS_PERSON,
        Verdict::Pending | Verdict::TimedOut => TIMED_OUT,
    })
}

pub fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever was reading has had enough.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    say(format_args!("{error:#}"));
    ExitCode::from(match error {
        _ if error.is::<Usage>() => WRONG_USAGE,
        _ if is_not_found(error) => NOT_FOUND,
        _ => FAILED,
    })
}

/// Tells the person something that is not part of the output.
pub fn say(message: impl std::fmt::Display) {
    // The terminal may be gone.
    let _ = writeln!(io::stderr(), "cotter: {}", harmless(message.to_string().trim_end()));
}
