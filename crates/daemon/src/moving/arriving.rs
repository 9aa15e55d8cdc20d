//! The steps of a move on the machine that it comes to.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cotter_agents::{Agent, Binding, Setting};
use cotter_api::{Arrival, Berth, Code, NewSession, Offer, Problem};
use cotter_conversation::Key;
use cotter_git::{Preparation, Repository, luggage};
use cotter_session::environment::Environment;
use cotter_session::{Home, SessionId, cannot, programs};
use serde::{Deserialize, Serialize};

use super::placing::Cargo;
use super::{FILES, MANIFEST, Manifest, PACK, agent_named, conflict};
use crate::launch::Heritage;
use crate::session::{Session, State};
use crate::{Daemon, Result, archive, blocking, launch, login};

const ARRIVALS: &str = "arrivals";

/// All that it takes to start what has been laid out.
#[derive(Serialize, Deserialize)]
struct Record {
    manifest: Manifest,
    cwd: PathBuf,
    transcript: PathBuf,
    /// Of the transcript, as it came.
    length: u64,
    started_as: Option<SessionId>,
}

impl Record {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn write(&self, path: &Path) -> Result<()> {
        Ok(cotter_os::file::replace_durably(path, &serde_json::to_vec(self).map_err(conflict)?)
            .map_err(cannot("write", path))?)
    }

    /// It has been started, and has since been used or passed on.
    fn is_spent(&self, home: &Home) -> bool {
        let is_as_it_came = |id: &SessionId| {
            home.folder(id.clone())
                .description()
                .is_ok_and(|described| described.departure.is_none())
                && self.transcript.metadata().is_ok_and(|file| file.len() == self.length)
        };
        self.started_as.as_ref().is_some_and(|id| !is_as_it_came(id))
    }
}

/// Where each conversation that has been moved here goes on, by its id. Its transcript may name another machine's folder.
pub fn new_folders(home: &Home) -> HashMap<String, String> {
    let mut files: Vec<_> =
        fs::read_dir(home.path().join(ARRIVALS)).into_iter().flatten().flatten().collect();
    files.sort_by_key(|file| file.metadata().and_then(|file| file.modified()).ok());
    let started = files
        .iter()
        .filter_map(|file| Record::read(&file.path()))
        .filter(|record| record.started_as.is_some());
    started.map(|record| (record.manifest.conversation, record.cwd.display().to_string())).collect()
}

pub fn folder(daemon: &Daemon) -> Result<PathBuf> {
    Ok(daemon.home.private(ARRIVALS)?)
}

fn record_path(folder: &Path, id: &str) -> PathBuf {
    folder.join(format!("{}.json", id.replace(|sign: char| !sign.is_ascii_alphanumeric(), "")))
}

/// The one that runs or sleeps in a conversation.
async fn session_in(daemon: &Daemon, conversation: &str) -> Option<Arc<Session>> {
    let is_in_it = |state: &State| {
        !state.has_exited()
            && state.followed().is_some_and(|(_, binding)| binding.id == conversation)
    };
    daemon.sessions.all().await.into_iter().find(|session| session.state(is_in_it))
}

/// Returns the agent's folder and a login's variables, if the agent is here and the conversation is not in use.
async fn welcome(
    daemon: &Daemon,
    agent: &'static dyn Agent,
    conversation: &str,
) -> Result<(PathBuf, Environment)> {
    let (environment, program) =
        (Environment::new(&login::variables().await), agent.command().usual_name());
    if agent.verb().is_none()
        && programs::find(program.as_ref(), environment.get("PATH"), "/".as_ref()).is_err()
    {
        return Err(conflict(format!("{program} is not on the PATH of a login; install it")));
    }
    if let Some(session) = session_in(daemon, conversation).await {
        return Err(conflict(format!(
            "session {} is in that conversation already",
            session.description().name
        )));
    }
    let root = agent
        .folders(&Setting { variables: environment.variables(), cwd: "/".into() })
        .swap_remove(0);
    let folders = vec![(agent, root.clone())];
    match blocking(move || archive::in_use(&folders)).await?.contains(conversation) {
        true => Err(conflict(format!(
            "that conversation is open in a {program} outside cotter; quit that first"
        ))),
        false => Ok((root, environment)),
    }
}

