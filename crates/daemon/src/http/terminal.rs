//! A session's terminal over a WebSocket. To its holder, this is one more viewer.

use std::sync::Arc;

use axum::Json;
use axum::extract::ws::{Message, WebSocket};
use axum::response::Response;
use cotter_api::{
    Problem, ScreenQuery, ScreenText, TerminalNews, TerminalOrder, TerminalQuery, Typing,
};
use cotter_wire::{Answer, Attach, Event, Frame, Position, Reply, Role, Size, Verb};
use tokio::io::AsyncWriteExt;

use super::streams::{HEARTBEAT, Manner, receive};
use super::{Body, Named, Params, Result, Who};
use crate::session::Session;
use crate::{blocking, link};

/// Bytes that may be on their way to the screen. Past that, the holder treats it as any slow terminal.
const WINDOW: usize = 256 << 10;

/// The terminal, as a WebSocket. Binary messages are output and input; text is `TerminalNews` and `TerminalOrder`.
///
/// Looking never resizes it. When its size changes, the socket is closed: attach again, without `from`.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/terminal", params(("session" = String, Path), TerminalQuery),
    responses((status = 101, body = TerminalNews), (status = "4XX", body = Problem))
)]
pub async fn terminal(
    session: Named,
    caller: Who,
    manner: Manner,
    query: Params<TerminalQuery>,
) -> Result<Response> {
    let role = if caller.may_type() { Role::Onlooker } else { Role::ReadOnly };
    let attach = Attach { from: query?.from.map(Position), role, ..Attach::default() };
    Ok(manner.socket()?.serve(async move |socket| {
        let mut bridge = Bridge { socket, session: session.0, size: None, undrawn: 0 };
        if bridge.session.has_ended() {
            bridge.show_last_screen().await
        } else {
            bridge.run(attach).await
        }
    }))
}

/// The screen as lines of text, also of a session that sleeps or has ended.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/screen", params(("session" = String, Path), ScreenQuery),
    responses((status = 200, body = ScreenText), (status = "4XX", body = Problem))
)]
pub async fn screen(session: Named, query: Params<ScreenQuery>) -> Result<Json<ScreenText>> {
    let (folder, ScreenQuery { history, ansi }) = (session.folder.clone(), query?.0);
    let text = blocking(move || folder.screen(history, ansi)).await?.map_err(Problem::from)?;
    Ok(Json(ScreenText { id: session.folder.id.clone(), text }))
}

/// Types as a person would, whatever is on the screen.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/keys", params(("session" = String, Path)), request_body = Typing,
    responses((status = 200, body = cotter_api::Session), (status = "4XX", body = Problem))
)]
pub async fn keys(session: Named, typing: Body<Typing>) -> Result<Json<cotter_api::Session>> {
    let (folder, typing) = (session.folder.clone(), typing?.0);
    blocking(move || crate::type_into(&folder, typing)).await?.map_err(Problem::from)?;
    Ok(Json(session.view()))
}

struct Bridge {
    socket: WebSocket,
    session: Arc<Session>,
    /// That of the page's terminal.
    size: Option<Size>,
    undrawn: usize,
}

fn text(news: &TerminalNews) -> Message {
    serde_json::to_string(news).unwrap_or_default().into()
}

impl Bridge {
    fn session_size(&self) -> Option<Size> {
        self.session.state(|state| Some(state.info.as_ref()?.size))
    }

    async fn show_last_screen(&mut self) -> Option<()> {
        let (folder, Size { cols, rows, .. }) =
            (self.session.folder.clone(), self.session_size().unwrap_or(Size::new(80, 24)));
        let screen = blocking(move || folder.screen(true, true)).await.ok()?.unwrap_or_default();
        let screen = screen.trim_end().replace('\n', "\r\n").into_bytes();
        for message in [
            text(&TerminalNews::Attached { cols, rows, resumes: false }),
            screen.into(),
            text(&TerminalNews::Ended),
        ] {
            self.socket.send(message).await.ok()?;
        }
        Some(())
    }

    async fn run(&mut self, attach: Attach) -> Option<()> {
        let (mut reader, mut writer, _) =
            link::greet(link::connect(self.session.folder.clone()).await.ok()?).await.ok()?;
        let (from, mut frames, mut buffer) = (attach.from, Vec::new(), vec![0; 64 << 10]);
        link::frame(Verb::Attach(attach), &mut frames).ok()?;
        let (mut changes, mut known_size) = (self.session.changes(), self.session_size());
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        loop {
            tokio::select! {
                written = writer.write(&frames), if !frames.is_empty() => drop(frames.drain(..written.ok()?)),
                filled = reader.fill(&mut buffer), if self.undrawn < WINDOW => {
                    filled.ok()?;
                    for message in self.translate(&mut reader.decoder, from)? {
                        self.socket.send(message).await.ok()?;
                    }
                }
                message = receive(&mut self.socket), if frames.len() < WINDOW => self.obey(message?, &mut frames).await?,
                _ = heartbeat.tick() => self.socket.send("".into()).await.ok()?,
                _ = changes.changed() => {
                    let size = self.session_size()?;
                    // What the page holds was drawn for another size.
                    if known_size.replace(size) != Some(size) && self.size.is_some_and(|own| !own.has_cells_of(size)) {
                        return None;
                    }
                }
            }
        }
    }

    /// Chunks in a row become one message.
    fn translate(
        &mut self,
        decoder: &mut cotter_wire::Decoder,
        from: Option<Position>,
    ) -> Option<Vec<Message>> {
        use cotter_wire::Message::{Event as Unasked, Reply as Asked};
        let (mut messages, mut output) = (Vec::new(), Vec::new());
        while let Some(frame) = decoder.next_frame().ok()? {
            let news = match frame {
                Frame::Chunk(bytes) => {
                    self.undrawn += bytes.len();
                    output.extend_from_slice(bytes);
                    continue;
                }
                Frame::Json(json) => match serde_json::from_slice(json).ok()? {
                    Asked(Reply { answer: Answer::Attached(attached), .. }) => {
                        let Size { cols, rows, .. } = *self.size.insert(attached.size);
                        TerminalNews::Attached {
                            cols,
                            rows,
                            resumes: from.is_some() && !attached.truncated,
                        }
                    }
                    Unasked(Event::Repaint) => TerminalNews::Repaint,
                    Unasked(Event::Position { position }) => {
                        TerminalNews::Position { position: position.0 }
                    }
                    Unasked(Event::Detached(departure)) if departure.exit.is_some() => {
                        TerminalNews::Ended
                    }
                    _ => continue,
                },
            };
            messages.extend((!output.is_empty()).then(|| std::mem::take(&mut output).into()));
            messages.push(text(&news));
        }
        messages.extend((!output.is_empty()).then(|| output.into()));
        Some(messages)
    }

    async fn obey(&mut self, message: Message, frames: &mut Vec<u8>) -> Option<()> {
        match message {
            Message::Binary(input) => cotter_wire::put_chunks(frames, &input),
            Message::Text(probe) if probe.is_empty() => {
                self.socket.send(Message::Text(probe)).await.ok()?
            }
            Message::Text(order) => match serde_json::from_str(&order).ok()? {
                TerminalOrder::Drawn { bytes } => self.undrawn = self.undrawn.saturating_sub(bytes),
                TerminalOrder::Fit { cols, rows } => {
                    let size = *self.size.insert(Size::new(cols, rows).checked().ok()?);
                    link::frame(Verb::Claim { size }, frames).ok()?;
                }
            },
            Message::Ping(_) | Message::Pong(_) | Message::Close(_) => {}
        }
        Some(())
    }
}
