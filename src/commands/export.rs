use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use cotter_api::{Client, EventsQuery, Wait};
use cotter_conversation::Kinds;
use cotter_export::{Exporter, Heading, Secrets};
use cotter_session::Home;

use super::history::with_progress;
use super::pages::{Extent, Pages};
use crate::cli::Export;
use crate::failure::{Usage, say};
use crate::show::{self, Format};

pub async fn run(home: &Home, daemon: &Client, export: Export, format: Format) -> Result<()> {
    let asked = export.format.or((format == Format::Json).then_some(cotter_export::Format::Json));
    let format = match (asked, export.output.as_deref().and_then(Path::extension)) {
        (None, Some(ending)) if ending != "txt" => {
            Some(ending.to_string_lossy().parse().or(Err(Usage(format!(
                "cotter writes no .{} file; end its name in .md, .html or .json, or give --format",
                ending.display()
            ))))?)
        }
        _ => asked,
    };
    let mut exporter = Exporter::new(
        format.unwrap_or_default(),
        if export.keep_secrets { Secrets::Keep } else { Secrets::Mask },
    );

    let nothing_yet = "there is nothing to export: its conversation has not begun";
    let mut pages =
        Pages::of(home, daemon, &export.source, Extent::All).await?.context(nothing_yet)?;
    let types = Kinds::ALL.without(if export.no_tools { Kinds::TOOLS } else { Kinds::NONE });
    let query = EventsQuery { wait: Wait::None, types, ..EventsQuery::default() };
    // At its end, the title is the last that it was given.
    let last = with_progress(daemon, pages.next(&EventsQuery { recent: Some(0), ..query.clone() }))
        .await?;
    let conversation = last.conversation.context(nothing_yet)?;
    let first = pages.next(&query).await?;

    let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match &export.output {
        Some(path) => Box::new(
            File::create_new(path)
                .with_context(|| format!("cannot create the new file {}", path.display()))?,
        ),
        None => Box::new(io::stdout()),
    });
    out.write_all(
        exporter
            .open(Heading { id: conversation.id, agent: conversation.agent, title: last.title })
            .as_bytes(),
    )?;
    pages
        .pass_on(first, query, Extent::All, |events| {
            events.into_iter().try_for_each(|event| out.write_all(exporter.add(event).as_bytes()))
        })
        .await?;
    out.write_all(exporter.close().as_bytes())?;
    out.flush()?;
    if exporter.masked() > 0 {
        say(format_args!(
            "masked {}; read it through before you share it, as others may remain",
            show::count(exporter.masked(), "secret")
        ));
    }
    Ok(())
}