pub async fn berth(daemon: &Daemon, offer: Offer) -> Result<Berth> {
    welcome(daemon, agent_named(&offer.agent)?, &offer.conversation).await?;
    blocking(move || {
        let first: PathBuf = launch::below_home(&offer.project).components().collect();
        let others = (2..100)
            .map(|number| format!("{}-{number}", first.display()).into())
            .take_while(|_| !offer.is_chosen);
        let takes = |project: PathBuf| {
            let is_empty = project.symlink_metadata().is_err()
                || project.read_dir().is_ok_and(|mut entries| entries.next().is_none());
            let commits = match is_empty || (!offer.is_repository && project.is_dir()) {
                true => Vec::new(),
                false => luggage::tips(&project, offer.root.as_ref()?)?,
            };
            Some(Berth { project, commits })
        };
        let taken = || {
            conflict(format!(
                "{} holds something else; choose another folder with --to",
                first.display()
            ))
        };
        [first.clone()].into_iter().chain(others).find_map(takes).ok_or_else(taken)
    })
    .await?
}

pub async fn unpack(daemon: &Daemon, mut parcel: File) -> Result<Arrival> {
    let (_one_at_a_time, folder) = (daemon.arriving.lock().await, folder(daemon)?);
    let scratch = tempfile::tempdir_in(&folder)?;
    let unpacked = scratch.path().to_owned();
    let read = move || {
        parcel.rewind()?;
        tar::Archive::new(parcel).unpack(&unpacked)?;
        std::io::Result::Ok(serde_json::from_slice::<Manifest>(&fs::read(
            unpacked.join(MANIFEST),
        )?)?)
    };
    let manifest = blocking(read).await?.map_err(|error| {
        Problem::new(
            Code::Invalid,
            format!("the parcel cannot be read: {error}; run `cotter move` again"),
        )
    })?;
    let checkout =
        manifest.luggage.as_ref().map(|luggage| luggage.fingerprint()).unwrap_or_default();
    let id =
        Key::of(&[&manifest.stamp, &checkout, &manifest.project.to_string_lossy()]).to_string();
    let (path, mut arrival) = (
        record_path(&folder, &id),
        Arrival { id, stamp: manifest.stamp.clone(), notes: manifest.notes.clone() },
    );
    if Record::read(&path).is_some_and(|record| !record.is_spent(&daemon.home)) {
        return Ok(arrival);
    }
    let agent = agent_named(&manifest.agent)?;
    let (root, login) = welcome(daemon, agent, &manifest.conversation).await?;
    let (config, variables) = (daemon.sessions.config(), login.variables());
    blocking(move || {
        let cargo = Cargo::check(agent, &manifest, scratch.path().join(FILES), root)?;
        let cwd = match &manifest.luggage {
            Some(luggage) => luggage
                .unpack(&scratch.path().join(PACK), &manifest.project, &manifest.name)
                .map_err(conflict)?,
            None => fs::create_dir_all(&manifest.project)
                .map(|()| manifest.project.clone())
                .map_err(cannot("create", &manifest.project))?,
        };
        let cwd = cwd.canonicalize()?;
        if manifest.luggage.is_some() {
            let prepare = |repository: Repository| {
                let (copy, setup) = config.worktrees.of(&repository.top);
                repository.prepare_here(&Preparation { copy, setup, variables })
            };
            let failure = Repository::around(&cwd).and_then(prepare).err();
            arrival.notes.extend(failure.map(|failure| failure.to_string()));
        }
        let transcript = cargo.place(&cwd)?;
        Record {
            length: transcript.metadata()?.len(),
            transcript,
            cwd,
            manifest: manifest.clone(),
            started_as: None,
        }
        .write(&path)?;
        Ok(arrival)
    })
    .await?
}

pub async fn open(daemon: &Daemon, id: &str) -> Result<Arc<Session>> {
    let (_one_at_a_time, path) = (daemon.arriving.lock().await, record_path(&folder(daemon)?, id));
    let record = Record::read(&path).ok_or_else(|| {
        Problem::new(Code::NotFound, "no such session has arrived; run `cotter move` again")
    })?;
    let Manifest { name, group, agent, conversation, command, .. } = record.manifest.clone();
    if let Some(session) = session_in(daemon, &conversation).await {
        return Ok(session);
    } else if record.is_spent(&daemon.home) {
        return Err(Problem::new(
            Code::StaleRequest,
            format!(
                "it has arrived, and has since ended or moved on; its conversation is {conversation}"
            ),
        ));
    }
    let agent = agent_named(&agent)?;
    welcome(daemon, agent, &conversation).await?;
    let command = command.into_iter().map(|word| std::ffi::OsString::from(word).into()).collect();
    let new = NewSession { group, ..NewSession::of(None, command, record.cwd.clone().into()) };
    let heritage =
        Heritage { name, conversation: (agent, Binding::new(&conversation, &record.transcript)) };
    let session = daemon.sessions.create_with(new, Some(heritage)).await?;
    // It runs, and an error would have the original taken back.
    Record { started_as: Some(session.folder.id.clone()), ..record }
        .write(&path)
        .unwrap_or_else(crate::log);
    Ok(session)
}
