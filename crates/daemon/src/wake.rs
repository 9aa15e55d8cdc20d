//! Starts a sleeping session again: under its own id, from what its folder holds.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cotter_agents::again::{again, transplanted};
use cotter_agents::spool::{Entry, Heard, Lead, Spool};
use cotter_agents::transcript::Transcript;
use cotter_agents::{Agent, Binding, Setting};
use cotter_api::{Code, Problem, Wake};
use cotter_conversation::{Cursor, Kind, Kinds, Selection};
use cotter_os::process;
use cotter_session::environment::{self, Environment};
use cotter_session::{Description, Draft, Folder, Home, Typed};
use cotter_wire::{Info, Millis};
use jiff::{SignedDuration, Timestamp};

use crate::launch::{self, Launched, Life};
use crate::session::timestamp;
use crate::{Result, archive, blocking, login};

/// Bytes of scrollback that are drawn again. A holder's frame must hold them in base64.
const LONGEST_PRELOAD: usize = 5 << 20;

type Conversation = (&'static dyn Agent, Binding);

struct Sleeper {
    folder: Folder,
    description: Description,
    /// The folder that its program was last in.
    last_cwd: Option<String>,
    environment: Environment,
    notes: Vec<String>,
}

/// `None` if it is awake already.
pub async fn wake(home: &Home, folder: Folder, asked: Wake) -> Result<Option<Launched>> {
    if folder.holder().is_some() {
        return Ok(None);
    }
    let description = folder.description()?;
    let waker = Environment::new(asked.env.as_deref().unwrap_or_default());
    let variables =
        folder.typed().and_then(|typed| typed.variables).unwrap_or(description.variables.clone());
    let (mut environment, mut missing) = variables.restore(&[&waker]);
    if asked.env.is_none() || !missing.is_empty() {
        let login = Environment::new(&login::variables().await);
        (environment, missing) =
            variables.restore(&[&waker, &login][usize::from(asked.env.is_none())..]);
    }
    let notes = (!missing.is_empty())
        .then(|| format!("woken without these variables: {}", missing.join(", ")));
    let (home, sleeper) = (
        home.clone(),
        Sleeper {
            folder,
            description,
            last_cwd: None,
            environment,
            notes: notes.into_iter().collect(),
        },
    );
    blocking(move || sleeper.wake(&home, asked)).await?
}

fn has_prompt(agent: &'static dyn Agent, binding: &Binding) -> bool {
    let spoken = Selection {
        kinds: Kinds::NONE.with(Kind::User).with(Kind::Assistant),
        limit: Some(0),
        ..Selection::default()
    };
    let first = Transcript::new(agent, binding.clone()).read_some(Cursor::default(), &spoken, 1);
    first.ok().flatten().is_some_and(|batch| !batch.events.is_empty())
}

fn refuse<T>(message: String) -> Result<T> {
    Err(Problem::new(Code::Conflict, message))
}

impl Sleeper {
    fn wake(mut self, home: &Home, asked: Wake) -> Result<Option<Launched>> {
        // It holds the lock on names, so of two wakers the second finds it awake.
        let Some(draft) = Draft::again(home, self.folder.clone())? else { return Ok(None) };
        let record = self.folder.record().ok();
        self.description = self.folder.description()?;
        self.last_cwd = record.as_ref().and_then(|record| record.cwd.clone());
        let near = asked.near.as_ref().map_or("/".as_ref(), |near| Path::new(near.as_os_str()));
        let (command, cwd, conversation) =
            self.plan(record.as_ref().map(|record| &record.info), asked.rerun, near)?;

        let size = asked
            .size
            .or(record.as_ref().map(|record| record.info.size))
            .unwrap_or(launch::USUAL_SIZE);
        let text = record
            .as_ref()
            .and_then(|record| record.text(self.folder.path(), true, true).ok())
            .unwrap_or_default();
        let text = &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST_PRELOAD))..];
        let mut preload = text.trim_end().replace('\n', "\r\n") + "\x1b[m\r\n";
        if conversation.is_some() || self.description.agent.is_some() {
            // Off the screen, where an old dialog would be taken for an open one.
            preload += &format!("{}\x1b[H", "\n".repeat(size.rows.saturating_sub(1).into()));
        }
        let description =
            Description { woken_at: Some(Millis::now()), notes: self.notes, ..self.description };
        let life = Life {
            command: command.into_iter().map(Into::into).collect(),
            cwd,
            environment: self.environment,
            size,
            cotter: asked.cotter,
            preload: preload.into_bytes(),
            earlier: record.map(|record| record.info),
            conversation,
        };
        Ok(Some(launch::start(home, draft, description, life)?))
    }

    /// What to run, where, and in which conversation.
    fn plan(
        &mut self,
        earlier: Option<&Info>,
        reruns: bool,
        near: &Path,
    ) -> Result<(Vec<String>, PathBuf, Option<Conversation>)> {
        let Description { name, argv, agent, is_login_shell, began_in, .. } =
            self.description.clone();
        let own = if is_login_shell { Vec::new() } else { argv.clone() };
        if agent.is_some() {
            earlier.inspect(|earlier| self.end_survivor(earlier.pid));
            let argv =
                began_in.as_ref().map(|first| transplanted(&argv, first.as_ref())).unwrap_or(argv);
            let (words, had_moved, conversation) = self.resume(&argv)?;
            return Ok((
                words,
                self.find_folder(had_moved && began_in.is_none(), near)?,
                conversation,
            ));
        }
        if !launch::is_shell(&argv) && !is_login_shell {
            if reruns {
                return Ok((own, self.find_folder(false, near)?, None));
            }
            let command = shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_default();
            return Err(Problem::new(
                Code::NeedsRerun,
                format!(
                    "session {name} ran `{command}`, which is not run again unasked; `cotter wake --rerun {name}` does that"
                ),
            ));
        }
        let Some(Typed { argv: typed, cwd, .. }) = self.folder.typed() else {
            return Ok((own, self.find_folder(true, near)?, None));
        };
        self.last_cwd = cwd.or(self.last_cwd.take());
        let cwd = self.find_folder(true, near)?;
        // The shell is worth having even where its agent cannot come back.
        let (words, _, conversation) = match self.resume(&typed) {
            Ok(resumed) => resumed,
            Err(problem) => {
                self.notes.push(problem.message);
                return Ok((own, cwd, None));
            }
        };
        let quoted = |words: &[String]| {
            shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
        };
        let login = is_login_shell.then(|| "-l".to_owned());
        let shell: Vec<_> = argv.into_iter().chain(login).collect();
        let script = format!("{}; exec {}", quoted(&words), quoted(&shell));
        Ok((
            shell.into_iter().chain(["-i".to_owned(), "-c".to_owned(), script]).collect(),
            cwd,
            conversation,
        ))
    }

    fn find_folder(&mut self, follows_program: bool, near: &Path) -> Result<PathBuf> {
        let found = |folder: &String| {
            Some(PathBuf::from(folder))
                .filter(|folder| folder.is_dir())
                .or_else(|| cotter_git::find_moved(folder.as_ref(), near))
        };
        let Description { name, cwd, .. } = &mut self.description;
        let first = found(cwd).inspect(|folder| *cwd = folder.to_string_lossy().into_owned());
        match self.last_cwd.as_ref().filter(|_| follows_program).and_then(found).or(first) {
            Some(folder) => Ok(folder),
            None => refuse(format!(
                "the folder {cwd} is gone, so session {name} stays asleep; put it back, or resume its agent's conversation with --cwd"
            )),
        }
    }

    fn resume(&mut self, argv: &[String]) -> Result<(Vec<String>, bool, Option<Conversation>)> {
        let words: Vec<_> = argv.iter().map(Into::into).collect();
        let unknown = || {
            Problem::new(
                Code::Conflict,
                "this cotter does not know that session's agent; upgrade it",
            )
        };
        let agent = cotter_agents::run_by(&words).ok_or_else(unknown)?.0;
        let conversation = self.conversation(agent, Spool::new(&self.folder.spool()).read())?;
        let again = again(argv, conversation.as_ref().map(|binding| binding.id.as_str()))
            .ok_or_else(unknown)?;
        if conversation.is_none() && again.words.len() < argv.len() {
            self.notes.push("no conversation was known, so this is a new one; `cotter history` lists the others".to_owned());
        }
        if !again.bypasses.is_empty() {
            self.notes
                .insert(0, format!("woken with {}, so it does not ask", again.bypasses.join(" ")));
        }
        Ok((again.words, again.had_moved, conversation.map(|binding| (agent, binding))))
    }

    /// `None` if it was in one where nothing had been said.
    fn conversation(&self, agent: &'static dyn Agent, heard: &Heard) -> Result<Option<Binding>> {
        let is_current = |entry: &&Entry<Lead>| {
            entry.agent == agent.name()
                && heard.left.as_ref().is_none_or(|left| left.what != entry.signal.id)
        };
        let Some(entry) = heard.lead.as_ref().filter(is_current) else {
            return Ok(None);
        };
        let (id, name) = (&entry.signal.id, &self.description.name);
        let folders = agent.folders(&Setting {
            variables: self.environment.variables(),
            cwd: self.description.cwd.clone().into(),
        });
        let named = entry.signal.path.iter().map(|path| Binding::new(id, path));
        let searched = folders
            .iter()
            .flat_map(|folder| agent.find(folder, id))
            .filter(|found| found.id == *id);
        let is_elsewhere = || {
            archive::in_use(&folders.iter().map(|folder| (agent, folder.clone())).collect())
                .contains(id)
        };
        match named.chain(searched).find(|binding| has_prompt(agent, binding)) {
            Some(_) if is_elsewhere() => refuse(format!(
                "conversation {id} is open in another {}, so session {name} stays asleep; quit that first",
                agent.name()
            )),
            None if heard.begun.as_ref() == Some(id) => refuse(format!(
                "the transcript of conversation {id} is gone, so session {name} stays asleep; `cotter screen {name} --history` shows what it last had"
            )),
            found => Ok(found),
        }
    }

    /// An agent that has outlived its holder would go on writing to the conversation.
    fn end_survivor(&self, pid: u32) {
        let began = timestamp(self.description.woken_at.unwrap_or(self.description.created_at));
        let is_it = || {
            let started = Timestamp::try_from(process::facts(pid)?.started).ok()?;
            let is_marked = |(name, value): &(_, _)| {
                name == environment::SESSION && value == self.folder.id.as_str()
            };
            let is_as_old = started.duration_since(began).abs() < SignedDuration::from_secs(5);
            (is_as_old && process::surroundings(pid)?.variables.iter().any(is_marked)).then_some(())
        };
        // It has had a hang-up, and is given two seconds to act on that.
        for round in (0..300).take_while(|_| is_it().is_some()) {
            if round == 200 {
                process::descendants(pid)
                    .into_iter()
                    .chain([pid])
                    .for_each(|pid| _ = process::signal(pid, cotter_os::signals::SIGKILL));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
