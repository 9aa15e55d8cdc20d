//! The session that a word names, here or on a host.

use cotter_hosts::{LOCAL, split};
use cotter_session::{Error, Folder, Home, Result, SessionId};

pub enum Target {
    Here(Folder),
    /// As it was given, for the daemon to pass on.
    Afar(String),
}

impl Target {
    pub fn find(home: &Home, wanted: &str) -> Result<Self> {
        match split(wanted) {
            (Some(LOCAL), own) => home.find(own).map(Self::Here),
            (Some(_), _) => Ok(Self::Afar(wanted.to_owned())),
            (None, _) => match home.find(wanted) {
                // A whole id needs no host's name.
                Err(Error::NotFound(_))
                    if SessionId::parse(wanted).is_some() && !home.hosts().is_empty() =>
                {
                    Ok(Self::Afar(wanted.to_owned()))
                }
                found => found.map(Self::Here),
            },
        }
    }

    /// What the API calls it.
    pub fn address(&self) -> &str {
        match self {
            Self::Here(folder) => folder.id.as_str(),
            Self::Afar(address) => address,
        }
    }
}

pub fn address(home: &Home, wanted: &str) -> Result<String> {
    Target::find(home, wanted).map(|target| target.address().to_owned())
}
