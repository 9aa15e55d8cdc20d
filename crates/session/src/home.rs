//! Where cotter keeps its state, and how sessions are found in it.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use cotter_os::file;
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

use crate::{
    Config, Departure, Description, Error, Folder, Name, Result, SessionId, cannot, environment,
};

#[derive(Clone, Debug)]
pub struct Home {
    state: PathBuf,
    config: PathBuf,
}

impl Home {
    /// Sockets live with the state, not in a temporary or runtime folder: cleaners and logout empty those.
    pub fn locate() -> Result<Self> {
        if let Some(home) = std::env::var_os(environment::HOME).filter(|home| !home.is_empty()) {
            return Ok(Self::at(std::path::absolute(home)?));
        }
        let no_home = || {
            Error::Invalid(
                "cannot tell where your home folder is; set HOME or COTTER_HOME".to_owned(),
            )
        };
        let xdg = Xdg::new().map_err(|_| no_home())?;
        let state = xdg.state_dir().ok_or_else(no_home)?.join("cotter");
        Ok(Self { state, config: xdg.config_dir().join("cotter/config.toml") })
    }

    pub fn at(folder: PathBuf) -> Self {
        Self { config: folder.join("config.toml"), state: folder }
    }

    pub fn path(&self) -> &Path {
        &self.state
    }

    pub fn config_path(&self) -> &Path {
        &self.config
    }

    pub fn config(&self) -> Result<Config> {
        Config::load(&self.config)
    }

