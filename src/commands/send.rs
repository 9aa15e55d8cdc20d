//! `send` and `queue`.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use cotter_api::{
    Client, Code, Delivery, LONGEST_PROMPT, NewPrompt, PROMPT_TOO_LONG, Problem, Receipt, Stage,
    Verdict,
};
use cotter_session::Home;
use jiff::{SignedDuration, Timestamp};
use tokio::signal::unix::{SignalKind, signal};

use super::target::{Target, address};
use super::wait::{last_look, time_up};
use crate::cli::{Queue, Send};
use crate::failure::{self, say};
use crate::show::{self, Format};

/// The daemon withdraws a prompt at its deadline, and this is how long it is given to say so.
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
        deadline: send
            .timeout
            .filter(|_| !send.queue)
            .and_then(|span| Timestamp::now().checked_add(span).ok()),
    };
    if let Target::Here(folder) = &target {
        drop(super::sleep::if_asleep(home, daemon, folder, None).await?);
    }
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let key = send.key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let mut stopped = std::pin::pin!(async {
        tokio::select! {
         () = time_up(send.timeout.map(|span| span.saturating_add(WITHDRAWING))) => Verdict::TimedOut,
         _ = interrupt.recv() => Verdict::Failed,
         _ = terminate.recv() => Verdict::Failed,
        }
    });
    let unknown = |verdict| {
        say(format_args!(
            "its host does not answer; the prompt may have been taken, and `--key {}` sends it only if it was not",
            show::quoted(&key)
        ));
        Ok(failure::exit_status(verdict))
    };
    let mut receipt = tokio::select! {
     receipt = submit(daemon, session, &prompt, &key) => receipt?,
     verdict = &mut stopped, if matches!(target, Target::Afar(_)) => return unknown(verdict),
    };
    if send.queue && !send.wait {
        match format {
            Format::Json => show::json(&receipt)?,
            Format::Text => writeln!(io::stdout(), "{}", receipt.id)?,
        }
        return Ok(failure::exit_status(if receipt.verdict == Verdict::Failed {
            Verdict::Failed
        } else {
            Verdict::Done
        }));
    }

    let (id, stage) =
        (receipt.id.clone(), if send.wait { Stage::Answered } else { Stage::Delivered });
    let stopped_by = tokio::select! {
        settled = settle(daemon, session, &id, stage) => return conclude(&send.session, &settled?, format),
        verdict = stopped => verdict,
    };
    receipt = match last_look(daemon, daemon.receipt_now(session, &id)).await? {
        Some(receipt) => receipt,
        None => return unknown(stopped_by),
    };
    if receipt.state == Delivery::Queued && !send.queue {
        receipt = daemon.cancel(session, &id).await.unwrap_or(receipt);
    }
    let reason = match receipt.state {
        Delivery::Queued | Delivery::Typing | Delivery::Delivered => Some(format!(
            "stopped waiting; `cotter wait {} --prompt {id}` goes on",
            show::quoted(&send.session)
        )),
        _ => receipt.reason,
    };
    conclude(&send.session, &Receipt { verdict: stopped_by, reason, ..receipt }, format)
}

/// A host that is down refuses it at once. One that is lost later is waited for.
async fn submit(daemon: &Client, session: &str, prompt: &NewPrompt, key: &str) -> Result<Receipt> {
    let first = daemon.send_once(session, prompt, key).await;
    daemon.outlast_cuts(Some(failure::tell_of_cut));
    Ok(match first {
        Some(answer) => answer,
        None => daemon.send(session, prompt, key).await,
    }?)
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
    Ok(match (queue.cancel, format) {
        (Some(id), Format::Json) => show::json(&daemon.cancel(&session, &id).await?),
        (Some(id), Format::Text) => return Ok(daemon.cancel(&session, &id).await.map(drop)?),
        (None, Format::Json) => show::json(&daemon.queue(&session).await?),
        (None, Format::Text) => show::status::prompts(&daemon.queue(&session).await?),
    }?)
}
