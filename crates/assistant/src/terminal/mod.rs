//! The agent in a terminal. It draws inline, so the terminal's own scrollback and selection work.

mod canvas;
mod commands;
mod dialog;
mod editor;
mod face;
mod host;
mod markdown;
mod story;
mod styles;

use std::pin::{Pin, pin};

use commands::{Entry, HELP};
use cotter_agents::Setting;
use cotter_agents::builtin::records::Record;
use cotter_session::Config;
use crossterm::event::Event;
use editor::Editor;
use face::{Face, TICK};
use host::{Host, State};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::link::{Link, Update};
use crate::turn::Stop;
use crate::{Assistant, Error, Options, Result, saved};

/// How many records of a resumed conversation are shown again.
const REPLAYED: usize = 200;

struct Session<'a> {
    face: Face,
    keys: UnboundedReceiver<Event>,
    stop: Pin<&'a mut dyn Future<Output = ()>>,
}

fn read_keys() -> UnboundedReceiver<Event> {
    let (sender, keys) = unbounded_channel();
    std::thread::spawn(move || {
        while crossterm::event::read().is_ok_and(|event| sender.send(event).is_ok()) {}
    });
    keys
}

fn greeting(assistant: &Assistant) -> String {
    let (files, host) = (
        &assistant.instructions.files,
        assistant.workplace.as_ref().map(|place| format!("{}:", place.host)).unwrap_or_default(),
    );
    let read: String =
        files.iter().map(|file| format!("\nIt follows {}", file.display())).collect();
    format!("cotter agent, in {host}{}; /help lists its commands{read}", assistant.cwd().display())
}

/// It ends when the user leaves, or once `stop` is ready.
pub async fn run(
    options: Options,
    config: Config,
    prompt: Option<String>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (mut assistant, past) = Assistant::open(options, config, Setting::own())?;
    let cwd = assistant.folder.clone();
    let mut face = Face::open(
        Host::around(&assistant.setting),
        Editor::new(move || saved::prompts(&Setting::own(), &cwd)),
    )?;
    face.story.remark(&greeting(&assistant));
    let earliest = past.len().saturating_sub(REPLAYED);
    let shown = past[earliest..].iter().skip_while(|record| {
        earliest > 0 && matches!(record, Record::Result(_) | Record::Todos { .. })
    });
    shown.for_each(|record| face.story.record(record));
    drop(past);
    face.entries.extend(prompt.map(Entry::Prompt));
    face.host.bind(&assistant.journal.binding).await;

    let mut session = Session { face, keys: read_keys(), stop: pin!(stop) };
    let ended = session.converse(&mut assistant).await;
    if assistant.journal.binding.path.exists() {
        session
            .face
            .story
            .remark(&format!("To go on: cotter agent --resume {}", assistant.journal.binding.id));
    }
    session.face.close();
    ended
}

