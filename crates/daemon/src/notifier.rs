//! Tells the user when an agent needs them, finishes or fails: once for each event.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use cotter_api::Notice;
use cotter_conversation::status::{Activity, AttentionKind, Source};
use cotter_conversation::{Key, Outcome};
use cotter_session::{Occasion, environment};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::session::{Session, sleep_till};
use crate::settings::Settings;
use crate::web::Web;
use crate::web::push::Note;

/// Long enough for a dialog to be drawn, and for a flicker to pass.
const GATHERING: Duration = Duration::from_millis(100);
/// Somebody who typed in an attached terminal this recently is still there.
const PRESENCE: SignedDuration = SignedDuration::from_secs(30);
const COMMAND_TIME: Duration = Duration::from_secs(30);
/// A status can return to an event, as it does after a menu was open.
const REMEMBERED: usize = 8;

/// Tells the user, in each way that they have set up.
#[derive(Clone)]
pub struct Herald {
    pub settings: Settings,
    pub web: Arc<Web>,
}

/// `was_busy` is for agents of which nothing is known but that they work or do not.
fn current(session: &Session, was_busy: bool) -> Option<Notice> {
    let (view, seen) = (session.view(), session.observations());
    let event = |occasion, mark: String, text: String| Notice {
        occasion,
        key: Key::of(&[&format!("{occasion:?}"), &mark]).to_string(),
        text,
    };
    if let Some(attention) = view.status.attention {
        let occasion = if attention.kind == AttentionKind::Warning {
            Occasion::Warning
        } else {
            Occasion::Attention
        };
        // A request's id changes with any key, and a time read off the screen with a restart.
        let is_dated = seen.words.iter().any(|word| word.at == attention.since);
        let mark = if is_dated {
            attention.since.to_string()
        } else {
            format!("{} {}", attention.reason, seen.transcript.time.unwrap_or_default())
        };
        return Some(event(occasion, mark, attention.reason));
    }
    let word = seen.words.iter().min_by_key(|word| word.source);
    let is_agent = view.agent.is_some() || word.is_some_and(|word| word.source == Source::Report);
    let ended_at = match view.conversation {
        Some(_) => seen.transcript.since.filter(|&at| Some(at) >= seen.agent_since),
        None => word.filter(|_| was_busy && is_agent).map(|word| word.at),
    };
    match view.status.activity {
        Activity::Ready
            if view.queued == 0
                && view.status.outcome.is_none_or(|end| end == Outcome::Completed) =>
        {
            Some(event(Occasion::Finished, ended_at?.to_string(), "finished".to_owned()))
        }
        Activity::Failed => {
            Some(event(Occasion::Failed, ended_at?.to_string(), "its turn failed".to_owned()))
        }
        // A hang-up, Ctrl-C or SIGTERM is the user's own doing.
        Activity::Exited if is_agent => {
            let code = view.exit_code.filter(|code| ![0, 129, 130, 143].contains(code))?;
            Some(event(Occasion::Failed, "exit".to_owned(), format!("exited with {code}")))
        }
        _ => None,
    }
}

/// Returns once the session has ended.
pub async fn run(session: &Session, herald: &Herald) {
    let (mut news, mut was_busy) = (session.news(), false);
    let mut told: Vec<String> = std::fs::read_to_string(session.folder.notified())
        .unwrap_or_default()
        .lines()
        .map(Into::into)
        .collect();
    session.known().await;
    loop {
        // A short turn can end before its prompt is known to be delivered, and that is no news.
        let mut changes = session.changes();
        let wakers = if session.queue.pending().is_empty() { &mut news } else { &mut changes };
        wakers.mark_unchanged();
        let has_ended = session.has_ended();
        was_busy |= session.status().activity.is_busy();
        if current(session, was_busy).is_some_and(|event| !told.contains(&event.key)) {
            sleep(GATHERING).await;
            session.let_dialog_be_drawn().await;
            if let Some(event) =
                current(session, was_busy).filter(|event| !told.contains(&event.key))
            {
                let is_unseen = is_unseen(session, &event, was_busy).await;
                told.push(event.key.clone());
                told.drain(..told.len().saturating_sub(REMEMBERED));
                let _ = cotter_os::file::replace(
                    &session.folder.notified(),
                    told.join("\n").as_bytes(),
                );
                if is_unseen {
                    herald.tell(&session.view(), &event);
                    session.update(|state| state.notice = Some(event));
                }
            }
        }
        if has_ended || wakers.changed().await.is_err() {
            return;
        }
    }
}

/// Somebody who was just typing either sees it and types again, or has left.
async fn is_unseen(session: &Session, event: &Notice, was_busy: bool) -> bool {
    let typed_at = || session.state(|state| state.terminal.typed_at.filter(|_| state.viewers > 0));
    let Some(last_key) = typed_at().filter(|&at| Timestamp::now() < at + PRESENCE) else {
        return true;
    };
    let is_over =
        || session.has_ended() || current(session, was_busy).is_none_or(|now| now.key != event.key);
    let mut changes = session.changes();
    while !is_over() && typed_at().is_none_or(|at| at == last_key) {
        tokio::select! {
            () = sleep_till(Some(last_key + PRESENCE)) => return true,
            _ = changes.changed() => {}
        }
    }
    false
}

impl Herald {
    pub fn tell(&self, view: &cotter_api::Session, event: &Notice) {
        let config = self.settings.borrow().clone();
        let settings = &config.notify;
        if !settings.on.contains(&event.occasion) {
            return;
        }
        let text = event.text.replace(char::is_control, " ");
        let request =
            view.status.question().map(|request| format!("?request={}", request.request_id));
        let note = Note {
            title: view.label(),
            text: text.clone(),
            path: format!("/s/{}{}", view.id, request.unwrap_or_default()),
            tag: view.id.to_string(),
            is_urgent: event.occasion == Occasion::Attention,
        };
        self.web.notify(note, settings.ntfy.as_ref());
        if settings.desktop {
            tokio::spawn(deliver(
                cotter_os::desktop_notification(&format!("cotter: {}", view.label()), &text).into(),
                None,
            ));
        }
        if let Some(script) = &settings.command {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", script]);
            // The daemon may have been started by an agent, and the command is the user's own.
            cotter_agents::remove_identities(command.as_std_mut());
            command.env_remove(environment::SESSION);
            tokio::spawn(deliver(
                command,
                Some(json!({"event": event.occasion, "text": text, "session": view})),
            ));
        }
    }
}

async fn deliver(mut command: Command, input: Option<serde_json::Value>) {
    // Most servers have no desktop, and that is not worth a line in the log.
    let errors = if input.is_some() { Stdio::inherit() } else { Stdio::null() };
    cotter_os::process::detach(command.as_std_mut());
    let Ok(mut child) = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(errors)
        .kill_on_drop(true)
        .spawn()
    else {
        return;
    };
    let work = async {
        if let (Some(mut stdin), Some(input)) = (child.stdin.take(), input) {
            let _ = stdin.write_all(format!("{input}\n").as_bytes()).await;
        }
        child.wait().await
    };
    if timeout(COMMAND_TIME, work).await.is_err() {
        child.id().into_iter().for_each(cotter_os::process::kill_group);
        crate::log(format_args!("a notification's command was killed after {COMMAND_TIME:?}"));
    }
}
