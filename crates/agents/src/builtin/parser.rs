use cotter_conversation::{Body, Json, Kind, Recorder, Request};
use serde::{Deserialize, Serialize};

use super::records::{Block, Line, Record, Reply, ToolResult};
use crate::{Parser, Unread};

#[derive(Serialize, Deserialize)]
pub struct BuiltinParser;

impl Parser for BuiltinParser {
    fn record(&mut self, record: &str, out: &mut Recorder) -> Result<(), Unread> {
        let Line { record, time } = serde_json::from_str(record)?;
        out.set_timestamp(Some(time));
        match record {
            Record::Conversation(header) => {
                (out.tally.about.cwd, out.tally.about.branch) = (Some(header.cwd), header.branch);
            }
            Record::Model(_) => {}
            Record::Name { name } => out.title(&name),
            Record::Prompt { text, steers } => {
                if !(steers && out.is_in_turn()) {
                    out.start_turn();
                }
                out.user(|| text);
            }
            Record::Reply(reply) => self::reply(reply, out),
            Record::Result(ToolResult { call_id, is_error, text, images }) => {
                out.tool_result(&call_id, is_error, || text + &"\n[image]".repeat(images.len()));
            }
            Record::Todos { todos } => _ = out.emit(Kind::Todos, || Body::Todos { todos }),
            Record::Compaction { summary, .. } => _ = out.compaction(|| summary),
            Record::Notice { text } => out.notice(|| text),
            Record::TurnEnd { outcome, error, .. } => {
                error.into_iter().for_each(|error| out.error(|| error));
                out.end_turn(outcome);
            }
        }
        Ok(())
    }

    fn is_bulk(&self, record: &[u8]) -> bool {
        record.starts_with(br#"{"type":"result""#)
    }
}

fn reply(reply: Reply, out: &mut Recorder) {
    let charge = reply.charge();
    for block in reply.content {
        match block {
            Block::Text { text } => out.assistant(|| text),
            Block::Reasoning { text, .. } if text.is_empty() => {}
            Block::Reasoning { text, .. } => out.reasoning(|| text),
            Block::Call(call) => out.tool_call(&call.id, &call.name, || Json::of(&call.input())),
        }
    }
    if let Some(charge) = charge {
        out.usage(Request { id: Some(&reply.id), total: None, model: Some(&reply.model), charge });
    }
}
