//! What each key and click does.

use std::time::Duration;

use cotter_api::{Answer, Choice};
use cotter_conversation::status::AttentionKind;
use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use tui_input::{Input, InputRequest};

use super::board::{Board, Item, Mode, Purpose};
use super::deeds::{Deed, Request};

/// A key that comes sooner after a request was drawn was meant for what was there before.
const GUARD: Duration = Duration::from_millis(300);
const PAGE: isize = 10;

pub const HELP: [(&str, &str); 15] = [
    ("↑ ↓ j k", "move; so do the wheel, PgUp, PgDn, g and G"),
    ("Enter", "attach, or resume; so does a second click"),
    ("Tab", "the next that needs you"),
    ("y  d", "approve; deny"),
    ("1 to 9", "choose that option of a request"),
    ("p", "prompt, or answer a question in words"),
    ("i", "interrupt"),
    ("n", "start a session in that one's folder"),
    ("s  w", "sleep; wake"),
    ("x", "kill"),
    ("h", "past conversations"),
    ("/", "filter; Esc clears it"),
    ("v", "preview the screen or the conversation"),
    ("e", "show ended sessions too"),
    ("q", "quit; sessions go on"),
];

fn edit(KeyEvent { code, modifiers, .. }: KeyEvent) -> Option<InputRequest> {
    Some(match (code, modifiers.contains(KeyModifiers::CONTROL)) {
        (KeyCode::Char('u'), true) => InputRequest::DeleteLine,
        (KeyCode::Char('w'), true) => InputRequest::DeletePrevWord,
        (KeyCode::Char('a'), true) | (KeyCode::Home, _) => InputRequest::GoToStart,
        (KeyCode::Char('e'), true) | (KeyCode::End, _) => InputRequest::GoToEnd,
        (KeyCode::Char(letter), false) => InputRequest::InsertChar(letter),
        (KeyCode::Backspace, _) => InputRequest::DeletePrevChar,
        (KeyCode::Delete, _) => InputRequest::DeleteNextChar,
        (KeyCode::Left, _) => InputRequest::GoToPrevChar,
        (KeyCode::Right, _) => InputRequest::GoToNextChar,
        _ => return None,
    })
}

