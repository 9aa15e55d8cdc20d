//! `screen` and `keys`, which on this machine go straight to the holder.

use std::io::Write;

use anyhow::Result;
use cotter_api::{Client, ScreenQuery, ScreenText, Typing};
use cotter_session::Home;

use super::block_on;
use super::target::Target;
use crate::cli::{Keys, Screen};
use crate::show::{self, Format};

pub fn screen(
    home: &Home,
    daemon: &Client,
    Screen { session, history, ansi }: Screen,
    format: Format,
) -> Result<()> {
    let screen = match Target::find(home, &session)? {
        Target::Here(folder) => ScreenText { text: folder.screen(history, ansi)?, id: folder.id },
        Target::Afar(address) => block_on(daemon.screen(&address, &ScreenQuery { history, ansi }))?,
    };
    match format {
        Format::Json => Ok(show::json(&screen)?),
        Format::Text => Ok(std::io::stdout().write_all(screen.text.as_bytes())?),
    }
}

pub fn keys(home: &Home, daemon: &Client, Keys { session, keys, text, paste }: Keys) -> Result<()> {
    let typing = Typing { paste: paste.is_some(), text: paste.or(text).map(Into::into), keys };
    match Target::find(home, &session)? {
        Target::Here(folder) => Ok(cotter_daemon::type_into(&folder, typing)?),
        Target::Afar(address) => block_on(daemon.type_into(&address, &typing)).map(drop),
    }
}
