//! A session's last screen and scrollback, in its folder.
//!
//! `screen.json` is replaced whole, and names the blocks under `scrollback/` that go with it. New
//! blocks are written before it and old ones removed after it, so it is always complete. All is
//! synced, and the record before it is kept in case a disk tears it all the same.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cotter_screen::history;
use cotter_wire::{Bytes, Info};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const FILE: &str = "screen.json";
const PREVIOUS: &str = "screen.json.1";
pub(crate) const BLOCKS: &str = "scrollback";

#[derive(Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub info: Info,
    /// The folder that an interactive program was in.
    #[serde(default)]
    pub cwd: Option<String>,
    blocks: Vec<u64>,
    /// The scrollback after the blocks, and the visible rows; both compressed.
    newest: Bytes,
    rows: Bytes,
}

pub(crate) fn block_path(folder: &Path, id: u64) -> PathBuf {
    folder.join(BLOCKS).join(format!("{id}.lz4"))
}

pub(crate) fn blocks_in(folder: &Path) -> Vec<u64> {
    let files = fs::read_dir(folder.join(BLOCKS)).into_iter().flatten().flatten();
    files.filter_map(|file| file.path().file_stem()?.to_str()?.parse().ok()).collect()
}

pub(crate) fn pack(text: &[u8]) -> Vec<u8> {
    lz4_flex::compress_prepend_size(text)
}

pub(crate) fn unpack(packed: &[u8]) -> io::Result<Vec<u8>> {
    // LZ4 cannot shrink by more than this, so a greater size is damage, not to be allocated.
    const BEST_RATIO: usize = 255;
    match lz4_flex::block::uncompressed_size(packed) {
        Ok((size, rest)) if size / BEST_RATIO <= rest.len() => {
            lz4_flex::decompress(rest, size).map_err(io::Error::other)
        }
        _ => Err(io::Error::new(ErrorKind::InvalidData, "damaged scrollback")),
    }
}

/// Rows as lines of text, with or without their colours and links.
pub(crate) fn render(rows: &[u8], ansi: bool) -> String {
    if ansi { history::ansi(rows) } else { history::plain(rows) }
}

impl Record {
    pub(crate) fn new(
        info: Info,
        cwd: Option<String>,
        blocks: Vec<u64>,
        newest: &[u8],
        rows: &[u8],
    ) -> Self {
        Self {
            format: FORMAT,
            info,
            cwd,
            blocks,
            newest: Bytes(pack(newest)),
            rows: Bytes(pack(rows)),
        }
    }

    pub(crate) fn write(&self, folder: &Path) -> io::Result<()> {
        let (file, previous) = (folder.join(FILE), folder.join(PREVIOUS));
        if Self::read_from(&file).is_ok() {
            let _ = fs::remove_file(&previous);
            let _ = fs::hard_link(&file, &previous);
        }
        cotter_os::file::replace_durably(&file, &serde_json::to_vec(self)?)
    }

    pub fn read(folder: &Path) -> io::Result<Self> {
        Self::read_from(&folder.join(FILE)).or_else(|error| match error.kind() {
            ErrorKind::Other => Err(error),
            _ => Self::read_from(&folder.join(PREVIOUS)).map_err(|_| error),
        })
    }

    fn read_from(file: &Path) -> io::Result<Self> {
        let record: Self = serde_json::from_slice(&fs::read(file)?)?;
        if record.format != FORMAT {
            return Err(io::Error::other("it was saved by a newer cotter; upgrade this one"));
        }
        Ok(record)
    }

    /// The last screen, after its scrollback if that is wanted.
    pub fn text(&self, folder: &Path, history: bool, ansi: bool) -> io::Result<String> {
        let mut rows = Vec::new();
        if history {
            for &id in &self.blocks {
                // A block that is gone or torn costs its own lines alone.
                rows.extend(
                    fs::read(block_path(folder, id))
                        .and_then(|packed| unpack(&packed))
                        .unwrap_or_default(),
                );
            }
            rows.extend(unpack(&self.newest.0)?);
        }
        rows.extend(unpack(&self.rows.0)?);
        Ok(render(&rows, ansi))
    }
}