impl Board {
    pub fn handle(&mut self, event: Event) -> Option<Deed> {
        let key = match (event, &mut self.mode) {
            (Event::Key(key), _) => key,
            (Event::Mouse(mouse), Mode::Browsing) => return self.click(mouse),
            (Event::Paste(text), Mode::Typing(_, input)) => {
                let (before, after) = input.value().split_at(
                    input
                        .value()
                        .char_indices()
                        .nth(input.cursor())
                        .map_or(input.value().len(), |(at, _)| at),
                );
                let start = format!("{before}{}", text.replace("\r\n", "\n").replace('\r', "\n"));
                *input = Input::new(format!("{start}{after}")).with_cursor(start.chars().count());
                return self.follow_filter();
            }
            _ => return None,
        };
        self.message.clear();
        self.expects_newcomer = false;
        let is_control_c = key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL;
        match std::mem::take(&mut self.mode) {
            Mode::Browsing if is_control_c => Some(Deed::Quit),
            Mode::Browsing
                if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) =>
            {
                None
            }
            Mode::Browsing => self.press(key.code),
            Mode::Help => None,
            Mode::ConfirmingKill(id) => {
                (key.code == KeyCode::Char('y')).then_some(Request::Kill(id).into())
            }
            Mode::Typing(purpose, _) if key.code == KeyCode::Esc || is_control_c => {
                self.filter.retain(|_| purpose != Purpose::Filter);
                None
            }
            Mode::Typing(purpose, input) if key.code == KeyCode::Enter => {
                self.submit(purpose, input.value().trim())
            }
            Mode::Typing(purpose, mut input) => {
                let has_changed = edit(key)
                    .and_then(|request| input.handle(request))
                    .is_some_and(|changed| changed.value);
                if purpose == Purpose::Filter {
                    self.step(
                        isize::from(key.code == KeyCode::Down)
                            - isize::from(key.code == KeyCode::Up),
                    );
                }
                self.mode = Mode::Typing(purpose, input);
                has_changed.then(|| self.follow_filter())?
            }
        }
    }

    fn follow_filter(&mut self) -> Option<Deed> {
        if let Mode::Typing(Purpose::Filter, input) = &self.mode {
            self.filter = input.value().to_owned();
            self.choose(0);
        }
        None
    }

    fn submit(&mut self, purpose: Purpose, text: &str) -> Option<Deed> {
        Some(match purpose {
            Purpose::Filter => return None,
            Purpose::Start(cwd, host) => {
                self.expects_newcomer = true;
                let Some(words) = shlex::split(text) else {
                    return self.say("a quote is not closed");
                };
                let lacks = |option| !words.iter().any(|word: &String| word.starts_with(option));
                let in_folder = (lacks("--cwd") && lacks("--host")).then(|| format!("--cwd={cwd}"));
                let on_host = host.filter(|_| lacks("--host")).map(|host| format!("--host={host}"));
                Deed::HandOver(
                    ["new".to_owned()]
                        .into_iter()
                        .chain(on_host)
                        .chain(in_folder)
                        .chain(words)
                        .collect(),
                )
            }
            _ if text.is_empty() => return None,
            Purpose::Prompt(id) => Request::Prompt(id, text.to_owned()).into(),
            Purpose::Answer(id, request_id) => Request::Answer(
                id,
                Answer { request_id, choice: Choice::Text { text: text.to_owned() } },
            )
            .into(),
        })
    }

    fn say(&mut self, message: &str) -> Option<Deed> {
        message.clone_into(&mut self.message);
        None
    }

    fn click(&mut self, MouseEvent { kind, column, row, .. }: MouseEvent) -> Option<Deed> {
        let (area, first) = self.rows;
        match kind {
            MouseEventKind::ScrollDown => self.step(1),
            MouseEventKind::ScrollUp => self.step(-1),
            MouseEventKind::Down(MouseButton::Left) if area.contains((column, row).into()) => {
                let place = first + usize::from(row - area.y);
                if self.place_in(&self.items()) == Some(place) {
                    return self.press(KeyCode::Enter);
                }
                self.choose(place);
            }
            _ => {}
        }
        None
    }

    fn press(&mut self, key: KeyCode) -> Option<Deed> {
        match key {
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::PageDown => self.step(PAGE),
            KeyCode::PageUp => self.step(-PAGE),
            KeyCode::Home | KeyCode::Char('g') => self.choose(0),
            KeyCode::End | KeyCode::Char('G') => self.choose(usize::MAX),
            KeyCode::Tab if !self.choose_next_waiting() => return self.say("nobody needs you"),
            KeyCode::Tab => {}
            KeyCode::Char('/') => {
                self.mode = Mode::Typing(Purpose::Filter, self.filter.clone().into())
            }
            KeyCode::Char('?') => self.mode = Mode::Help,
            KeyCode::Char('v') => self.prefers_screen ^= true,
            KeyCode::Char('e') => self.shows_ended ^= true,
            KeyCode::Esc if !self.filter.is_empty() => self.filter.clear(),
            KeyCode::Esc | KeyCode::Char('h' | 'q') if self.past.is_some() => {
                (self.past, self.filter) = Default::default()
            }
            KeyCode::Char('q') => return Some(Deed::Quit),
            KeyCode::Char('h') => {
                return self.say("reading the history…").or(Some(Request::Past.into()));
            }
            KeyCode::Char('n') => {
                let like = self.chosen_card().map(|card| &card.session);
                let command = like.and_then(|session| session.agent.as_deref()).map(|name| {
                    cotter_agents::named(name)
                        .map_or(name.to_owned(), |agent| agent.usual_command().join(" "))
                });
                self.mode = Mode::Typing(
                    Purpose::Start(
                        like.map_or(".".to_owned(), |session| session.cwd.clone()),
                        like.and_then(|session| session.host.clone()),
                    ),
                    command.unwrap_or_default().into(),
                );
            }
            KeyCode::Enter => {
                let words = match self.chosen()? {
                    Item::Session(card) => ["attach", &card.session.address()].map(String::from),
                    Item::Past(summary) => ["resume", &summary.id].map(String::from),
                };
                self.expects_newcomer = self.past.is_some();
                (self.past, self.filter) = Default::default();
                return Some(Deed::HandOver(words.into()));
            }
            KeyCode::Char(letter) => return self.act(letter),
            _ => {}
        }
        self.step(0);
        None
    }

    /// On the chosen session.
    fn act(&mut self, letter: char) -> Option<Deed> {
        let session = &self.chosen_card()?.session;
        let (id, request) = (session.id.clone(), session.status.question().cloned());
        let choice = match (letter, &request) {
            ('s', _) => return Some(Request::Sleep(id).into()),
            ('w', _) => return Some(Request::Wake(id).into()),
            ('i', _) => return Some(Request::Interrupt(id).into()),
            ('x' | 'p', _) => {
                let question = request.filter(|request| request.kind == AttentionKind::Input);
                let purpose = question.map_or(Purpose::Prompt(id.clone()), |question| {
                    Purpose::Answer(id.clone(), question.request_id)
                });
                self.mode = if letter == 'x' {
                    Mode::ConfirmingKill(id)
                } else {
                    Mode::Typing(purpose, Input::default())
                };
                return None;
            }
            ('y' | 'd' | '1'..='9', None) => return self.say("it asks nothing"),
            ('y', _) => Choice::Approve,
            ('d', _) => Choice::Deny { reason: None },
            ('1'..='9', Some(request)) if request.options.is_empty() => {
                Choice::Text { text: letter.to_string() }
            }
            ('1'..='9', _) => Choice::Options { numbers: vec![letter.to_digit(10)? as usize] },
            _ => return None,
        };
        match self.shown_request.clone().filter(|(_, since)| since.elapsed() > GUARD) {
            Some((request_id, _)) => {
                Some(Request::Answer(id, Answer { request_id, choice }).into())
            }
            None if self.shown_request.is_none() => {
                self.say("there is no room to show that request; Enter attaches")
            }
            None => self.say("that request has only just appeared; read it, and press again"),
        }
    }
}
