//! Finding saved conversations.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use cotter_agents::builtin::Builtin;
use cotter_agents::builtin::records::{Header, Line, Record, VERSION};
use cotter_agents::{Agent, Binding, Setting};

use crate::journal::Journal;
use crate::{Error, Result, cannot};

const LONGEST_HEADER: u64 = 64 << 10;
/// How many conversations back the editor's history goes.
const RECALLED: usize = 10;

fn first(path: &Path) -> Result<Header> {
    let mut first = String::new();
    let read = File::open(path)
        .and_then(|file| BufReader::new(file.take(LONGEST_HEADER)).read_line(&mut first));
    read.map_err(cannot("read", path))?;
    match serde_json::from_str(first.trim_start_matches('\u{feff}')) {
        Ok(Line { record: Record::Conversation(header), .. }) => Ok(header),
        _ => Err(Error::Setup(format!(
            "the first line of {} is damaged, so it cannot be resumed; `cotter read` shows the rest",
            path.display()
        ))),
    }
}

/// Of a conversation that this version can go on with.
pub(crate) fn header(path: &Path) -> Result<Header> {
    let newer = || {
        format!(
            "{} was written by a newer cotter, and is left as it is; upgrade cotter",
            path.display()
        )
    };
    Some(first(path)?)
        .filter(|header| header.version <= VERSION)
        .ok_or_else(|| Error::Setup(newer()))
}

pub fn by_id(setting: &Setting, id: &str) -> Option<Binding> {
    Builtin.find(&Builtin::folder(setting), id).into_iter().find(|found| found.id == id)
}

/// Those that took place in a folder, the last one used first.
pub fn in_folder(setting: &Setting, cwd: &Path) -> impl Iterator<Item = Binding> + use<> {
    let mut all = Builtin.find(&Builtin::folder(setting), "");
    all.sort_by_cached_key(|found| found.path.metadata().and_then(|file| file.modified()).ok());
    let here = cwd.canonicalize().ok();
    let is_here =
        move |header: Header| here.is_some() && Path::new(&header.cwd).canonicalize().ok() == here;
    all.into_iter().rev().filter(move |found| first(&found.path).is_ok_and(&is_here))
}

/// Of the latest conversations in a folder, oldest first.
pub(crate) fn prompts(setting: &Setting, cwd: &Path) -> Vec<String> {
    let latest: Vec<_> = in_folder(setting, cwd).take(RECALLED).collect();
    let lines = latest.into_iter().rev().flat_map(|binding| Journal::of(binding).read());
    let prompt = |line: Line| match line.record {
        Record::Prompt { text, .. } => Some(text),
        _ => None,
    };
    lines.filter_map(prompt).collect()
}

/// Where it took place.
pub fn folder_of(binding: &Binding) -> Option<std::path::PathBuf> {
    Some(first(&binding.path).ok()?.cwd.into())
}