impl Session<'_> {
    async fn converse(&mut self, assistant: &mut Assistant) -> Result<()> {
        while !self.face.is_leaving {
            self.face.standing = assistant.standing();
            let done = match self.face.entries.pop_front() {
                Some(Entry::Prompt(text)) => {
                    self.work(async |link| assistant.turn(text, link).await).await
                }
                Some(Entry::Command(line)) => self.obey(assistant, &line).await,
                None => {
                    self.face.paint(None)?;
                    tokio::select! {
                        key = self.keys.recv() => self.take_keys(key, None)?,
                        () = &mut self.stop => break,
                    }
                    Ok(())
                }
            };
            if let Err(error) = done {
                self.face.story.trouble(&error.to_string());
                self.face.resting =
                    if matches!(error, Error::Setup(_)) { State::Idle } else { State::Error };
            }
        }
        Ok(())
    }

    /// This one and all that wait behind it, so that a burst is painted once.
    fn take_keys(&mut self, first: Option<Event>, link: Option<&Link>) -> Result<()> {
        self.face.is_leaving |= first.is_none();
        let mut waiting = first.into_iter().chain(std::iter::from_fn(|| self.keys.try_recv().ok()));
        Ok(waiting.try_for_each(|event| self.face.handle(event, link))?)
    }

    async fn take_updates(
        &mut self,
        first: Option<Update>,
        updates: &mut UnboundedReceiver<Update>,
        link: &Link,
    ) -> Result<()> {
        for update in first.into_iter().chain(std::iter::from_fn(|| updates.try_recv().ok())) {
            if matches!(update, Update::Ask(..)) {
                self.before_asking(link).await?;
            }
            self.face.update(update);
        }
        Ok(())
    }

    /// Cotter may be typing a prompt, and lets the dialog open once it has seen that taken.
    async fn before_asking(&mut self, link: &Link) -> Result<()> {
        let mut cleared = pin!(self.face.host.before_asking());
        loop {
            self.face.paint(Some(link))?;
            tokio::select! {
                _ = &mut cleared => return Ok(()),
                Some(key) = self.keys.recv() => self.take_keys(Some(key), Some(link))?,
            }
        }
    }

    /// Keeps the screen and the keys alive while a turn, or the like, runs.
    async fn work(&mut self, job: impl AsyncFnOnce(&Link) -> Result<()>) -> Result<()> {
        let (link, mut updates) = Link::new();
        let mut running = pin!(job(&link));
        self.face.begin_work();
        let done = loop {
            // With no terminal left, the turn is still ended in good order.
            self.face.is_leaving |= self.face.paint(Some(&link)).is_err();
            if self.face.is_leaving {
                link.stop.cancel();
                break running.await;
            }
            let shown = tokio::select! {
                done = &mut running => break done,
                update = updates.recv() => self.take_updates(update, &mut updates, &link).await,
                key = self.keys.recv() => self.take_keys(key, Some(&link)),
                () = tokio::time::sleep(TICK), if self.face.is_spinning() => Ok(()),
                () = &mut self.stop => Err(Error::Io(std::io::ErrorKind::Interrupted.into())),
            };
            self.face.is_leaving |= shown.is_err();
        };
        std::iter::from_fn(|| updates.try_recv().ok()).for_each(|update| self.face.update(update));
        self.face.end_work();
        link.steering
            .take()
            .into_iter()
            .rev()
            .for_each(|text| self.face.entries.push_front(Entry::Prompt(text)));
        done
    }

    async fn obey(&mut self, assistant: &mut Assistant, line: &str) -> Result<()> {
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        self.face.resting = State::Idle;
        self.face.story.prompt(line);
        let remark = match (name.to_ascii_lowercase().as_str(), argument.trim()) {
            ("/help" | "/", _) => HELP.to_owned(),
            ("/usage" | "/cost", _) => commands::usage(assistant),
            ("/model", "") => {
                format!("The model is {}; /model NAME changes it.", assistant.model.choice().model)
            }
            ("/model", model) => assistant
                .change_model(model)
                .map(|()| format!("The model is now {}.", assistant.model.choice().model))?,
            ("/name", "") => "Give a name after /name.".to_owned(),
            ("/name", name) => {
                assistant
                    .save(Record::Name { name: name.to_owned() })?
                    .iter()
                    .for_each(|record| self.face.story.record(record));
                return Ok(());
            }
            ("/compact", _) if assistant.conversation.messages.len() < 2 => {
                "There is nothing to compact.".to_owned()
            }
            ("/compact", _) => return self.work(async |link| compact(assistant, link).await).await,
            ("/clear" | "/new", _) => {
                assistant.start_afresh()?;
                self.face.host.bind(&assistant.journal.binding).await;
                "This is a new conversation.".to_owned()
            }
            ("/quit" | "/exit", _) => {
                self.face.is_leaving = true;
                return Ok(());
            }
            _ => format!(
                "There is no command {name}; /help lists them. A space before it sends it as a prompt."
            ),
        };
        self.face.story.remark(&remark);
        Ok(())
    }
}

async fn compact(assistant: &mut Assistant, link: &Link) -> Result<()> {
    let _floor = assistant.await_floor(link).await?;
    match assistant.compact(link).await {
        Ok(_) | Err(Stop::Interrupted) => Ok(()),
        Err(Stop::Model(failure)) => Err(Error::Setup(failure.to_string())),
        Err(Stop::Own(error)) => Err(error),
    }
}
