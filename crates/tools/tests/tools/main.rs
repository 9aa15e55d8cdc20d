#![allow(clippy::unwrap_used)]

mod bash;
mod edit;
mod files;

use std::fs;
use std::path::PathBuf;

use cotter_tools::{Call, Cancel, Content, Local, Output, Tools};
use serde_json::Value;

struct Folder {
    root: tempfile::TempDir,
    tools: Tools,
}

impl Folder {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { tools: Tools::new(Local::new(root.path()).unwrap()), root }
    }

    /// With the file `a`.
    fn holding(content: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        fs::write(folder.path("a"), content).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn run(&self, tool: &str, arguments: Value) -> Output {
        Call::of(tool, arguments).map_or_else(
            |refusal| *refusal,
            |call| self.tools.run(&call, &Cancel::default(), &mut |_| {}),
        )
    }
}

fn text(output: &Output) -> String {
    let texts = output
        .content
        .iter()
        .map(|part| if let Content::Text { text } = part { text } else { "[image]" });
    texts.collect::<Vec<_>>().join("\n")
}
