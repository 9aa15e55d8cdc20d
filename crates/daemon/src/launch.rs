//! Turns what a caller asks for into a running session.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Child;

use cotter_agents::spool::Signal;
use cotter_agents::{AGENTS, Agent, Binding, Setting, Site, hooks, spool};
use cotter_api::NewSession;
use cotter_git::{Preparation, Repository};
use cotter_session::environment::Environment;
use cotter_session::{
    AgentLink, Client, Config, Description, Draft, Error, Folder, Home, Result, Variables, cannot,
    programs,
};
use cotter_wire::{Bytes, Info, Millis, OsText, Size, Spawn};

pub(crate) const USUAL_SIZE: Size = Size::new(120, 40);

pub struct Launched {
    pub folder: Folder,
    pub description: Description,
    /// The program's output waits until this attaches or is dropped.
    pub client: Client,
    pub holder: Child,
}

/// One run of a session's program: its first, or one after a sleep.
pub(crate) struct Life {
    /// Empty for the login shell.
    pub command: Vec<OsString>,
    pub cwd: PathBuf,
    pub environment: Environment,
    pub size: Size,
    pub cotter: Option<OsText>,
    pub preload: Vec<u8>,
    pub earlier: Option<Info>,
    /// The one that it goes on with.
    pub conversation: Option<(&'static dyn Agent, Binding)>,
}

/// A shell that shows a prompt, and runs no script.
pub(crate) fn is_shell(words: &[impl AsRef<str>]) -> bool {
    const SHELLS: [&str; 12] =
        ["ash", "bash", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu", "sh", "tcsh", "zsh"];
    let is_named =
        |word: &str| word.rsplit(['/', '-']).next().is_some_and(|name| SHELLS.contains(&name));
    matches!(words, [name, options @ ..] if is_named(name.as_ref()) && options.iter().all(|word| word.as_ref().starts_with('-')))
}

/// Makes or reuses a worktree of the repository around `cwd`, and returns the folder to work in.
pub fn enter_worktree(
    config: &Config,
    cwd: &Path,
    name: &str,
    variables: Vec<(OsString, OsString)>,
) -> Result<PathBuf, cotter_git::Error> {
    let repository = Repository::around(cwd)?;
    let (copy, setup) = config.worktrees.of(&repository.top);
    repository.enter(name, &Preparation { copy, setup, variables })
}

/// Those whose values may be stored.
pub fn variables_of(environment: &Environment, cwd: &Path, config: &Config) -> Variables {
    let setting = Setting { variables: environment.variables(), cwd: cwd.to_owned() };
    let folders: Vec<_> = setting.all_folders().into_iter().map(|(_, folder)| folder).collect();
    Variables::of(environment, &folders, &config.keep_variables)
}

/// Those of an agent that was typed into a shell, without what cotter gives every session.
pub(crate) fn variables_of_process(
    pid: u32,
    session: &Variables,
    config: &Config,
) -> Option<Variables> {
    let found =
        cotter_os::process::surroundings(pid).filter(|found| !found.variables.is_empty())?;
    let mut environment = Environment::new(
        &found
            .variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect::<Vec<_>>(),
    );
    let bare = Setting { variables: Vec::new(), cwd: found.cwd.clone() };
    let support = tempfile::tempdir().ok()?;
    let added = AGENTS.iter().filter_map(|agent| Some(agent.lookout(&bare, support.path())?.0));
    environment.remove(&added.filter(|name| !session.has(name)).collect::<Vec<_>>());
    Some(variables_of(&environment, &found.cwd, config))
}

/// What a session brings from another machine.
pub struct Heritage {
    /// A number is added where it is taken.
    pub name: String,
    pub conversation: (&'static dyn Agent, Binding),
}

/// A caller on another machine does not know where that is.
pub(crate) fn below_home(path: &Path) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(path.strip_prefix("~").unwrap_or(path))
}

pub fn launch(home: &Home, new: NewSession, heritage: Option<Heritage>) -> Result<Launched> {
    let (config, mut cwd) =
        (home.config()?, working_folder(&below_home(new.cwd.as_os_str().as_ref()))?);
    let mut environment = Environment::new(&new.env.unwrap_or_default());
    AGENTS.into_iter().for_each(|agent| remove_traces(agent, &mut environment));
    let command: Vec<OsString> = new.command.iter().map(|word| word.as_os_str().into()).collect();
    let shell = [environment.get("SHELL").unwrap_or("/bin/sh".as_ref()).to_owned()];
    let argv: Vec<_> = if command.is_empty() { &shell } else { &command[..] }
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    if let Some(name) = &new.worktree {
        // What would fail afterwards must fail before its set-up has run.
        drop(Draft::new(home, new.name.clone(), name)?);
        if !argv[0].contains('/') && argv[0] != "cotter" {
            programs::find(argv[0].as_ref(), environment.get("PATH"), &cwd)?;
        }
        let entered = enter_worktree(&config, &cwd, name, environment.variables());
        cwd = working_folder(&entered.map_err(|error| Error::Invalid(error.to_string()))?)?;
    }

    let (stem, conversation) =
        heritage.map(|heritage| (heritage.name, heritage.conversation)).unzip();
    let draft =
        Draft::new(home, new.name, stem.as_ref().or(new.worktree.as_ref()).unwrap_or(&argv[0]))?;
    let description = Description {
        began_in: None,
        name: draft.name.clone(),
        argv,
        is_login_shell: command.is_empty(),
        cwd: cwd.to_string_lossy().into_owned(),
        variables: variables_of(&environment, &cwd, &config),
        umask: new.umask,
        open_files: new.open_files,
        group: new.group,
        ephemeral: new.ephemeral,
        created_at: Millis::now(),
        woken_at: None,
        is_dismissed: false,
        departure: None,
        parent: new.parent,
        agent: None,
        unbound: None,
        notes: Vec::new(),
    };
    let size = new.size.unwrap_or(USUAL_SIZE);
    let life = Life {
        command,
        cwd,
        environment,
        size,
        cotter: new.cotter,
        preload: Vec::new(),
        earlier: None,
        conversation,
    };
    start(home, draft, description, life)
}

pub(crate) fn start(
    home: &Home,
    draft: Draft<'_>,
    mut description: Description,
    life: Life,
) -> Result<Launched> {
    let Life { command: mut run, cwd, mut environment, .. } = life;
    let (size, folder) = (
        life.size.checked().map_err(|error| Error::Invalid(error.to_string()))?,
        draft.folder.clone(),
    );
    let cotter =
        &life.cotter.map_or_else(programs::own_path, |path| Ok(path.as_os_str().into()))?;
    let called = run.first().cloned().unwrap_or_else(|| description.argv[0].clone().into());
    let program = match programs::find(&called, environment.get("PATH"), &cwd) {
        Err(_) if called == "cotter" => cotter.clone(),
        found => found?,
    };
    if run.is_empty() {
        // A leading dash is how a shell is told that it is a login shell.
        run.push(format!("-{}", program.file_name().unwrap_or_default().display()).into());
    }

    let setting = Setting { variables: environment.variables(), cwd: cwd.clone() };
    bind(&setting, &folder, &mut run, &mut description)?;
    if let Some((agent, binding)) = life.conversation {
        spool::append(&folder.spool(), agent.name(), Signal::Found(binding.into()))
            .map_err(cannot("write", &folder.spool()))?;
    }
    let support = home.private("agents")?;
    // A command that is meant to run elsewhere is left to.
    let agents = AGENTS.iter().filter(|_| description.unbound.is_none());
    for (name, value) in agents.filter_map(|agent| agent.lookout(&setting, &support)) {
        environment.set(name, value);
    }
    environment.set(hooks::PROGRAM, cotter);
    environment.set(hooks::FOLDER, folder.path());

    let spawn = Spawn {
        session: folder.id.to_string(),
        program: program.into(),
        run: run.into_iter().map(OsText::from).collect(),
        argv: description.argv.clone(),
        env: draft.environment(environment, &cwd),
        cwd: cwd.into(),
        size,
        scrollback: home.config()?.scrollback,
        ring_size: None,
        preload: Bytes(life.preload),
        restore: life.earlier,
        group: description.group.clone(),
        ephemeral: description.ephemeral,
        is_interactive: description.agent.is_some()
            || description.is_login_shell
            || is_shell(&description.argv),
        umask: description.umask,
        open_files: description.open_files,
        description: serde_json::to_string(&description).map_err(std::io::Error::from)?,
    };
    let (client, holder) = draft.start(cotter, spawn)?;
    Ok(Launched { folder, description, client, holder })
}

/// The caller may be one of that agent's commands.
fn remove_traces(agent: &dyn Agent, environment: &mut Environment) {
    if agent.identity_variables().iter().any(|name| environment.get(name).is_some()) {
        for &(name, value) in agent.imposed_variables() {
            if environment.get(name).is_some_and(|set| set == value) {
                environment.remove(&[name]);
            }
        }
    }
    environment.remove(agent.identity_variables());
}

fn working_folder(given: &Path) -> Result<PathBuf> {
    // The dot makes this fail for a file, and for a folder that may not be entered.
    given
        .join(".")
        .metadata()
        .and_then(|_| given.canonicalize())
        .map_err(cannot("start in the folder", given))
}

/// Changes an agent's command line so that it tells the session which conversation it is in.
fn bind(
    setting: &Setting,
    session: &Folder,
    run: &mut Vec<OsString>,
    description: &mut Description,
) -> Result<()> {
    let Some((agent, arguments)) = cotter_agents::run_by(run) else { return Ok(()) };
    if let Err(unbound) = agent.command().check(arguments) {
        description.unbound = Some(unbound.to_string());
        return Ok(());
    }
    let (folders, settings_file) = (agent.folders(setting), session.agent_settings());
    description.agent = Some(AgentLink { name: agent.name().to_owned(), folders: folders.clone() });
    let start = run.len() - arguments.len();
    // These would take added options for their own. The agent is then bound as one typed by hand is.
    if run[..start].iter().any(|word| ["npm", "pnpm", "yarn"].iter().any(|name| word == name)) {
        return Ok(());
    }
    let launch = agent.launch(
        arguments,
        &Site { cwd: &setting.cwd, folder: &folders[0], settings_file: &settings_file },
    );
    if let Some(settings) = launch.settings {
        cotter_os::file::replace(&settings_file, settings.as_bytes())
            .map_err(cannot("write", &settings_file))?;
    }
    if let Some(conversation) = launch.conversation {
        spool::append(&session.spool(), agent.name(), conversation)
            .map_err(cannot("write", &session.spool()))?;
    }
    run.splice(start.., launch.arguments);
    Ok(())
}
