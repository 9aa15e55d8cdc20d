//! `screen` and `keys`, which go straight to the holder.

use std::io::Write as _;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use anyhow::Result;
use cotter_session::Home;
use cotter_wire::{Bytes, Verb, Write};
use serde_json::json;

use crate::cli::{Keys, Screen};
use crate::show::{self, Format};

pub fn screen(home: &Home, screen: &Screen, format: Format) -> Result<()> {
    let folder = home.find(&screen.session)?;
    let text = folder.screen(screen.history, screen.ansi)?;
    match format {
        Format::Json => Ok(show::json(&json!({"id": folder.id, "text": text}))?),
        Format::Text => Ok(std::io::stdout().write_all(text.as_bytes())?),
    }
}

pub fn keys(home: &Home, keys: Keys) -> Result<()> {
    /// Agents take an Enter that follows text any sooner for part of a paste.
    const HUMAN_PAUSE: Duration = Duration::from_millis(150);
    let folder = home.find(&keys.session)?;
    let is_agent = folder.description()?.agent.is_some();
    Ok(folder.with_holder(|mut holder| {
        let screen = holder.dump(false, false)?.0;
        let paste = keys.paste.is_some();
        let text = keys.paste.or(keys.text).unwrap_or_default().into_vec();
        let pressed: Vec<u8> = keys.keys.iter().flat_map(|key| key.bytes(screen.modes)).collect();
        let needs_pause = !text.is_empty() && !pressed.is_empty() && (is_agent || screen.alternate);
        let mut write = |data: Vec<u8>, paste| {
            let write = Write { data: Bytes(data), paste, typed: true, ..Write::default() };
            if write.data.0.is_empty() {
                Ok(())
            } else {
                holder.request(Verb::Write(write)).map(drop)
            }
        };
        write(text, paste)?;
        if needs_pause {
            std::thread::sleep(HUMAN_PAUSE);
        }
        write(pressed, false)
    })?)
}
