//! `screen` and `keys`, which go straight to the holder.

use std::io::Write as _;
use std::os::unix::ffi::OsStringExt;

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
    Ok(home.find(&keys.session)?.with_holder(|mut holder| {
        let modes = holder.dump(false, false)?.0.modes;
        let typed = keys
            .text
            .unwrap_or_default()
            .into_vec()
            .into_iter()
            .chain(keys.keys.iter().flat_map(|key| key.bytes(modes)));
        for (data, paste) in
            [(keys.paste.unwrap_or_default().into_vec(), true), (typed.collect(), false)]
        {
            if !data.is_empty() {
                holder.request(Verb::Write(Write {
                    data: Bytes(data),
                    paste,
                    typed: true,
                    ..Write::default()
                }))?;
            }
        }
        Ok(())
    })?)
}
