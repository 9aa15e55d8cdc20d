//! Where Qoder's files differ from Claude Code's.

use std::collections::VecDeque;

use cotter_conversation::{Charge, Tokens};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::records::Record;

const RECENT_RECORDS: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub enum Dialect {
    #[default]
    Claude,
    /// It may write a line twice.
    Qoder { recent: VecDeque<u64> },
}

impl Dialect {
    pub const QODER_ONLY: [&str; 4] =
        ["active-leaf", "runtime-config", "token-stats", "workspace-directories"];

    pub fn qoder() -> Self {
        Self::Qoder { recent: VecDeque::new() }
    }

    pub(super) fn skips(&mut self, record: &Record<'_>) -> bool {
        let Self::Qoder { recent } = self else { return false };
        let Some(uuid) = record.uuid.some_word().map(|uuid| xxh3_64(uuid.as_bytes())) else {
            return Self::QODER_ONLY.contains(&record.kind.word());
        };
        let is_repeated = recent.contains(&uuid);
        recent.push_back(uuid);
        recent.drain(..recent.len().saturating_sub(RECENT_RECORDS));
        is_repeated
    }

    /// `None` where no count was recorded, or where it is a fork's copy of one.
    pub(super) fn charge(&self, record: &Record<'_>, mut charge: Charge) -> Option<Charge> {
        if matches!(self, Self::Claude) {
            return Some(charge);
        }
        let tokens = &mut charge.tokens;
        if record.model_source.word() == "custom" {
            let cached = tokens.cache_read.saturating_add(tokens.cache_write);
            tokens.input = tokens.input.checked_sub(cached).unwrap_or(tokens.input);
        }
        (*tokens != Tokens::default() && !record.forked_from.is_present()).then_some(charge)
    }
}
