//! What the dashboard shows. No I/O.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Instant;

use cotter_api::{Card, Inbox, Summary};
use cotter_conversation::status::Activity;
use cotter_session::SessionId;
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Matcher, Utf32Str};
use ratatui::layout::Rect;
use tui_input::Input;

use super::preview::{Side, Subject};

#[derive(Clone, PartialEq)]
pub enum Purpose {
    Filter,
    Prompt(SessionId),
    /// With the request's id.
    Answer(SessionId, String),
    /// In this folder, on that host.
    Start(String, Option<String>),
}

#[derive(Default)]
pub enum Mode {
    #[default]
    Browsing,
    Typing(Purpose, Input),
    ConfirmingKill(SessionId),
    Help,
}

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Session(&'a Card),
    Past(&'a Summary),
}

impl<'a> Item<'a> {
    fn id(self) -> &'a str {
        match self {
            Self::Session(card) => card.session.id.as_str(),
            Self::Past(summary) => &summary.id,
        }
    }

    fn words(self) -> String {
        let words = match self {
            Self::Session(Card { session, topic, .. }) => [
                Some(session.name.as_str()),
                session.host.as_deref(),
                session.agent.as_deref(),
                topic.as_deref(),
                session.cwd.rsplit('/').next(),
                Some(session.status.activity.into()),
            ],
            Self::Past(past) => [
                past.name.as_deref(),
                past.host.as_deref(),
                Some(&past.agent),
                past.title.as_deref(),
                past.cwd.as_ref().and_then(|cwd| cwd.rsplit('/').next()),
                past.branch.as_deref(),
            ],
        };
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

#[derive(Default)]
pub struct Board {
    pub cards: HashMap<SessionId, Card>,
    /// While these are there, they are listed in place of the sessions.
    pub past: Option<Vec<Summary>>,
    pub filter: String,
    pub mode: Mode,
    pub shows_ended: bool,
    pub prefers_screen: bool,
    /// It has just started a session, which is chosen once it is listed.
    pub expects_newcomer: bool,
    /// With colours.
    pub preview: String,
    pub message: String,
    /// The request that is on the screen, and since when.
    pub shown_request: Option<(String, Instant)>,
    /// Where the rows were drawn, and which was the first.
    pub rows: (Rect, usize),
    /// By its id, so that it stays the same one as the order changes.
    chosen: Option<String>,
}

/// Those that need a person first, the longest waiting at the top. The others keep their places as they work.
fn rank(card: &Card) -> impl Ord + '_ {
    let group = match card.session.status.activity {
        _ if card.session.status.question().is_some() => 0,
        Activity::Failed | Activity::Stalled | Activity::Unreachable => 1,
        Activity::Starting | Activity::Working | Activity::Ready | Activity::Blocked => 2,
        Activity::Asleep => 3,
        Activity::Exited => 4,
    };
    (
        group,
        Some(card.since).filter(|_| group == 0),
        Reverse(card.session.created_at),
        &card.session.id,
    )
}

impl Board {
    pub fn update(&mut self, Inbox { cards, gone }: Inbox, is_whole: bool) {
        if let Some(new) = cards
            .iter()
            .rfind(|card| self.expects_newcomer && !self.cards.contains_key(&card.session.id))
        {
            (self.chosen, self.expects_newcomer) = (Some(new.session.id.to_string()), false);
        }
        self.cards.retain(|id, _| !is_whole && !gone.contains(id));
        self.cards.extend(cards.into_iter().map(|card| (card.session.id.clone(), card)));
        self.step(0);
    }

    pub fn show_past(&mut self, conversations: Vec<Summary>) {
        (self.past, self.filter, self.message) =
            (Some(conversations), String::new(), String::new());
        self.choose(0);
    }

    pub fn items(&self) -> Vec<Item<'_>> {
        let mut cards: Vec<_> = self
            .cards
            .values()
            .filter(|card| self.shows_ended || card.session.status.activity != Activity::Exited)
            .collect();
        cards.sort_by_key(|card| rank(card));
        let all: Vec<_> = match &self.past {
            Some(past) => past.iter().map(Item::Past).collect(),
            None => cards.into_iter().map(Item::Session).collect(),
        };
        if self.filter.is_empty() {
            return all;
        }
        let (pattern, mut matcher, mut buffer) = (
            Pattern::parse(&self.filter, CaseMatching::Ignore, Normalization::Smart),
            Matcher::default(),
            Vec::new(),
        );
        let mut scored: Vec<_> = all
            .into_iter()
            .filter_map(|item| {
                Some((
                    pattern.score(Utf32Str::new(&item.words(), &mut buffer), &mut matcher)?,
                    item,
                ))
            })
            .collect();
        scored.sort_by_key(|&(score, _)| Reverse(score));
        scored.into_iter().map(|(_, item)| item).collect()
    }

    pub fn place_in(&self, items: &[Item<'_>]) -> Option<usize> {
        items.iter().position(|item| Some(item.id()) == self.chosen.as_deref())
    }

    pub fn chosen(&self) -> Option<Item<'_>> {
        let items = self.items();
        items.get(self.place_in(&items)?).copied()
    }

    pub fn chosen_card(&self) -> Option<&Card> {
        self.chosen()
            .and_then(|item| if let Item::Session(card) = item { Some(card) } else { None })
    }

    pub fn choose(&mut self, place: usize) {
        let items = self.items();
        self.chosen = items.get(place).or(items.last()).map(|item| item.id().to_owned());
    }

    pub fn step(&mut self, by: isize) {
        self.choose(
            self.place_in(&self.items()).map_or(0, |place| place.saturating_add_signed(by)),
        );
    }

    /// Whether there is one.
    pub fn choose_next_waiting(&mut self) -> bool {
        let items = self.items();
        let start = self.place_in(&items).map_or(0, |place| place + 1);
        let waits = |&place: &usize| matches!(items[place], Item::Session(card) if card.session.status.question().is_some());
        (start..items.len()).chain(0..start).find(waits).map(|place| self.choose(place)).is_some()
    }

    pub fn previewed(&self) -> Option<Subject> {
        Some(match self.chosen()? {
            Item::Past(summary) => {
                Subject { id: summary.id.clone(), side: Side::Past, is_awake: false }
            }
            Item::Session(Card { session, .. }) => Subject {
                id: session.address(),
                side: if self.prefers_screen || session.conversation.is_none() {
                    Side::Screen
                } else {
                    Side::Conversation
                },
                is_awake: session.status.activity.is_awake()
                    && session.status.activity != Activity::Unreachable,
            },
        })
    }
}
