//! The built-in coding agent.
//!
//! An assistant holds one conversation. Everything that happens is first appended to that
//! conversation's file, and its state is only ever what that file adds up to. A turn tells whoever
//! watches through a link, so [`terminal`] and [`answer`] are two faces on one loop.

mod calls;
mod compaction;
mod conversation;
mod instructions;
mod journal;
mod link;
mod model;
pub mod saved;
mod script;
pub mod terminal;
mod turn;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use conversation::Conversation;
use cotter_agents::builtin::records::{Record, Workplace};
use cotter_agents::builtin::{Builtin, IDENTITY};
use cotter_agents::{Binding, Setting};
use cotter_conversation::Prices;
use cotter_session::{AssistantSettings, Config, Home, Permission};
use cotter_tools::{Environment, Execution, Local, Remote, Tools};
use instructions::Instructions;
use journal::Journal;
use link::{Link, Update};
use model::{Keys, Model};
pub use script::{Answered, answer};

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The message says what to set.
    #[error("{0}")]
    Setup(String),
    #[error("cannot {action} {path}: {cause}")]
    File { action: &'static str, path: PathBuf, cause: std::io::Error },
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn cannot(action: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::File { action, path: path.to_owned(), cause }
}

#[derive(Default)]
pub struct Options {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub allows_all: bool,
    pub name: Option<String>,
    pub resume: Option<Binding>,
    pub workplace: Option<Workplace>,
}

struct Assistant {
    journal: Journal,
    conversation: Conversation,
    model: Model,
    tools: Tools,
    instructions: Instructions,
    /// On this machine, wherever the tools run.
    folder: PathBuf,
    workplace: Option<Workplace>,
    settings: AssistantSettings,
    setting: Setting,
    prices: Arc<Prices>,
    keys: Keys,
    /// The files that hold its commands' whole output, which it may read unasked.
    spills: Vec<PathBuf>,
}

impl Assistant {
    /// With the records of the conversation that it resumes.
    fn open(options: Options, config: Config, setting: Setting) -> Result<(Self, Vec<Record>)> {
        let Config { assistant: mut settings, prices, .. } = config;
        if options.allows_all {
            settings.allow = vec![Permission::Commands, Permission::OutsideFiles];
        }
        let mut conversation = Conversation::new(prices.clone());
        let (mut cwd, mut resumed, mut past) = (setting.cwd.clone(), None, Vec::new());
        let mut workplace = options.workplace;
        if let Some(binding) = options.resume {
            let header = saved::header(&binding.path)?;
            let own = PathBuf::from(header.cwd);
            workplace = workplace.or(header.workplace);
            cwd = if own.is_dir() { own } else { cwd };
            past = conversation.add_all(resumed.insert(Journal::of(binding)).read());
            conversation.forget_reasoning();
        }
        let local = Local::new(&cwd).map_err(cannot("work in", &cwd))?;
        let folder = local.cwd().to_owned();
        let tools = match &mut workplace {
            None => Tools::new(local),
            Some(Workplace { host, cwd }) => {
                let remote = remote(host, cwd).map_err(|error| {
                    Error::Setup(format!("cannot work in {host}:{}: {error}", cwd.display()))
                })?;
                remote.cwd().clone_into(cwd);
                Tools::new(remote)
            }
        };
        let keys = Keys::of(&setting, &settings);
        let choice = model::choose(
            options.model,
            options.base_url,
            conversation.model.as_ref(),
            &settings,
            &setting,
        )?;
        let tools = Tools {
            command_prefix: settings.command_prefix.clone(),
            prepare: Some(Arc::new(prepare(keys.variables()))),
            ..tools
        };
        let mut assistant = Self {
            journal: resumed.unwrap_or_else(|| Journal::new(&Builtin::folder(&setting))),
            model: Model::new(&choice, &settings, &setting)?,
            instructions: instructions::gather(&*tools.environment, system(workplace.as_ref()))?,
            folder,
            workplace,
            conversation,
            tools,
            settings,
            setting,
            prices,
            keys,
            spills: Vec::new(),
        };
        if let Some(name) = options.name {
            past.extend(assistant.save(Record::Name { name })?);
        }
        Ok((assistant, past))
    }

    fn cwd(&self) -> &Path {
        self.tools.environment.cwd()
    }

    /// Returns it as it was saved, after whatever another process has added.
    fn save(&mut self, record: Record) -> Result<Vec<Record>> {
        self.journal.append(record, (&self.folder, self.workplace.as_ref()), &self.keys)?;
        Ok(self.conversation.add_all(self.journal.read()))
    }

    fn record(&mut self, record: Record, link: &Link) -> Result<()> {
        let saved = self.save(record)?;
        self.tell(saved, link);
        Ok(())
    }

    fn tell(&self, records: Vec<Record>, link: &Link) {
        records.into_iter().for_each(|record| link.send(Update::Recorded(record)));
        link.send(Update::Standing(self.standing()));
    }

    fn window(&self) -> Option<u64> {
        self.prices.window(self.model.name())
    }

    /// The model, the cost, and how full the context is.
    fn standing(&self) -> String {
        use cotter_conversation::figures::{context, cost};
        // The price list takes a moment to load, and a new conversation has no use for it yet.
        let usage =
            self.conversation.usage(self.conversation.messages.first().and_then(|_| self.window()));
        let cost = (usage.spend.requests > 0).then(|| cost(&usage.spend));
        let fill = usage.context.map(|_| format!("context {}", context(&usage)));
        let parts = [Some(self.model.choice().model), cost, fill];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    /// A name with no API is another model of the same one.
    fn change_model(&mut self, name: &str) -> Result<()> {
        self.model = Model::new(&self.model.sibling(name), &self.settings, &self.setting)?;
        Ok(())
    }

    fn start_afresh(&mut self) -> Result<()> {
        self.instructions =
            instructions::gather(&*self.tools.environment, system(self.workplace.as_ref()))?;
        self.journal = Journal::new(&Builtin::folder(&self.setting));
        self.conversation = Conversation::new(self.prices.clone());
        Ok(())
    }
}

fn system(workplace: Option<&Workplace>) -> &'static str {
    if workplace.is_some() {
        "another machine than the user's; `uname` tells which kind"
    } else {
        std::env::consts::OS
    }
}

/// The tools' environment on a host.
pub fn remote(host: &str, cwd: &Path) -> std::io::Result<Remote> {
    let (home, host) = (Home::locate().map_err(std::io::Error::other)?, host.to_owned());
    Remote::new(move || cotter_api::tunnel(&home, &host, &cotter_hosts::Service::Tools), cwd)
}

/// Commands do not get the model's keys, and can tell that an agent runs them.
fn prepare(keys: Vec<String>) -> impl Fn(&mut Execution) -> Result<(), String> {
    move |execution| {
        execution.variables.extend(keys.iter().map(|name| (name.into(), None)));
        execution.variables.insert(IDENTITY.into(), Some("1".into()));
        Ok(())
    }
}
