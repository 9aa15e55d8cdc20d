//! Turns what a caller asks for into a running session.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Child;

use cotter_agents::{AGENTS, Agent, Setting, Site, hooks, spool};
use cotter_api::NewSession;
use cotter_session::environment::Environment;
use cotter_session::{
    AgentLink, Client, Description, Draft, Error, Folder, Home, Result, cannot, programs,
};
use cotter_wire::{Millis, OsText, Size, Spawn};

const USUAL_SIZE: Size = Size::new(120, 40);

pub struct Launched {
    pub folder: Folder,
    pub description: Description,
    /// The program's output waits until this attaches or is dropped.
    pub client: Client,
    pub holder: Child,
}

pub fn launch(home: &Home, new: NewSession) -> Result<Launched> {
    let config = home.config()?;
    let size = new
        .size
        .unwrap_or(USUAL_SIZE)
        .checked()
        .map_err(|error| Error::Invalid(error.to_string()))?;
    let cwd = working_folder(new.cwd.as_os_str().as_ref())?;
    let cotter = &new.cotter.map_or_else(programs::own_path, |path| Ok(path.as_os_str().into()))?;

    let mut environment = Environment::new(&new.env.unwrap_or_default());
    AGENTS.into_iter().for_each(|agent| remove_traces(agent, &mut environment));

    let mut run: Vec<OsString> = new.command.iter().map(|word| word.as_os_str().into()).collect();
    if run.is_empty() {
        run.push(environment.get("SHELL").unwrap_or("/bin/sh".as_ref()).into());
    }
    let argv: Vec<String> = run.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let program = match programs::find(&run[0], environment.get("PATH"), &cwd) {
        Err(_) if run[0] == "cotter" => cotter.clone(),
        found => found?,
    };
    if new.command.is_empty() {
        // A leading dash is how a shell is told that it is a login shell.
        run[0] = format!("-{}", program.file_name().unwrap_or_default().display()).into();
    }

    let draft = Draft::new(home, new.name, &argv[0])?;
    let mut description = Description {
        name: draft.name.clone(),
        argv: argv.clone(),
        cwd: cwd.to_string_lossy().into_owned(),
        group: new.group.clone(),
        ephemeral: new.ephemeral,
        created_at: Millis::now(),
        parent: new.parent,
        agent: None,
        unbound: None,
    };
    let setting = Setting { variables: environment.variables(), cwd: cwd.clone() };
    bind(&setting, &draft.folder, &mut run, &mut description)?;
    let support = home.private("agents")?;
    for (name, value) in AGENTS.iter().filter_map(|agent| agent.lookout(&setting, &support)) {
        environment.set(name, value);
    }
    environment.set(hooks::PROGRAM, cotter);
    environment.set(hooks::FOLDER, draft.folder.path());

    let spawn = Spawn {
        session: draft.folder.id.to_string(),
        program: program.into(),
        run: run.into_iter().map(OsText::from).collect(),
        argv,
        env: draft.environment(environment, &cwd),
        cwd: cwd.into(),
        size,
        scrollback: config.scrollback,
        ring_size: None,
        preload: Default::default(),
        restore: None,
        group: new.group,
        ephemeral: new.ephemeral,
        umask: new.umask,
        open_files: new.open_files,
        description: serde_json::to_string(&description).map_err(std::io::Error::from)?,
    };
    let folder = draft.folder.clone();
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
    if run[..start]
        .iter()
        .any(|word| ["npm", "pnpm", "yarn", "-p", "--package"].iter().any(|name| word == name))
    {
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
