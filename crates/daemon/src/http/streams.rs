//! A stream of JSON messages, as server-sent events or over a WebSocket.
//!
//! A browser keeps only six plain connections to a site, which a few tabs would use up.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::extract::ws::{self, WebSocket, WebSocketUpgrade};
use axum::http::header::ACCEPT;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use cotter_api::{Code, Problem};
use futures_util::{Stream, StreamExt};

use super::{Caller, Refusal, Result};

/// Something is sent this often, so that both ends and any proxy know that the other is there.
pub const HEARTBEAT: Duration = Duration::from_secs(15);
/// Of those that fit in a closing frame.
const LONGEST_REASON: usize = 123;
const LARGEST_MESSAGE: usize = 1 << 20;

pub struct Message {
    json: String,
    id: Option<String>,
    is_error: bool,
}

impl Message {
    pub fn of(value: &impl serde::Serialize) -> Self {
        Self { json: serde_json::to_string(value).unwrap_or_default(), id: None, is_error: false }
    }

    pub fn error(problem: &Problem) -> Self {
        Self { is_error: true, ..Self::of(problem) }
    }

    pub fn with_id(self, id: impl ToString) -> Self {
        Self { id: Some(id.to_string()), ..self }
    }

    fn event(self) -> Result<Event, Infallible> {
        let event = Event::default().data(self.json);
        let event = self.id.into_iter().fold(event, Event::id);
        Ok(if self.is_error { event.event("error") } else { event })
    }
}

/// How a request wants its answer.
pub enum Manner {
    Once,
    Events,
    Socket(Box<Socket>),
}

pub struct Socket(WebSocketUpgrade, Caller);

impl<S: Send + Sync> FromRequestParts<S> for Manner {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let upgrade = WebSocketUpgrade::from_request_parts(parts, state).await.ok();
        let accepts = |types: &str| types.contains("text/event-stream");
        Ok(match upgrade.zip(parts.extensions.get().cloned()) {
            Some((upgrade, caller)) => Self::Socket(Socket(upgrade, caller).into()),
            None if parts
                .headers
                .get_all(ACCEPT)
                .iter()
                .any(|accept| accept.to_str().is_ok_and(accepts)) =>
            {
                Self::Events
            }
            None => Self::Once,
        })
    }
}

impl Socket {
    /// It is closed once the caller's access has ended.
    pub fn serve<F: Future<Output: Send> + Send>(
        self,
        talk: impl FnOnce(WebSocket) -> F + Send + 'static,
    ) -> Response {
        let Self(upgrade, caller) = self;
        let upgrade = upgrade
            .protocols(["cotter"])
            .max_message_size(LARGEST_MESSAGE)
            .read_buffer_size(4 << 10);
        upgrade.on_upgrade(async move |socket| {
            tokio::select! {
                biased;
                () = caller.dismissed() => {}
                _ = talk(socket) => {}
            }
        })
    }
}

impl Manner {
    pub fn is_once(&self) -> bool {
        matches!(self, Self::Once)
    }

    pub fn socket(self) -> Result<Socket, Problem> {
        match self {
            Self::Socket(socket) => Ok(*socket),
            _ => Err(Problem::new(
                Code::Invalid,
                "this route takes only a WebSocket; a proxy must pass on the headers Upgrade and Connection",
            )),
        }
    }

    /// A request that wants no stream gets the first message.
    pub async fn respond(self, messages: impl Stream<Item = Message> + Send + 'static) -> Response {
        match self {
            Self::Once => {
                let first = pin!(messages).next().await.map(|message| message.json);
                ([("content-type", "application/json")], first.unwrap_or_default()).into_response()
            }
            Self::Events => {
                let events = Sse::new(messages.map(Message::event))
                    .keep_alive(KeepAlive::new().interval(HEARTBEAT));
                // Or nginx would hold it back.
                ([("x-accel-buffering", "no")], events).into_response()
            }
            Self::Socket(socket) => socket.serve(|socket| pass_on(messages, socket)),
        }
    }
}

/// `None` once it has closed. A peer that sent what cannot be taken is told why.
pub async fn receive(socket: &mut WebSocket) -> Option<ws::Message> {
    let error = match socket.recv().await? {
        Ok(message) => return Some(message),
        Err(error) => error.to_string(),
    };
    let reason = error[..error.floor_char_boundary(LONGEST_REASON)].into();
    let _ = socket
        .send(ws::Message::Close(Some(ws::CloseFrame { code: ws::close_code::POLICY, reason })))
        .await;
    None
}

async fn pass_on(messages: impl Stream<Item = Message>, mut socket: WebSocket) -> Option<()> {
    let mut messages = pin!(messages);
    loop {
        let text = tokio::select! {
            message = messages.next() => message.map(|message| message.json),
            () = tokio::time::sleep(HEARTBEAT) => Some(String::new()),
            // A page cannot see pings, so any message of its own is answered with an empty one.
            heard = receive(&mut socket) => heard.map(|_| String::new()),
        };
        let Some(text) = text else { return socket.send(ws::Message::Close(None)).await.ok() };
        socket.send(text.into()).await.ok()?;
    }
}
