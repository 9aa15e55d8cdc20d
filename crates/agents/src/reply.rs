//! The reply that an agent is writing, in a file of its session, before its transcript has it.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Bytes. What follows is seen once the reply is recorded.
const LONGEST: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub text: String,
    /// It takes the place of the last reply.
    pub is_first: bool,
}

impl Piece {
    pub fn add_to(&self, file: &Path) -> io::Result<()> {
        let mut file = cotter_os::file::private().append(true).open(file)?;
        if self.is_first {
            file.set_len(0)?;
        } else if file.metadata()?.len() > LONGEST {
            return Ok(());
        }
        file.write_all(self.text.as_bytes())
    }
}
