//! Puts questions to the history, away from the thread that serves sessions.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Once};

use cotter_agents::{Agent, Binding, Process, Setting};
use cotter_api::Problem;
use cotter_conversation::Prices;
use cotter_history::{Caller, Cancel, History};
use cotter_os::process::{self, Surroundings};
use cotter_session::Home;

use crate::{Result, blocking};

pub type Folders = Vec<(&'static dyn Agent, PathBuf)>;

#[derive(Clone)]
pub struct Asker {
    pub folders: Folders,
    /// The one conversation that they can see.
    pub only: Option<String>,
}

impl Asker {
    pub fn with(mut self, more: Folders) -> Self {
        for (agent, folder) in more {
            if !self.folders.iter().any(|(_, known)| *known == folder) {
                self.folders.push((agent, folder));
            }
        }
        self
    }
}

pub struct Archive {
    pub history: History,
    home: Home,
}

impl Archive {
    pub fn new(home: Home, marks: PathBuf) -> Arc<Self> {
        Arc::new(Self { history: History::new(home.path().join("history"), marks), home })
    }

    pub async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        Asker { folders, only }: Asker,
        question: impl FnOnce(&History, &Caller) -> Result<T, cotter_history::Error> + Send + 'static,
    ) -> Result<T> {
        let (archive, cancel) = (self.clone(), Cancel::default());
        // A request is dropped when its sender hangs up.
        let _waiting = cancel.on_drop();

        let answer = blocking(move || {
            archive.home.private("history")?;
            let broken = |_| {
                // Its own message quotes a line, which may hold a secret, and any token may ask.
                Problem::new(
                    cotter_api::Code::Invalid,
                    "config.toml has a mistake; `cotter doctor` shows it",
                )
            };
            // Read now, so that a price that was saved a moment ago counts.
            let prices = archive.home.config().map_err(broken)?.prices;
            question(&archive.history, &Caller { folders, only, prices, cancel })
                .map_err(Problem::from)
        });
        let (answer, archive) = (answer.await?, self.clone());
        tokio::task::spawn_blocking(move || {
            archive.history.tidy().unwrap_or_else(crate::log);
        });
        answer
    }

    /// A whole id needs no index, and is also found in `further` folders.
    pub async fn locate(
        self: &Arc<Self>,
        asker: Asker,
        further: Folders,
        wanted: String,
    ) -> Result<(&'static dyn Agent, Binding)> {
        let (all, id) = (asker.clone().with(further).folders, wanted.clone());
        let by_id = move |(agent, folder): &(&'static dyn Agent, PathBuf)| {
            Some((*agent, agent.find(folder, &id).into_iter().find(|found| found.id == id)?))
        };
        match blocking(move || all.iter().find_map(by_id)).await? {
            Some(found) => Ok(found),
            None => self.ask(asker, move |history, caller| history.locate(caller, &wanted)).await,
        }
    }

    /// Has the price list decoded while the transcripts are read.
    pub fn expect_prices(&self) {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| drop(std::thread::spawn(Prices::warm_up)));
    }

    /// Agents delete old transcripts, whether or not anybody has asked what they cost.
    pub async fn note_usage(self: &Arc<Self>, own: Folders) {
        let asker = Asker { folders: Setting::own().all_folders(), only: None }.with(own);
        self.ask(asker, History::refresh).await.unwrap_or_else(crate::log);
    }
}

/// The ids that running agents with these folders are found to be in, or were given as arguments.
pub fn in_use(folders: &Folders) -> HashSet<String> {
    let of_process = |(pid, words): (u32, Vec<_>)| {
        let (agent, arguments) = cotter_agents::run_by(&words)?;
        let Surroundings { variables, cwd } = process::surroundings(pid)?;
        let folder = agent.folders(&Setting { variables, cwd }).into_iter().next()?;
        folders.iter().find(|(_, known)| *known == folder)?;
        let process = Process {
            pids: vec![pid],
            since: process::facts(pid)?.started,
            resume: arguments.to_vec(),
        };
        Some(match agent.discover(&folder, &process) {
            Some(binding) => vec![binding.id],
            None => arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        })
    };
    process::command_lines().into_iter().filter_map(of_process).flatten().collect()
}
