use cotter_conversation::status::{Activity, Status};
use cotter_conversation::{Cursor, Event, Kinds, Selection, Usage};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventsQuery {
    /// The cursor of a page or an event. Without one, reading starts at the beginning.
    #[param(value_type = Option<String>)]
    pub after: Option<Cursor>,
    /// The cursor of the last event to read. `recent` then counts back from there, and nothing is held.
    #[param(value_type = Option<String>)]
    pub upto: Option<Cursor>,
    #[serde(default)]
    #[param(inline)]
    pub wait: Wait,
    /// Read the subagent that this tool call started.
    pub worker: Option<String>,
    /// The types of event to include, with commas between; all by default.
    #[serde(default)]
    #[param(value_type = Option<String>)]
    pub types: Kinds,
    /// Start no earlier than this many prompts, answers and calls from the end.
    pub recent: Option<usize>,
    /// Cut each text to this many code points.
    pub limit: Option<usize>,
}

impl EventsQuery {
    pub fn selection(&self) -> Selection {
        Selection {
            kinds: self.types,
            recent: self.recent,
            limit: self.limit,
            upto: self.upto.map(|upto| upto.place),
        }
    }

    /// Moves on to what follows a page.
    pub fn advance(&mut self, page: &Page) {
        self.after = Some(page.cursor);
        // Until there is a conversation, there is no end to count back from.
        self.recent = self.recent.filter(|_| page.conversation.is_none());
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// If nothing is new, answer when something is, or after 20 seconds.
    #[default]
    Hold,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Page {
    pub events: Vec<Event>,
    #[schema(value_type = String)]
    pub cursor: Cursor,
    /// Nothing is new, and more may come.
    pub holds: bool,
    /// The page was full: read on from its cursor at once.
    pub more: bool,
    pub status: Status,
    pub title: Option<String>,
    pub usage: Usage,
    /// Null until the agent has named its conversation, or the subagent is recorded.
    pub conversation: Option<Conversation>,
    /// How many records were broken or of an unknown kind.
    pub unread: u64,
}

impl Page {
    /// Its session has ended, and all has been read.
    pub fn is_last(&self) -> bool {
        self.status.activity == Activity::Exited && !self.more
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Conversation {
    pub id: String,
    pub agent: String,
    /// The transcript, which does not exist before the first prompt. Null if it is in a database.
    pub path: Option<String>,
}
