//! `send` and `queue`.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use cotter_api::{
    Client, Code, Delivery, KEY_PREFIX, LONGEST_PROMPT, NewPrompt, PROMPT_TOO_LONG, Problem,
    Receipt, Stage, Verdict,
};
use cotter_session::Home;
use jiff::SignedDuration;
use tokio::signal::unix::{SignalKind, signal};

use super::target::{Target, address};
use super::wait::{last_look, time_up};
use crate::cli::{Queue, Send};
use crate::failure::{self, say, unless_missing};
use crate::show::{self, Format};

/// The daemon withdraws a prompt at its timeout, and this is how long it is given to say so.
const WITHDRAWING: SignedDuration = SignedDuration::from_millis(200);

/// As it is given or, for `-`, from standard input.
pub fn prompt_text(given: String) -> Result<String> {
    let text = match given.as_str() {
        "-" => {
            let mut bytes = Vec::new();
            io::stdin().take(LONGEST_PROMPT as u64 + 1).read_to_end(&mut bytes)?;
            anyhow::ensure!(
                bytes.len() <= LONGEST_PROMPT,
                Problem::new(Code::Invalid, PROMPT_TOO_LONG)
            );
            String::from_utf8(bytes).context("cannot read the prompt, which must be UTF-8")?
        }
        _ => given,
    };
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub async fn run(home: &Home, daemon: &Client, send: Send, format: Format) -> Result<ExitCode> {
    let target = Target::find(home, &send.session)?;
    let session = target.address();
    let prompt = NewPrompt {
        text: prompt_text(send.text)?,
        now: send.now,
        queue: send.queue,
        command: send.command,
        replace_draft: send.replace_draft,
        timeout_ms: send
            .timeout
            .filter(|_| !send.queue)
            .and_then(|span| span.as_millis().try_into().ok()),
    };
    if let Target::Here(folder) = &target {
        drop(super::sleep::if_asleep(home, daemon, folder, None).await?);
    }
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let key = send.key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let stopped = async {
        tokio::select! {
            () = time_up(send.timeout.map(|span| span.saturating_add(WITHDRAWING))) => Verdict::TimedOut,
            _ = interrupt.recv() => Verdict::Failed,
            _ = terminate.recv() => Verdict::Failed,
        }
    };
    let until = match (send.wait, send.queue) {
        (true, _) => Some(Stage::Answered),
        (false, false) => Some(Stage::Delivered),
        (false, true) => None,
    };
    let stopped_by = tokio::select! {
        receipt = submit(daemon, session, &prompt, &key, until) => return match until {
            Some(_) => conclude(&send.session, &receipt?, format),
            None => acknowledge(&receipt?, format),
        },
        verdict = stopped => verdict,
    };

    let by_key = format!("{KEY_PREFIX}{key}");
    let look = async { unless_missing(daemon.receipt_now(session, &by_key).await) };
    let Some(mut receipt) = last_look(daemon, look).await?.flatten() else {
        say(format_args!(
            "{}; the prompt may have been taken, and `--key {}` sends it only if it was not",
            if matches!(target, Target::Afar(_)) { "its host does not answer" } else { "stopped" },
            show::quoted(&key)
        ));
        return Ok(failure::exit_status(stopped_by));
    };
    if receipt.state == Delivery::Queued && !send.queue {
        receipt = daemon.cancel(session, &receipt.id).await.unwrap_or(receipt);
    }
    let reason = match receipt.state {
        Delivery::Queued | Delivery::Typing | Delivery::Delivered => Some(format!(
            "stopped waiting; `cotter wait {} --prompt {}` goes on",
            show::quoted(&send.session),
            receipt.id
        )),
        _ => receipt.reason,
    };
    conclude(&send.session, &Receipt { verdict: stopped_by, reason, ..receipt }, format)
}

/// A host that is down refuses it at once. One that is lost later is waited for.
async fn submit(
    daemon: &Client,
    session: &str,
    prompt: &NewPrompt,
    key: &str,
    until: Option<Stage>,
) -> Result<Receipt> {
    let first = daemon.send_once(session, prompt, key, until).await;
    daemon.outlast_cuts(Some(failure::tell_of_cut));
    let (receipt, is_settled) = match first.transpose()? {
        Some(receipt) => {
            let is_settled = receipt.verdict != Verdict::Pending;
            (receipt, is_settled)
        }
        None => (daemon.send(session, prompt, key).await?, false),
    };
    match until.filter(|_| !is_settled) {
        Some(stage) => settle(daemon, session, &receipt.id, stage).await,
        None => Ok(receipt),
    }
}

/// Of a prompt that nobody waits for.
fn acknowledge(receipt: &Receipt, format: Format) -> Result<ExitCode> {
    match format {
        Format::Json => show::json(receipt)?,
        Format::Text => writeln!(io::stdout(), "{}", receipt.id)?,
    }
    let has_failed = receipt.verdict == Verdict::Failed;
    Ok(failure::exit_status(if has_failed { Verdict::Failed } else { Verdict::Done }))
}

pub async fn settle(daemon: &Client, session: &str, id: &str, stage: Stage) -> Result<Receipt> {
    loop {
        let receipt = daemon.receipt(session, id, stage).await?;
        if receipt.verdict != Verdict::Pending {
            return Ok(receipt);
        }
    }
}

pub fn conclude(session: &str, receipt: &Receipt, format: Format) -> Result<ExitCode> {
    match (format, receipt.answer.as_deref()) {
        (Format::Json, _) => show::json(receipt)?,
        (Format::Text, None | Some("")) => {}
        (Format::Text, Some(answer)) => show::untrusted(answer)?,
    }
    if let Some(reason) = &receipt.reason {
        say(format_args!("prompt {}: {reason}", receipt.id));
    }
    if receipt.verdict == Verdict::NeedsPerson && receipt.status.question().is_some() {
        say(show::status::summary(session, &receipt.status));
    }
    Ok(failure::exit_status(receipt.verdict))
}

pub async fn queue(home: &Home, daemon: &Client, queue: Queue, format: Format) -> Result<()> {
    let session = address(home, &queue.session)?;
    if queue.cancel.is_empty() {
        let waiting = daemon.queue(&session).await?;
        return Ok(match format {
            Format::Json => show::json(&waiting),
            Format::Text => show::status::prompts(&waiting),
        }?);
    }
    // The last goes first, so that none is typed for having been left at the head.
    for id in queue.cancel.iter().rev() {
        let receipt = daemon.cancel(&session, id).await?;
        if format == Format::Json {
            show::json(&receipt)?;
        }
    }
    Ok(())
}
