//! Reads a conversation for its requests and its facts alone, passing over tool output undecoded.

use std::io;
use std::ops::ControlFlow;

use cotter_conversation::{Recorder, Sighting, Tally};
use serde::{Deserialize, Serialize};

use super::files::OVERLONG;
use super::{FORMAT, Version};
use crate::{Agent, Binding, json};

/// Where a skim ended.
#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    format: String,
    version: Version,
    offset: u64,
    fingerprint: u64,
    parser: String,
    pub tally: Tally,
    /// How many records were too long to read.
    pub overlong: u32,
    /// How many that speak of tokens could not be read.
    pub uncounted: u32,
}

pub struct Skim {
    pub bookmark: Bookmark,
    /// Those after the earlier bookmark or, if that did not hold, all.
    pub requests: Vec<Sighting>,
    pub is_continued: bool,
}

/// `advance` is told how many bytes were read, and can stop it.
pub fn skim(
    agent: &dyn Agent,
    binding: &Binding,
    earlier: Option<Bookmark>,
    advance: &dyn Fn(u64) -> ControlFlow<()>,
) -> io::Result<Skim> {
    let mut source = agent.source(binding);
    let version = source.look()?;
    let earlier = earlier.filter(|earlier| {
        earlier.format == FORMAT
            && (version == earlier.version || version.may_extend(earlier.version))
            && source.fingerprint(earlier.offset).is_ok_and(|sample| sample == earlier.fingerprint)
    });
    let saved = earlier.as_ref().map(|earlier| earlier.parser.as_str());
    let mut parser = agent.parser(binding, saved).ok_or(io::ErrorKind::InvalidData)?;
    let is_continued = earlier.is_some();
    let (mut offset, tally, mut overlong, mut uncounted) = earlier
        .map(|earlier| (earlier.offset, earlier.tally, earlier.overlong, earlier.uncounted))
        .unwrap_or_default();

    let (mut recorder, mut requests) = (Recorder::new(tally), Vec::new());
    recorder.sightings = Some(Vec::new());
    let flow = source.scan(offset, &mut |record| {
        overlong += u32::from(record.bytes == OVERLONG);
        if !parser.is_bulk(record.bytes) {
            recorder.emitted.clear();
            recorder.is_inherited = record.is_inherited;
            let is_read = parser.record(&json::readable(record.bytes), &mut recorder).is_ok();
            recorder.tally.unread += u64::from(!is_read);
            uncounted +=
                u32::from(!is_read && memchr::memmem::find(record.bytes, br#"_tokens""#).is_some());
            // The file that it is inherited from counts it.
            let sighted = recorder.sightings.iter_mut().flat_map(|sighted| sighted.drain(..));
            requests.extend(sighted.filter(|_| !record.is_inherited));
        }
        advance(record.end - std::mem::replace(&mut offset, record.end))
    })?;
    if flow.is_break() {
        return Err(io::ErrorKind::Interrupted.into());
    }
    let bookmark = Bookmark {
        format: FORMAT.to_owned(),
        version,
        offset,
        fingerprint: source.fingerprint(offset)?,
        parser: parser.save()?,
        tally: recorder.tally,
        overlong,
        uncounted,
    };
    Ok(Skim { bookmark, requests, is_continued })
}
