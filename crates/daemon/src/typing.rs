//! Types into a session, for the command line and the API alike.

use std::time::Duration;

use cotter_api::Typing;
use cotter_screen::keys::Key;
use cotter_session::{Error, Folder, Result};
use cotter_wire::{Bytes, Verb, Write};

/// Agents take an Enter that follows text any sooner for part of a paste.
const HUMAN_PAUSE: Duration = Duration::from_millis(150);

pub fn type_into(folder: &Folder, Typing { text, paste, keys }: Typing) -> Result<()> {
    let keys: Vec<Key> = keys
        .iter()
        .map(|key| key.parse::<Key>())
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Invalid(error.to_string()))?;
    let (text, is_agent) = (
        text.map(|text| text.as_os_str().as_encoded_bytes().to_vec()).unwrap_or_default(),
        folder.description()?.agent.is_some(),
    );
    folder.with_holder(|mut holder| {
        let screen = holder.dump(false, false)?.0;
        let pressed: Vec<u8> = keys.iter().flat_map(|key| key.bytes(screen.modes)).collect();
        let needs_pause = !text.is_empty() && !pressed.is_empty() && (is_agent || screen.alternate);
        let mut write = |data: Vec<u8>, paste| match data.is_empty() {
            true => Ok(()),
            false => holder
                .request(Verb::Write(Write {
                    data: Bytes(data),
                    paste,
                    typed: true,
                    ..Write::default()
                }))
                .map(drop),
        };
        write(text, paste)?;
        if needs_pause {
            std::thread::sleep(HUMAN_PAUSE);
        }
        write(pressed, false)
    })
}
