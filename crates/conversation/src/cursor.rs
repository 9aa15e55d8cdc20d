//! Where a reader has got to. A cursor is made from the source's content alone, so it means the
//! same to any process at any time.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A short stand-in for a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Key(u32);

impl Key {
    pub fn of(parts: &[&str]) -> Self {
        let hash = parts
            .iter()
            .fold(0, |seed, part| xxhash_rust::xxh3::xxh3_64_with_seed(part.as_bytes(), seed));
        Self(hash as u32)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

/// A point between two events of one source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The end of a record.
    pub offset: u64,
    /// Of every record up to there. If the source is rewritten, it no longer matches.
    pub digest: u64,
    /// How many of that record's events are still to come.
    pub unread: u32,
}

impl Place {
    pub fn is_after(self, other: Self) -> bool {
        self.offset > other.offset || (self.offset == other.offset && self.unread < other.unread)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// What was asked for: a session, which may move on to other conversations, or a conversation.
    pub subject: Key,
    pub conversation: Key,
    pub place: Place,
    /// The status and title that the reader was last given. An event's own cursor has none.
    pub seen: Option<Key>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "that is not a cursor; pass the `cursor` of an event or a page unchanged, or leave it out to start again"
)]
pub struct CursorError;

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { subject: Key(subject), conversation: Key(conversation), place, seen } = *self;
        let names =
            u128::from(subject) << 96 | u128::from(conversation) << 64 | u128::from(place.digest);
        write!(f, "{:x}.{:x}.", place.offset, place.unread)?;
        if let Some(Key(seen)) = seen {
            write!(f, "{seen:x}.")?;
        }
        // Of fixed length and last, so that a cursor that was cut short is refused.
        write!(f, "{names:032x}")
    }
}

impl FromStr for Cursor {
    type Err = CursorError;

    fn from_str(text: &str) -> Result<Self, CursorError> {
        let (offset, unread, seen, names) = match text.trim().split('.').collect::<Vec<_>>()[..] {
            [offset, unread, names] if names.len() == 32 => (offset, unread, None, names),
            [offset, unread, seen, names] if names.len() == 32 => {
                (offset, unread, Some(seen), names)
            }
            _ => return Err(CursorError),
        };
        let read = || -> Result<Self, std::num::ParseIntError> {
            let names = u128::from_str_radix(names, 16)?;
            let (offset, unread) =
                (u64::from_str_radix(offset, 16)?, u32::from_str_radix(unread, 16)?);
            Ok(Self {
                subject: Key((names >> 96) as u32),
                conversation: Key((names >> 64) as u32),
                place: Place { offset, digest: names as u64, unread },
                seen: seen.map(|seen| u32::from_str_radix(seen, 16)).transpose()?.map(Key),
            })
        };
        read().map_err(|_| CursorError)
    }
}

impl Serialize for Cursor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Cursor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_reads_back_whole_or_not_at_all() {
        for seen in [None, Some(Key(7))] {
            let place = Place { offset: 4096, digest: u64::MAX - 1, unread: 2 };
            let cursor = Cursor { subject: Key(1), conversation: Key::of(&["a"]), place, seen };
            let text = cursor.to_string();
            assert_eq!(text.parse::<Cursor>().unwrap(), cursor);
            assert!((0..text.len()).all(|length| text[..length].parse::<Cursor>().is_err()));
        }
    }
}
