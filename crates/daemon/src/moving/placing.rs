//! Puts a conversation's files into its agent's folder. Nothing that is there is lost.

use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use cotter_agents::Agent;
use cotter_os::file;
use cotter_session::cannot;

use super::{Manifest, conflict};
use crate::Result;

pub struct Cargo<'a> {
    agent: &'static dyn Agent,
    manifest: &'a Manifest,
    /// Where the files have been unpacked, and the agent's folder.
    from: PathBuf,
    root: PathBuf,
    /// The transcript from when the conversation was last here.
    earlier: Option<PathBuf>,
}

/// Its first line, where that names the folder, and the rest.
fn parts<'b>(agent: &dyn Agent, text: &'b [u8]) -> (&'b [u8], &'b [u8]) {
    text.split_at(
        text.iter()
            .position(|&byte| byte == b'\n')
            .filter(|_| agent.header_has_folder())
            .unwrap_or(0),
    )
}

fn goes_on_from(agent: &dyn Agent, new: &[u8], old: &[u8]) -> bool {
    parts(agent, new).1.starts_with(parts(agent, old).1)
}

impl<'a> Cargo<'a> {
    /// Refuses before anything has been changed.
    pub fn check(
        agent: &'static dyn Agent,
        manifest: &'a Manifest,
        from: PathBuf,
        root: PathBuf,
    ) -> Result<Self> {
        let is_sound = |file: &PathBuf| {
            file.components().all(|part| matches!(part, Component::Normal(_)))
                && from
                    .join(file)
                    .canonicalize()
                    .is_ok_and(|real| from.canonicalize().is_ok_and(|from| real == from.join(file)))
        };
        if manifest.files.is_empty() || !manifest.files.iter().all(is_sound) {
            return Err(conflict("the parcel is damaged; move it again"));
        }
        let mut earlier = None;
        for copy in agent
            .find(&root, &manifest.conversation)
            .into_iter()
            .filter(|copy| copy.id == manifest.conversation)
        {
            let (name, old) =
                (copy.path.file_name(), fs::read(&copy.path).map_err(cannot("read", &copy.path))?);
            let namesake = manifest.files.iter().find(|file| file.file_name() == name);
            if !namesake.is_some_and(|file| {
                fs::read(from.join(file)).is_ok_and(|new| goes_on_from(agent, &new, &old))
            }) {
                return Err(conflict(format!(
                    "{} is that conversation too, and holds what this one does not; move it away first",
                    copy.path.display()
                )));
            }
            earlier = earlier
                .or(Some(copy.path.clone()).filter(|_| name == manifest.files[0].file_name()));
        }
        Ok(Self { agent, manifest, from, root, earlier })
    }

    /// Returns where the transcript is.
    pub fn place(&self, cwd: &Path) -> Result<PathBuf> {
        let main = &self.manifest.files[0];
        let transcript = self.agent.berth(&self.root, main, cwd);
        // The transcript comes last, so that a conversation which is found is whole.
        for file in self.manifest.files.iter().rev() {
            let mut text = fs::read(self.from.join(file))?;
            if file == main && self.agent.header_has_folder() {
                let (header, rest) = parts(self.agent, &text);
                let mut header: serde_json::Map<_, _> =
                    serde_json::from_slice(header).map_err(conflict)?;
                header.insert("cwd".to_owned(), cwd.to_string_lossy().into());
                text = [&serde_json::to_vec(&header).map_err(conflict)?, rest].concat();
            }
            // What lay beside the transcript still does.
            let beside = main.parent().and_then(|folder| file.strip_prefix(folder).ok());
            let path =
                beside.map_or_else(|| self.root.join(file), |rest| transcript.with_file_name(rest));
            self.put(&path, &text).map_err(cannot("write", &path))?;
            // All of it is in the new one, and two would be taken for each other.
            let old = self
                .earlier
                .as_ref()
                .zip(beside)
                .map(|(earlier, rest)| earlier.with_file_name(rest));
            if let Some(old) = old.filter(|old| {
                *old != path && fs::read(old).is_ok_and(|old| goes_on_from(self.agent, &text, &old))
            }) {
                fs::remove_file(&old).map_err(cannot("remove", &old))?;
            }
        }
        if let Some(path) =
            self.agent.title_file(&transcript).filter(|_| !self.manifest.titles.is_empty())
        {
            let append = |mut file: fs::File| {
                file.write_all((self.manifest.titles.join("\n") + "\n").as_bytes())
            };
            file::private()
                .append(true)
                .open(&path)
                .and_then(append)
                .map_err(cannot("write", &path))?;
        }
        Ok(transcript)
    }

    fn put(&self, path: &Path, text: &[u8]) -> io::Result<()> {
        file::private_folder().recursive(true).create(path.with_file_name(""))?;
        match fs::read(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            // The conversation that this one was forked from may have gone on here.
            Ok(old) if old.starts_with(text) => return Ok(()),
            // Such as a list of tasks from its last stay.
            Ok(old) if !goes_on_from(self.agent, text, &old) => {
                fs::hard_link(
                    path,
                    path.with_added_extension(format!("before-{}", self.manifest.stamp)),
                )?;
            }
            _ => {}
        }
        file::replace_durably(path, text)
    }
}
