//! A saved conversation of the built-in agent: a file of these, one a line, that is only appended to.
//!
//! They are stored, so a change that an earlier cotter would misread needs a new [`VERSION`].

use std::collections::BTreeMap;

use cotter_conversation::{Charge, Outcome, Spend, Todo, Tokens};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Line {
    #[serde(flatten)]
    pub record: Record,
    pub time: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    /// The first.
    Conversation(Header),
    Model(ModelChoice),
    Name {
        name: String,
    },
    Prompt {
        text: String,
        /// It joins the running turn.
        steers: bool,
    },
    Reply(Reply),
    Result(ToolResult),
    Todos {
        todos: Vec<Todo>,
    },
    /// For the model, the summary takes the place of all messages but the last `kept`.
    Compaction {
        summary: String,
        kept: usize,
    },
    Notice {
        text: String,
    },
    TurnEnd {
        outcome: Outcome,
        error: Option<String>,
        /// Of the whole conversation so far.
        usage: Spend,
        usage_by_model: BTreeMap<String, Spend>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    #[serde(rename = "cotter_format")]
    pub version: u32,
    pub id: String,
    pub cwd: String,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workplace: Option<Workplace>,
}

/// Where its tools run, if not on this machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workplace {
    pub host: String,
    pub cwd: std::path::PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// With its API, as in `openai/qwen3`.
    pub model: String,
    /// Where the command line gave one. It holds no credentials.
    pub base_url: Option<String>,
    /// It is served by another than the API's maker, who must then never be sent the conversation unasked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_elsewhere: bool,
}

/// One request. It has no content where it was cut off, or only made a summary.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub id: String,
    /// As the server names it.
    pub model: String,
    pub content: Vec<Block>,
    pub usage: Option<Tokens>,
    /// What the server says that it charged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

/// Fields that an API wants to see again as they were, such as a signature.
pub type Seal = Map<String, Value>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
    },
    Reasoning {
        text: String,
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        seal: Seal,
    },
    Call(ToolCall),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub seal: Seal,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub is_error: bool,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub mime_type: String,
    /// In base64.
    pub data: String,
}

impl Reply {
    pub fn charge(&self) -> Option<Charge> {
        Some(Charge { stated_usd: self.cost_usd, ..self.usage?.into() })
    }

    pub fn text(&self) -> String {
        let text = |block: &Block| match block {
            Block::Text { text } => Some(text.clone()),
            _ => None,
        };
        crate::json::join(self.content.iter().filter_map(text))
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| match block {
            Block::Call(call) => Some(call),
            _ => None,
        })
    }
}

impl ToolCall {
    /// A string, if they are not JSON.
    pub fn input(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| self.arguments.as_str().into())
    }
}
