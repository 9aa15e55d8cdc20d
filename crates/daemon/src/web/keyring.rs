//! All that is stored of the web: how it is served, and who has access. Secrets are kept as hashes.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use cotter_api::{Code, Grant, GrantKind, Problem, Serving, Subscription, Token};
use cotter_session::{Home, SessionId};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use crate::session::sleep_till;
use crate::{Result, locked};

const FORMAT: u32 = 1;
const MOST_GRANTS: usize = 1000;
const MOST_INVITATIONS: usize = 20;
const LONGEST_NAME: usize = 100;
const INVITATION_TIME: SignedDuration = SignedDuration::from_mins(5);
/// Crockford's digits, of which none looks like another.
const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stored {
    format: u32,
    pub serving: Option<Serving>,
    pub entries: Vec<Entry>,
    /// The hash of each code, and when it expires.
    invitations: Vec<(String, Timestamp)>,
    /// The private key that signs pushes.
    pub push_key: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub grant: Grant,
    hash: String,
    pub subscription: Option<Subscription>,
}

pub struct Keyring {
    home: Home,
    /// One that cannot be read lets nobody in, and is never written over.
    stored: Mutex<Result<Stored>>,
    changes: watch::Sender<()>,
    wrong_codes: Mutex<Guesses>,
    wrong_tokens: Mutex<Guesses>,
}

/// The times of the latest wrong ones. Behind a proxy all callers look alike, so they are counted together.
#[derive(Default)]
struct Guesses(VecDeque<Instant>);

impl Guesses {
    const MOST: usize = 10;
    const WINDOW: Duration = Duration::from_secs(60);

    fn check(&mut self) -> Result<()> {
        self.0.retain(|at| at.elapsed() < Self::WINDOW);
        let refusal = || {
            Problem::new(Code::TooMany, "there were too many wrong guesses; try again in a minute")
        };
        (self.0.len() < Self::MOST).then_some(()).ok_or_else(refusal)
    }

    fn count(&mut self, message: &str) -> Problem {
        self.0.push_back(Instant::now());
        Problem::new(Code::Unauthorized, message)
    }
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Problem::new(Code::Failed, error))?;
    Ok(bytes)
}

pub fn random_word<const N: usize>() -> Result<String> {
    Ok(random::<N>()?.into_iter().map(|byte| char::from(DIGITS[usize::from(byte % 32)])).collect())
}

fn hash(secret: &str) -> String {
    format!("{:x}", Sha256::digest(secret))
}

/// However it was typed.
fn hash_of_code(code: &str) -> String {
    let code = code.to_uppercase().replace('O', "0").replace(['I', 'L'], "1");
    hash(&code.replace(|sign: char| !sign.is_ascii_alphanumeric(), ""))
}

fn is_current(grant: &Grant) -> bool {
    grant.expires_at.is_none_or(|at| Timestamp::now() < at)
}

fn path(home: &Home) -> PathBuf {
    home.path().join("web/access.json")
}

fn load(home: &Home) -> Result<Stored> {
    let path = path(home);
    let unreadable = |why: String| {
        Problem::new(
            Code::Failed,
            format!("{} {why}; moving it away signs out every device", path.display()),
        )
    };
    let stored: Stored = match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Stored::default()),
        Err(error) => return Err(unreadable(format!("cannot be read ({error})"))),
        Ok(bytes) => serde_json::from_slice(&bytes)
            .map_err(|error| unreadable(format!("is damaged ({error})")))?,
    };
    (stored.format <= FORMAT)
        .then_some(stored)
        .ok_or_else(|| unreadable("is from a newer cotter".to_owned()))
}

/// What a new grant may do.
#[derive(Default)]
pub struct Limits {
    pub session: Option<SessionId>,
    pub read_only: bool,
    pub expires_at: Option<Timestamp>,
}

impl Stored {
    pub fn entry(&mut self, id: &str) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.grant.id == id)
    }

    fn add(&mut self, kind: GrantKind, name: Option<String>, limits: Limits) -> Result<Token> {
        if self.entries.len() >= MOST_GRANTS {
            let message = format!(
                "there are {MOST_GRANTS} devices and tokens already; `cotter devices revoke` removes one"
            );
            return Err(Problem::new(Code::Conflict, message));
        }
        let (id, token) =
            (random_word::<8>()?.to_lowercase(), format!("cotter_{}", random_word::<48>()?));
        let name = name.unwrap_or_default().chars().take(LONGEST_NAME).collect();
        let Limits { session, read_only, expires_at } = limits;
        let grant = Grant {
            id: id.clone(),
            kind,
            name,
            session,
            read_only,
            created_at: Timestamp::now(),
            expires_at,
            used_at: None,
        };
        self.entries.push(Entry { grant, hash: hash(&token), subscription: None });
        Ok(Token { id, token })
    }
}

