//! What a screen that stays open needs of sessions.

use cotter_conversation::Cursor;
use cotter_session::{Occasion, SessionId};
use cotter_wire::OsText;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::Session;

/// A session, with what tells it from the others at a glance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Card {
    #[serde(flatten)]
    pub session: Session,
    /// The main folder of its repository, or else its own.
    pub project: String,
    /// Its conversation's title, or else the first prompt.
    pub topic: Option<String>,
    /// The start of the latest prompt, answer or call.
    pub last_line: Option<String>,
    /// When it began what it is doing.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// The last thing that was worth telling a person.
    pub notice: Option<Notice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Notice {
    #[schema(value_type = String)]
    pub occasion: Occasion,
    /// Tells it from the others.
    pub key: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct ScreenQuery {
    /// Its scrollback first.
    pub history: bool,
    /// With colours and links.
    pub ansi: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ScreenText {
    #[schema(value_type = String)]
    pub id: SessionId,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Typing {
    #[schema(value_type = Option<String>)]
    pub text: Option<OsText>,
    /// Nothing in the text acts as a key.
    pub paste: bool,
    /// Such as `Enter` or `C-c`, after the text.
    pub keys: Vec<String>,
}

/// First all sessions, and then what has changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Inbox {
    pub cards: Vec<Card>,
    #[schema(value_type = Vec<String>)]
    pub gone: Vec<SessionId>,
}

/// The reply that is being written, which the transcript does not have yet.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Reply {
    pub text: String,
    /// It goes on from the last message's text, and does not replace that.
    pub continues: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Changes {
    pub is_repository: bool,
    pub branch: Option<String>,
    /// As `git diff` has it, with files that git does not know yet.
    pub patch: String,
    /// The patch was cut.
    pub truncated: bool,
}

#[derive(Clone, Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UploadQuery {
    /// Of the file.
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Upload {
    /// For a prompt to name. It has no sign that needs quoting, unless the state folder has.
    pub path: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Startable {
    pub name: String,
    pub command: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ImagesQuery {
    /// The cursor of the event that has the images.
    #[param(value_type = String)]
    pub upto: Cursor,
    /// That of the event before it, since some agents record an image apart.
    #[param(value_type = Option<String>)]
    pub after: Option<Cursor>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct ExportQuery {
    /// `markdown`, `html` or `json`.
    pub format: Option<String>,
    pub keep_secrets: bool,
    pub no_tools: bool,
}

#[derive(Clone, Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TerminalQuery {
    /// The position to go on from. Without it, the stream opens with history and screen.
    pub from: Option<u64>,
}

/// A text message from a terminal's socket. Binary ones are output.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TerminalNews {
    /// Unless it `resumes`, clear the terminal.
    Attached {
        cols: u16,
        rows: u16,
        resumes: bool,
    },
    /// The output up to the next position is a picture, which does not count.
    Repaint,
    /// Each byte of output from here on adds one.
    Position {
        position: u64,
    },
    Ended,
}

/// A text message to a terminal's socket. Binary ones are input.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TerminalOrder {
    /// This many more bytes have been drawn. Output pauses while 256 KiB have not.
    Drawn { bytes: usize },
    /// Gives the session this size, until another terminal types or this one leaves.
    Fit { cols: u16, rows: u16 },
}
