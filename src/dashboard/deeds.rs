//! What a key can ask for.

use anyhow::Result;
use cotter_api::{Answer, Client, Filter, HistoryQuery, Kill, NewPrompt, Summary};
use cotter_session::{Home, SessionId};

use crate::commands::wake_request;

const MOST_PAST: usize = 5000;

pub enum Deed {
    Quit,
    /// The arguments of a command that takes the terminal.
    HandOver(Vec<String>),
    Request(Request),
}

pub enum Request {
    Answer(SessionId, Answer),
    Prompt(SessionId, String),
    Interrupt(SessionId),
    Sleep(SessionId),
    Wake(SessionId),
    Kill(SessionId),
    Past,
}

pub enum Outcome {
    Said(String),
    Past(Vec<Summary>),
}

impl From<Request> for Deed {
    fn from(request: Request) -> Self {
        Self::Request(request)
    }
}

pub async fn make(home: &Home, daemon: &Client, request: Request) -> Result<Outcome> {
    let wake = async |id: &SessionId| {
        // No variable of this machine's goes to another.
        let request = if home.folder(id.clone()).exists() {
            wake_request(false)?
        } else {
            Default::default()
        };
        anyhow::Ok(daemon.wake(id.as_str(), &request).await?)
    };
    let (done, session) = match request {
        Request::Answer(id, answer) => ("answered", daemon.answer(id.as_str(), &answer).await?),
        Request::Interrupt(id) => ("interrupted", daemon.interrupt(id.as_str()).await?),
        Request::Sleep(id) => ("put to sleep", daemon.sleep(id.as_str()).await?),
        Request::Wake(id) => ("woke", wake(&id).await?),
        Request::Kill(id) => ("killed", daemon.kill(id.as_str(), &Kill::default()).await?),
        Request::Prompt(id, text) => {
            // With this terminal's variables, which the daemon would not have.
            if home.folder(id.clone()).is_asleep() {
                wake(&id).await?;
            }
            daemon
                .send(
                    id.as_str(),
                    &NewPrompt { text, queue: true, ..NewPrompt::default() },
                    &uuid::Uuid::new_v4().to_string(),
                )
                .await?;
            ("queued a prompt for", daemon.session(id.as_str()).await?)
        }
        Request::Past => {
            return Ok(Outcome::Past(
                daemon
                    .history(
                        &Filter::default(),
                        &Default::default(),
                        &HistoryQuery { limit: Some(MOST_PAST) },
                    )
                    .await?
                    .found,
            ));
        }
    };
    Ok(Outcome::Said(format!("{done} {}", session.label())))
}