impl Keyring {
    pub fn open(home: Home) -> Self {
        Self {
            stored: load(&home).into(),
            home,
            changes: watch::Sender::new(()),
            wrong_codes: Mutex::default(),
            wrong_tokens: Mutex::default(),
        }
    }

    pub fn read<T>(&self, look: impl FnOnce(&mut Stored) -> T) -> Result<T> {
        let mut stored = locked(&self.stored);
        if stored.is_err() {
            *stored = load(&self.home);
        }
        stored.as_mut().map(look).map_err(|problem| problem.clone())
    }

    /// It waits for the disk, so that a request that is dropped cannot leave the file and memory apart.
    pub fn change<T>(&self, edit: impl FnOnce(&mut Stored) -> Result<T>) -> Result<T> {
        let result = self.read(|stored| {
            let mut next = Stored { format: FORMAT, ..stored.clone() };
            next.entries.retain(|entry| is_current(&entry.grant));
            next.invitations.retain(|&(_, expires_at)| Timestamp::now() < expires_at);
            let result = edit(&mut next)?;
            self.home.private("web")?;
            let (path, json) =
                (path(&self.home), serde_json::to_vec_pretty(&next).map_err(std::io::Error::from)?);
            cotter_os::file::replace_durably(&path, &json)
                .map_err(cotter_session::cannot("write", &path))?;
            *stored = next;
            Ok(result)
        })?;
        self.changes.send_replace(());
        result
    }

    pub fn grants(&self) -> Result<Vec<Grant>> {
        self.read(|stored| {
            stored.entries.iter().map(|entry| entry.grant.clone()).filter(is_current).collect()
        })
    }

    pub fn create_token(&self, name: Option<String>, limits: Limits) -> Result<Token> {
        self.change(|stored| stored.add(GrantKind::Token, name, limits))
    }

    pub fn revoke(&self, id: &str) -> Result<Grant> {
        self.change(|stored| {
            let found =
                stored.entries.iter().position(|entry| entry.grant.id.eq_ignore_ascii_case(id));
            let unknown = || {
                Problem::new(
                    Code::NotFound,
                    format!("no device or token has the id {id:?}; `cotter devices` lists them"),
                )
            };
            Ok(stored.entries.remove(found.ok_or_else(unknown)?).grant)
        })
    }

    /// A code of 60 bits, and when it expires.
    pub fn invite(&self) -> Result<(String, Timestamp)> {
        let code = [random_word::<4>()?, random_word::<4>()?, random_word::<4>()?].join("-");
        let expires_at = Timestamp::now() + INVITATION_TIME;
        self.change(|stored| {
            stored.invitations.push((hash_of_code(&code), expires_at));
            stored.invitations.drain(..stored.invitations.len().saturating_sub(MOST_INVITATIONS));
            Ok(())
        })?;
        // Or a stranger's guesses would keep the owner out.
        *locked(&self.wrong_codes) = Guesses::default();
        Ok((code, expires_at))
    }

    pub fn log_in(&self, code: &str, name: Option<String>) -> Result<Token> {
        let (mut guesses, hash) = (locked(&self.wrong_codes), hash_of_code(code));
        guesses.check()?;
        self.change(|stored| {
            let found = stored.invitations.iter().position(|(known, _)| *known == hash);
            let wrong = "that code is wrong, used or over five minutes old; `cotter web` or `cotter pair` gives a new one";
            stored.invitations.remove(found.ok_or_else(|| guesses.count(wrong))?);
            stored.add(GrantKind::Device, name, Limits::default())
        })
    }

    /// A right token is never held up by others' guesses: it is too long to be found by any number of them.
    pub fn authenticate(&self, token: &str) -> Result<Grant> {
        let (hash, now) = (hash(token), Timestamp::now());
        let found = self.read(|stored| {
            let entry = stored
                .entries
                .iter_mut()
                .find(|entry| entry.hash == hash && is_current(&entry.grant))?;
            Some((entry.grant.used_at.replace(now), entry.grant.clone()))
        })?;
        let Some((last_used, grant)) = found else {
            let mut guesses = locked(&self.wrong_tokens);
            guesses.check()?;
            return Err(guesses.count("that token is wrong, revoked or expired; `cotter web` or `cotter token create` gives a new one"));
        };
        let hour = |time: Timestamp| time.as_second() / 3600;
        if last_used.map(hour) != Some(hour(now)) {
            let _ = self.change(|_| Ok(()));
        }
        Ok(grant)
    }

    /// Returns once it is revoked or has expired.
    pub async fn lapse_of(&self, grant: &Grant) {
        let mut changes = self.changes.subscribe();
        let revoked = async {
            while self.read(|stored| stored.entry(&grant.id).is_some()).unwrap_or(false)
                && changes.changed().await.is_ok()
            {}
        };
        tokio::select! {
            () = revoked => {}
            () = sleep_till(grant.expires_at) => {}
        }
    }
}
