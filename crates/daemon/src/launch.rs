//! Turns what a caller asks for into a running session.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Child;

use cotter_agents::{AGENTS, Agent, Site};
use cotter_api::NewSession;
use cotter_session::environment::Environment;
use cotter_session::{
    AgentLink, Client, Description, Draft, Error, Folder, Home, Result, cannot, programs,
};
use cotter_wire::{Millis, OsText, Spawn};

pub struct Launched {
    pub folder: Folder,
    pub description: Description,
    /// The program's output waits until this attaches or is dropped.
    pub client: Client,
    pub holder: Child,
}

pub fn launch(home: &Home, new: NewSession) -> Result<Launched> {
    let size = new.size.checked().map_err(|error| Error::Invalid(error.to_string()))?;
    let cwd = working_folder(new.cwd.as_os_str().as_ref())?;
    let cotter = Path::new(new.cotter.as_os_str());
    let mut environment = Environment::new(&new.env);
    AGENTS.into_iter().for_each(|agent| remove_traces(agent, &mut environment));

    let mut run: Vec<OsString> = new.command.iter().map(|word| word.as_os_str().into()).collect();
    if run.is_empty() {
        run.push(environment.get("SHELL").unwrap_or("/bin/sh".as_ref()).into());
    }
    let argv: Vec<String> = run.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let program = programs::find(&run[0], environment.get("PATH"), &cwd)?;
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
        agent: None,
        unbound: None,
    };
    if let Some(agent) = cotter_agents::run_by(&run[0]) {
        let folder =
            cotter_agents::folder_of(agent, |name| environment.get(name).map(Into::into), &cwd);
        bind(agent, folder, &cwd, cotter, &draft.folder, &mut run, &mut description)?;
    }

    let spawn = Spawn {
        session: draft.folder.id.to_string(),
        program: program.into(),
        run: run.into_iter().map(OsText::from).collect(),
        argv,
        env: draft.environment(environment, &cwd),
        cwd: cwd.into(),
        size,
        scrollback: new.scrollback,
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
    agent: &dyn Agent,
    folder: PathBuf,
    cwd: &Path,
    cotter: &Path,
    session: &Folder,
    run: &mut Vec<OsString>,
    description: &mut Description,
) -> Result<()> {
    let (spool, settings_file) = (session.spool(), session.agent_settings());
    let words =
        [cotter.to_str(), Some("hook"), spool.to_str()].into_iter().collect::<Option<Vec<_>>>();
    let Some(hook) = words.and_then(|words| shlex::try_join(words).ok()) else {
        description.unbound = Some("the path of cotter or of its state is not UTF-8".to_owned());
        return Ok(());
    };
    match agent.launch(
        &run[1..],
        &Site { cwd, folder: &folder, hook: &hook, settings_file: &settings_file },
    ) {
        Ok(launch) => {
            if let Some(settings) = launch.settings {
                cotter_os::file::replace(&settings_file, settings.as_bytes())
                    .map_err(cannot("write", &settings_file))?;
            }
            run.splice(1.., launch.arguments);
            let conversation = launch.binding.map(|binding| (binding.id, binding.path));
            description.agent =
                Some(AgentLink { name: agent.name().to_owned(), folder, conversation });
        }
        Err(unbound) => description.unbound = Some(unbound.to_string()),
    }
    Ok(())
}
