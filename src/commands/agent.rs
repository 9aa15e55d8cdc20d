//! `agent`: the built-in agent, in a terminal or for one turn.

use std::io::{self, BufRead, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use cotter_agents::builtin::Builtin;
use cotter_agents::builtin::records::Workplace;
use cotter_agents::{Agent as _, Binding, Setting};
use cotter_api::{Client, Code, Problem, Verdict};
use cotter_assistant::{Options, saved, terminal};
use cotter_conversation::Outcome;
use cotter_session::Home;
use tokio::signal::unix::{SignalKind, signal};

use super::history::with_progress;
use super::send::prompt_text;
use crate::cli::Agent;
use crate::failure::{self, Usage, say};
use crate::show::{self, Format};

async fn resumed(daemon: &Client, agent: &Agent) -> Result<Option<Binding>> {
    let setting = Setting::own();
    let missing = |message: String| Problem::new(Code::NotFound, message);
    if agent.continues {
        let none = || {
            missing(format!(
                "none here: the built-in agent has had no conversation in {}",
                setting.cwd.display()
            ))
        };
        return Ok(Some(saved::in_folder(&setting, &setting.cwd).next().ok_or_else(none)?));
    }
    let Some(wanted) = &agent.resume else { return Ok(None) };
    if let Some(binding) = saved::by_id(&setting, wanted) {
        return Ok(Some(binding));
    }
    let found = with_progress(daemon, daemon.conversation(wanted)).await?;
    if found.agent != Builtin.name() {
        bail!(
            "{wanted:?} is a conversation of {}; `cotter resume {}` reopens it there",
            found.agent,
            found.id
        );
    }
    Ok(Some(
        saved::by_id(&setting, &found.id)
            .ok_or_else(|| missing(format!("{} has just been deleted", found.id)))?,
    ))
}

/// Catches the signals at once, so that none ends the process while a command of its runs.
pub fn ending() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate, mut hangup) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
    );
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// As in `git diff | cotter agent -p review`. A caller may also hand down a pipe that it never writes to.
fn with_piped_text(prompt: String) -> Result<String> {
    const PATIENCE: Duration = Duration::from_secs(3);
    if prompt == "-" || io::stdin().is_terminal() {
        return prompt_text(prompt);
    }
    let (begun, beginning) = std::sync::mpsc::channel();
    std::thread::spawn(move || begun.send(io::stdin().lock().fill_buf().map(drop)));
    if beginning.recv_timeout(PATIENCE).is_err() {
        say(
            "going on without the input, which has said nothing in 3 s; `-p -` waits for it, and `</dev/null` does not",
        );
        return prompt_text(prompt);
    }
    Ok(format!("{}\n\n{}", prompt_text(prompt)?, prompt_text("-".to_owned())?)
        .trim_end()
        .to_owned())
}

pub async fn run(home: &Home, daemon: &Client, agent: Agent, format: Format) -> Result<ExitCode> {
    let (config, here) = (home.config()?, std::env::current_dir()?);
    if let Some(name) = &agent.worktree {
        std::env::set_current_dir(cotter_daemon::launch::enter_worktree(
            &config,
            &here,
            name,
            std::env::vars_os().collect(),
        )?)?;
    }
    let resume = resumed(daemon, &agent).await?;
    let gone = resume.as_ref().and_then(saved::folder_of).filter(|folder| !folder.is_dir());
    gone.and_then(|gone| cotter_git::find_moved(&gone, &here))
        .map(std::env::set_current_dir)
        .transpose()?;
    let Agent { prompt, print, model, base_url, yes, name, host, cwd, .. } = agent;
    let workplace = host
        .filter(|host| host != cotter_hosts::LOCAL)
        .map(|host| Workplace { host, cwd: cwd.unwrap_or_default() });
    let options = Options { model, base_url, allows_all: yes, name, resume, workplace };
    let Some(prompt) = print.map(with_piped_text).transpose()? else {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Err(Usage(
                "this is not a terminal; -p PROMPT runs one turn without one".to_owned(),
            )
            .into());
        }
        terminal::run(options, config, prompt.filter(|text| !text.trim().is_empty()), ending()?)
            .await?;
        return Ok(ExitCode::SUCCESS);
    };
    if prompt.trim().is_empty() {
        return Err(Usage("the prompt is empty".to_owned()).into());
    }
    let answered =
        cotter_assistant::answer(options, config, prompt, ending()?, |notice| say(notice)).await?;
    match format {
        Format::Json => show::json(&answered)?,
        Format::Text if answered.answer.is_empty() => {}
        Format::Text => show::untrusted(&answered.answer)?,
    }
    for subject in &answered.refused {
        say(format_args!("refused, with nobody to ask: {subject}; --yes allows it"));
    }
    Ok(failure::exit_status(match answered.outcome {
        Outcome::Completed if answered.refused.is_empty() => Verdict::Done,
        Outcome::Completed => Verdict::NeedsPerson,
        Outcome::Interrupted | Outcome::Failed => {
            say(answered.error.as_deref().unwrap_or("the turn was interrupted"));
            Verdict::Failed
        }
    }))
}
