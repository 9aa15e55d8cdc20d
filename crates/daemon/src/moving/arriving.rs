//! The steps of a move on the machine that it comes to.

use std::fs::{self, File};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cotter_agents::{Agent, Binding, Setting};
use cotter_api::{Arrival, Berth, Code, NewSession, Offer, Problem};
use cotter_conversation::Key;
use cotter_git::luggage;
use cotter_session::environment::Environment;
use cotter_session::{cannot, programs};
use serde::{Deserialize, Serialize};

use super::placing::Cargo;
use super::{FILES, MANIFEST, Manifest, PACK, agent_named, conflict};
use crate::launch::Heritage;
use crate::session::{Session, State};
use crate::{Daemon, Result, archive, blocking, launch, login};

/// All that it takes to start what has been laid out.
#[derive(Serialize, Deserialize)]
struct Record {
    manifest: Manifest,
    cwd: PathBuf,
    transcript: PathBuf,
}

pub fn folder(daemon: &Daemon) -> Result<PathBuf> {
    Ok(daemon.home.private("arrivals")?)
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

/// Returns the agent's folder, if the agent is here and the conversation is not in use.
async fn welcome(
    daemon: &Daemon,
    agent: &'static dyn Agent,
    conversation: &str,
) -> Result<PathBuf> {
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
        false => Ok(root),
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
        Problem::new(Code::Invalid, format!("the parcel cannot be read: {error}"))
    })?;
    let checkout =
        manifest.luggage.as_ref().map(|luggage| luggage.fingerprint()).unwrap_or_default();
    let id =
        Key::of(&[&manifest.stamp, &checkout, &manifest.project.to_string_lossy()]).to_string();
    let (path, arrival) = (
        record_path(&folder, &id),
        Arrival { id, stamp: manifest.stamp.clone(), notes: manifest.notes.clone() },
    );
    if path.exists() {
        return Ok(arrival);
    }
    let agent = agent_named(&manifest.agent)?;
    let root = welcome(daemon, agent, &manifest.conversation).await?;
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
        let record = Record { transcript: cargo.place(&cwd)?, cwd, manifest: manifest.clone() };
        cotter_os::file::replace_durably(&path, &serde_json::to_vec(&record).map_err(conflict)?)
            .map_err(cannot("write", &path))?;
        Ok(arrival)
    })
    .await?
}

pub async fn open(daemon: &Daemon, id: &str) -> Result<Arc<Session>> {
    let _one_at_a_time = daemon.arriving.lock().await;
    let json = fs::read(record_path(&folder(daemon)?, id))
        .map_err(|_| Problem::new(Code::NotFound, "no such session has arrived"))?;
    let Record { manifest, cwd, transcript } = serde_json::from_slice(&json).map_err(conflict)?;
    if let Some(session) = session_in(daemon, &manifest.conversation).await {
        return Ok(session);
    }
    let agent = agent_named(&manifest.agent)?;
    welcome(daemon, agent, &manifest.conversation).await?;
    let command = manifest
        .command
        .into_iter()
        .chain(agent.arrival_options().iter().map(|&word| word.into()))
        .map(Into::into);
    let new = NewSession {
        group: manifest.group,
        ..NewSession::of(
            None,
            command.map(|word: std::ffi::OsString| word.into()).collect(),
            cwd.into(),
        )
    };
    let heritage = Heritage {
        name: manifest.name,
        conversation: (agent, Binding::new(&manifest.conversation, transcript)),
    };
    daemon.sessions.create_with(new, Some(heritage)).await
}
