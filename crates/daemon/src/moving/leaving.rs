//! The steps of a move on the machine that it leaves.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cotter_agents::again::{again, portable};
use cotter_agents::transcript::Tail;
use cotter_agents::{Agent, Binding};
use cotter_api::{Berth, Offer};
use cotter_conversation::Key;
use cotter_export::holds_secret;
use cotter_git::{Luggage, Repository, luggage};
use cotter_session::{Departure, Description, Folder};

use super::{FILES, MANIFEST, Manifest, PACK, conflict};
use crate::session::{Session, State};
use crate::{Daemon, Result, archive, blocking};

const HOLDS_CREDENTIAL: &str =
    "one of its options holds a credential; put that in a file, and resume it with the file's name";

struct Traveller {
    folder: Folder,
    description: Description,
    agent: &'static dyn Agent,
    binding: Binding,
    /// The agent's own folder, which holds all of `files`.
    root: PathBuf,
    files: Vec<PathBuf>,
    argv: Vec<String>,
    cwd: PathBuf,
}

impl Traveller {
    async fn of(session: &Session) -> Result<Self> {
        session.catch_up().await;
        let (folder, conversation, folders) =
            (session.folder.clone(), session.state(State::conversation), session.agent_folders());
        let last_cwd = folder.record().ok().and_then(|record| record.cwd);
        blocking(move || {
            let description = folder.description()?;
            let stays = |why: &str| {
                conflict(format!("session {} cannot be moved: {why}", description.name))
            };
            let (argv, cwd) = match folder.typed() {
                _ if description.agent.is_some() => (description.argv.clone(), None),
                Some(typed) => (typed.argv, typed.cwd),
                None => return Err(stays("it runs no agent")),
            };
            let (agent, binding) =
                conversation.filter(|(_, binding)| binding.path.exists()).ok_or_else(|| {
                    stays("it has no conversation yet; `cotter new --host` starts one there")
                })?;
            let own = cotter_agents::Setting::own();
            let mut roots = folders.into_iter().map(|(_, root)| root).chain(agent.folders(&own));
            let root = roots
                .find(|root| binding.path.starts_with(root))
                .ok_or_else(|| stays("its transcript is outside its agent's folder"))?;
            let files = agent.belongings(&root, &binding);
            if files.is_empty() {
                return Err(stays(&format!(
                    "cotter cannot carry this conversation of {}",
                    agent.name()
                )));
            }
            // To leave such an option out could lift a limit that it sets too.
            let carried = portable(&argv, &binding.id).unwrap_or_default().0;
            let value = |word: &'_ String| word.split_once('=').unwrap_or_default().1.to_owned();
            if carried.iter().any(|word| holds_secret(word) || holds_secret(&value(word))) {
                return Err(stays(HOLDS_CREDENTIAL));
            }
            let has_wandered = description.began_in.is_none()
                && again(&argv, None).is_some_and(|again| again.had_moved);
            let cwd =
                cwd.or(last_cwd.filter(|_| has_wandered)).unwrap_or(description.cwd.clone()).into();
            Ok(Self { folder, description, agent, binding, root, files, argv, cwd })
        })
        .await?
    }

    /// Changes once it has been woken, or its conversation has gone on in any other way.
    fn stamp(&self) -> String {
        let sizes: Vec<_> =
            self.files.iter().map(|file| file.metadata().map(|file| file.len()).ok()).collect();
        Key::of(&[self.folder.id.as_str(), &format!("{:?} {sizes:?}", self.description.woken_at)])
            .to_string()
    }

    fn repository(&self) -> Result<Option<Repository>> {
        match Repository::around(&self.cwd) {
            Err(cotter_git::Error::NoRepository(_)) => Ok(None),
            found => found.map(Some).map_err(conflict),
        }
    }

    fn titles(&self) -> Vec<String> {
        let mut titles = Vec::new();
        if let Some(file) = self.agent.title_file(&self.binding.path) {
            let is_own = |record: &str| {
                self.agent.title_in(record).is_some_and(|(id, _)| id == self.binding.id)
            };
            Tail::new(file).read(&mut |record| {
                titles.extend(is_own(record).then(|| record.trim_end().to_owned()))
            });
        }
        titles
    }