    /// A folder of the state that only its owner can enter, made if need be.
    ///
    /// Whoever reaches a socket can run commands, and `COTTER_HOME` itself may be open to others.
    pub fn private(&self, name: &str) -> Result<PathBuf> {
        let folder = self.state.join(name);
        file::private_folder()
            .recursive(true)
            .create(&folder)
            .map_err(cannot("create", &folder))?;
        let metadata = fs::metadata(&folder).map_err(cannot("use", &folder))?;
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            return Err(Error::Invalid(format!(
                "{} belongs to another user; set COTTER_HOME to a folder of your own",
                folder.display()
            )));
        }
        if metadata.mode() & 0o077 != 0 {
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))
                .map_err(cannot("protect", &folder))?;
        }
        Ok(folder)
    }

    pub fn folder(&self, id: SessionId) -> Folder {
        Folder::new(self.state.join("sessions").join(id.as_str()), id)
    }

    /// Its time is when that agent last ran cotter's hook.
    pub fn last_hook(&self, agent: &str) -> PathBuf {
        self.state.join("agents").join(format!("{agent}.ran"))
    }

    /// Changes whenever a session starts or is renamed.
    pub fn names_folder(&self) -> PathBuf {
        self.state.join("names")
    }

    pub fn host_folder(&self, name: &str) -> PathBuf {
        self.state.join("hosts").join(name)
    }

    pub fn host_route(&self, name: &str) -> PathBuf {
        self.host_folder(name).join("route.json")
    }

    pub fn hosts(&self) -> Vec<String> {
        let entries = fs::read_dir(self.state.join("hosts")).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| self.host_route(name).exists())
            .collect()
    }

    /// Includes any that are still starting, and so have no description yet.
    pub fn ids(&self) -> Vec<SessionId> {
        let entries = fs::read_dir(self.state.join("sessions")).into_iter().flatten().flatten();
        entries.filter_map(|entry| SessionId::parse(entry.file_name().to_str()?)).collect()
    }

    /// A session by its id, else its name, else the start of its id.
    pub fn find(&self, wanted: &str) -> Result<Folder> {
        let by_id = SessionId::parse(wanted).map(|id| self.folder(id)).filter(Folder::exists);
        if let Some(folder) = by_id.or_else(|| self.claimant(&wanted.parse().ok()?)) {
            return Ok(folder);
        }
        let all = self.ids().into_iter().map(|id| self.folder(id));
        let described: Vec<_> =
            all.filter_map(|folder| Some((folder.description().ok()?, folder))).collect();
        // The session that claimed the name last has been removed or renamed.
        let named = described.iter().filter(|(description, _)| description.name.as_str() == wanted);
        if let Some((_, folder)) = named.max_by_key(|(description, _)| description.created_at) {
            return Ok(folder.clone());
        }
        let folders = described.into_iter().map(|(_, folder)| folder);
        let mut found: Vec<_> = folders
            .filter(|folder| !wanted.is_empty() && folder.id.as_str().starts_with(wanted))
            .collect();
        if found.len() > 1 {
            let ids = found.iter().map(|folder| folder.id.to_string()).collect();
            return Err(Error::Ambiguous { prefix: wanted.to_owned(), ids });
        }
        found.pop().ok_or_else(|| Error::NotFound(wanted.to_owned()))
    }

    fn claimant(&self, name: &Name) -> Option<Folder> {
        let target = fs::read_link(self.names_folder().join(name.as_str())).ok()?;
        let folder = self.folder(SessionId::parse(target.file_name()?.to_str()?)?);
        (folder.description().ok()?.name == *name).then_some(folder)
    }

    pub(crate) fn lock_names(&self) -> Result<Names<'_>> {
        let folder = self.private("names")?;
        let lock = File::open(&folder)
            .and_then(|lock| lock.lock().map(|()| lock))
            .map_err(cannot("lock", &folder))?;
        Ok(Names { home: self, lock })
    }

    pub fn rename(&self, folder: &Folder, name: Name) -> Result<()> {
        let names = self.lock_names()?;
        if names.owner(&name).is_some_and(|other| other.id != folder.id) {
            return Err(Error::NameTaken(name.to_string()));
        }
        let mut description = folder.description()?;
        let old = std::mem::replace(&mut description.name, name);
        folder.describe(&description)?;
        names.tidy(&old);
        names.claim(&description.name, &folder.id)
    }

    /// Notes that a session's agent has gone to another folder.
    pub fn relocate(&self, folder: &Folder, cwd: String) -> Result<Description> {
        let _no_renaming = self.lock_names()?;
        let before = folder.description()?;
        let description =
            Description { began_in: before.began_in.or(Some(before.cwd)), cwd, ..before };
        folder.describe(&description).map(|()| description)
    }

    /// Ends a session that sleeps. Returns whether it did.
    pub fn dismiss(&self, folder: &Folder) -> Result<bool> {
        let _no_waking = self.lock_names()?;
        let is_asleep = folder.is_asleep();
        if is_asleep {
            folder.describe(&Description { is_dismissed: true, ..folder.description()? })?;
        }
        Ok(is_asleep)
    }

    /// Gives a session up to another machine, or takes that back. `None` if it is no longer as it was `seen`.
    pub fn set_departure(
        &self,
        folder: &Folder,
        seen: &Description,
        departure: Option<Departure>,
    ) -> Result<Option<Description>> {
        let _no_waking = self.lock_names()?;
        if folder.description()? != *seen || folder.holder().is_some() {
            return Ok(None);
        }
        let description = Description { departure, ..seen.clone() };
        folder.describe(&description).map(|()| Some(description))
    }

    /// Removes what is left of a session, unless it runs. Returns whether it did.
    pub fn forget(&self, folder: &Folder, name: &Name) -> Result<bool> {
        let no_waking = self.names_folder().exists().then(|| self.lock_names()).transpose()?;
        if folder.holder().is_some() {
            return Ok(false);
        }
        if folder.path().exists() {
            fs::remove_dir_all(folder.path()).map_err(cannot("remove", folder.path()))?;
        }
        no_waking.inspect(|names| names.tidy(name));
        Ok(true)
    }
}

/// The right to hand out names. Each is a link to the session that claimed it last.
pub(crate) struct Names<'a> {
    home: &'a Home,
    lock: File,
}

impl Names<'_> {
    /// The session that has it, and runs or sleeps.
    pub fn owner(&self, name: &Name) -> Option<Folder> {
        self.home.claimant(name).filter(|folder| folder.holder().is_some() || folder.is_asleep())
    }

    pub fn claim(&self, name: &Name, id: &SessionId) -> Result<()> {
        let link = self.home.names_folder().join(name.as_str());
        file::replace_symlink(&link, &Path::new("../sessions").join(id.as_str()))
            .map_err(cannot("create", &link))
    }

    fn tidy(&self, name: &Name) {
        if self.home.claimant(name).is_none() {
            let _ = fs::remove_file(self.home.names_folder().join(name.as_str()));
        }
    }
}

impl Drop for Names<'_> {
    fn drop(&mut self) {
        // A child that another thread has just forked shares the lock until it execs.
        let _ = self.lock.unlock();
    }
}
