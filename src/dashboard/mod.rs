//! `cotter` alone: every session, live, and keys to act on them.
//!
//! [`board`] is what is shown, [`keys`] changes that and asks for deeds, [`draw`] paints it, and
//! this loop does the waiting. It wakes only for a key, for news, and for the clock once a minute.

mod board;
mod deeds;
mod draw;
mod keys;
mod preview;

use std::io;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use board::Board;
use cotter_api::{Client, Inbox};
use cotter_session::{Home, programs};
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, Event,
};
use crossterm::execute;
use deeds::{Deed, Outcome};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ratatui::DefaultTerminal;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const CLOCK: Duration = Duration::from_secs(60);

/// Gives the terminal back however it is left.
struct Screen(DefaultTerminal);

impl Screen {
    fn open() -> io::Result<Self> {
        let screen = Self(ratatui::try_init()?);
        execute!(io::stdout(), EnableMouseCapture, EnableBracketedPaste)?;
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), DisableMouseCapture, DisableBracketedPaste);
        let _ = ratatui::try_restore();
    }
}

/// It reads one event for each that is asked for, so that it takes no key from an attached session.
fn read_keys() -> (mpsc::Sender<()>, UnboundedReceiver<Event>) {
    let ((ask, asked), (heard, events)) = (mpsc::channel(), unbounded_channel());
    std::thread::spawn(move || {
        while asked.recv().is_ok()
            && crossterm::event::read().is_ok_and(|event| heard.send(event).is_ok())
        {}
    });
    (ask, events)
}

/// Hands the terminal to another of cotter's commands. Returns its complaint, if it has one.
async fn hand_over(arguments: &[String]) -> Result<String> {
    let mut command = Command::new(programs::own_path()?);
    command.args(arguments).stderr(Stdio::piped());
    let output = tokio::process::Command::from(command).spawn()?.wait_with_output().await?;
    let said = String::from_utf8_lossy(&output.stderr);
    Ok(said.lines().filter_map(|line| line.strip_prefix("cotter: ")).collect::<Vec<_>>().join("; "))
}

pub async fn run(home: &Home, daemon: &Client) -> Result<()> {
    let (told, mut news) = unbounded_channel::<(Inbox, bool)>();
    let mut following =
        std::pin::pin!(daemon.follow_inbox(|inbox, is_whole| _ = told.send((inbox, is_whole))));
    let mut board = Board::default();
    tokio::select! {
        Some((inbox, _)) = news.recv() => board.update(inbox, true),
        error = &mut following => return Err(error.into()),
    }
    let (mut screen, (ask, mut keys)) = (Screen::open()?, read_keys());
    let (shown, mut previews) = unbounded_channel();
    let (mut watched, mut deeds) = (None, FuturesUnordered::new());
    let mut watching = Box::pin(preview::follow(home, daemon, None, shown.clone()));
    let mut ending = std::pin::pin!(crate::commands::ending()?);
    ask.send(())?;
    loop {
        if board.previewed() != watched {
            (watched, board.preview) = (board.previewed(), String::new());
            while previews.try_recv().is_ok() {}
            watching.set(preview::follow(home, daemon, watched.clone(), shown.clone()));
        }
        screen.0.draw(|frame| draw::draw(frame, &mut board))?;
        tokio::select! {
            event = keys.recv() => {
                match event.map_or(Some(Deed::Quit), |event| board.handle(event)) {
                    None => {}
                    Some(Deed::Quit) => return Ok(()),
                    Some(Deed::HandOver(arguments)) => {
                        drop(screen);
                        board.message = hand_over(&arguments).await?;
                        screen = Screen::open()?;
                    }
                    Some(Deed::Request(request)) => deeds.push(deeds::make(home, daemon, request)),
                }
                ask.send(())?;
            }
            Some((inbox, is_whole)) = news.recv() => board.update(inbox, is_whole),
            Some(text) = previews.recv() => board.preview = text,
            Some(outcome) = deeds.next() => match outcome {
                Ok(Outcome::Said(message)) => board.message = message,
                Ok(Outcome::Past(conversations)) => board.show_past(conversations),
                Err(error) => board.message = format!("{error:#}"),
            },
            never = &mut watching => match never {},
            error = &mut following => return Err(error.into()),
            () = tokio::time::sleep(CLOCK) => {}
            () = &mut ending => return Ok(()),
        }
    }
}