    fn pack(&self, berth: Berth) -> Result<File> {
        let (mut parcel, stamp) =
            (tar::Builder::new(tempfile::tempfile_in(self.folder.path())?), self.stamp());
        let (command, withheld) = portable(&self.argv, &self.binding.id)
            .ok_or_else(|| conflict("its command runs no agent"))?;
        let mut notes: Vec<_> = withheld
            .iter()
            .map(|option| format!("{option} may hold a credential, and stayed behind"))
            .collect();
        let luggage = if self.repository()?.is_some() {
            let pack = tempfile::NamedTempFile::new_in(self.folder.path())?;
            let luggage =
                Luggage::pack(&self.cwd, &berth.commits, pack.reopen()?).map_err(conflict)?;
            parcel.append_path_with_name(pack.path(), PACK)?;
            Some(luggage)
        } else {
            notes.push(format!(
                "{} is in no git repository, so its files stayed behind",
                self.cwd.display()
            ));
            None
        };
        let files: Vec<PathBuf> = self
            .files
            .iter()
            .filter_map(|file| Some(file.strip_prefix(&self.root).ok()?.to_owned()))
            .collect();
        for file in &files {
            parcel.append_path_with_name(self.root.join(file), Path::new(FILES).join(file))?;
        }
        let manifest = Manifest {
            name: self.description.name.to_string(),
            group: self.description.group.clone(),
            agent: self.agent.name().to_owned(),
            conversation: self.binding.id.clone(),
            project: berth.project,
            titles: self.titles(),
            stamp,
            command,
            luggage,
            files,
            notes,
        };
        let (json, mut header) =
            (serde_json::to_vec(&manifest).map_err(conflict)?, tar::Header::new_gnu());
        header.set_size(json.len() as u64);
        header.set_mode(0o600);
        parcel.append_data(&mut header, MANIFEST, &json[..])?;
        Ok(parcel.into_inner()?)
    }
}

pub async fn offer(session: &Session) -> Result<Offer> {
    let traveller = Traveller::of(session).await?;
    let departure = traveller.description.departure.clone();
    if departure.is_none() && !session.queue.pending().is_empty() {
        return Err(conflict(format!(
            "session {} has prompts queued; `cotter queue` lists and cancels them",
            traveller.description.name
        )));
    }
    blocking(move || {
        let repository = traveller.repository()?;
        repository
            .iter()
            .filter(|_| departure.is_none())
            .try_for_each(|_| luggage::check(&traveller.cwd))
            .map_err(conflict)?;
        let top = repository.as_ref().map_or(&traveller.cwd, |repository| &repository.top);
        let below_home = std::env::home_dir()
            .and_then(|home| Some(top.strip_prefix(home.canonicalize().ok()?).ok()?.to_owned()));
        Ok(Offer {
            agent: traveller.agent.name().to_owned(),
            conversation: traveller.binding.id.clone(),
            project: below_home.unwrap_or_else(|| top.file_name().unwrap_or_default().into()),
            is_chosen: false,
            is_repository: repository.is_some(),
            root: luggage::root(&traveller.cwd),
            departure,
        })
    })
    .await?
}

pub async fn pack(session: &Session, berth: Berth) -> Result<File> {
    session.sleep().await?;
    let traveller = Traveller::of(session).await?;
    blocking(move || traveller.pack(berth)).await?
}

pub async fn depart(
    daemon: &Daemon,
    session: &Arc<Session>,
    departure: Option<Departure>,
) -> Result<()> {
    let _no_waking = session.turnover.lock().await;
    let (traveller, home) = (Traveller::of(session).await?, daemon.home.clone());
    let is_rival = |other: &Arc<Session>| {
        !Arc::ptr_eq(other, session)
            && !other.has_ended()
            && other.view().conversation.as_ref() == Some(&traveller.binding.id)
    };
    let has_rival =
        daemon.sessions.all().await.iter().any(is_rival) || !session.queue.pending().is_empty();
    let description = blocking(move || {
        let name = &traveller.description.name;
        let changed = || {
            conflict(format!(
                "session {name} has gone on here meanwhile, so it stays; nothing runs on the other machine"
            ))
        };
        let is_in_use = || {
            has_rival
                || archive::in_use(&vec![(traveller.agent, traveller.root.clone())])
                    .contains(&traveller.binding.id)
        };
        if departure
            .as_ref()
            .is_some_and(|departure| departure.stamp != traveller.stamp() || is_in_use())
        {
            return Err(changed());
        }
        home.set_departure(&traveller.folder, &traveller.description, departure)?
            .ok_or_else(changed)
    });
    let description = description.await??;
    session.update(|state| state.description = description);
    session.reread_ending();
    Ok(())
}
