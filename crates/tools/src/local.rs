//! This machine.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::os::unix::process::ExitStatusExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{Cancel, Ending, Environment, Execution, Opened};

const SPILL: &str = "cotter-output-";
/// The longest that a cancel, a timeout or an exit goes unnoticed.
const TICK: Duration = Duration::from_millis(20);
const FIRST_PAUSE: Duration = Duration::from_micros(50);
/// For what a command's children write just after it has ended.
const LINGER: Duration = Duration::from_millis(50);
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(300);
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(60);
const MOST_LINKS: usize = 40;

pub struct Local {
    cwd: PathBuf,
}

impl Local {
    pub fn new(cwd: &Path) -> io::Result<Self> {
        Ok(Self { cwd: cwd.join(".").metadata().and_then(|_| cwd.canonicalize())? })
    }
}

fn open_regular(path: &Path, options: &mut fs::OpenOptions) -> io::Result<(File, fs::Metadata)> {
    let check = |found: fs::Metadata| match found.file_type() {
        kind if kind.is_file() => Ok(found),
        kind if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::other("it is a pipe, a socket or a device, not a file")),
    };
    // Before, since opening a device may act on it; and after, since the name may have changed hands.
    check(path.metadata()?)?;
    let file = options
        .custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed())
        .open(path)?;
    check(file.metadata()?).map(|found| (file, found))
}

fn write_all(file: &File, parts: &[&[u8]]) -> io::Result<()> {
    let mut out = io::BufWriter::new(file);
    parts.iter().try_for_each(|part| out.write_all(part)).and_then(|()| out.flush())
}

/// Not every system empties its temporary folder, and a conversation may refer to them for days.
fn sweep_spills() {
    const KEPT: Duration = Duration::from_hours(7 * 24);
    let is_old = |entry: &fs::DirEntry| {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        entry.file_name().to_string_lossy().starts_with(SPILL) && age() > Some(KEPT)
    };
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    entries.filter(is_old).for_each(|entry| _ = fs::remove_file(entry.path()));
}

impl Environment for Local {
    fn cwd(&self) -> &Path {
        &self.cwd
    }

    fn home(&self) -> Option<PathBuf> {
        std::env::home_dir()
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn names_in(&self, folder: &Path) -> Vec<String> {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect()
    }

    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let (mut real, mut rest) = (PathBuf::new(), path.components());
            let link = rest.by_ref().find_map(|part| {
                if part == Component::ParentDir {
                    real.pop();
                    return None;
                }
                real.push(part);
                fs::read_link(&real).ok()
            });
            let Some(link) = link else { return Ok(real) };
            path = real.with_file_name("").join(link).components().chain(rest).collect();
        }
        Err(rustix::io::Errno::LOOP.into())
    }

    fn open(&self, path: &Path) -> io::Result<Opened> {
        let (file, found) = open_regular(path, File::options().read(true))?;
        Ok(Opened { reader: Box::new(file), length: found.len() })
    }

    fn replace(&self, path: &Path, parts: &[&[u8]]) -> io::Result<()> {
        // Opened to write, or a rename would get past its being read-only.
        let old = match open_regular(path, File::options().write(true)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            old => Some(old?),
        };
        let in_place = |file: &File| {
            write_all(file, parts)
                .and_then(|()| file.set_len(parts.iter().map(|part| part.len() as u64).sum()))
        };
        // A rename would part it from its other names.
        if let Some((file, _)) = old.as_ref().filter(|(_, found)| found.nlink() > 1) {
            return in_place(file);
        }
        let (folder, mode) =
            (path.parent().unwrap_or(path), if old.is_some() { 0o600 } else { 0o666 });
        if old.is_none() {
            fs::create_dir_all(folder)?;
        }
        let draft = tempfile::Builder::new()
            .prefix(".cotter")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        write_all(draft.as_file(), parts)?;
        if let Some((_, found)) = &old {
            // Only root may give a file away.
            let _ = fchown(draft.as_file(), Some(found.uid()), Some(found.gid()));
            draft.as_file().set_permissions(found.permissions())?;
        }
        match (draft.persist(path), old) {
            // It is mounted there by itself, as in a container.
            (Err(failed), Some((file, _))) if failed.error.kind() == ErrorKind::ResourceBusy => {
                in_place(&file)
            }
            (persisted, _) => Ok(persisted.map(drop)?),
        }
    }

    /// By a lock on the file itself, so that other processes wait too.
    fn await_turn(&self, path: &Path, cancel: &Cancel) -> io::Result<Box<dyn Send>> {
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        while !cancel.is_cancelled() {
            let Ok((file, found)) = open_regular(path, File::options().read(true).write(true))
            else {
                return Ok(Box::new(()));
            };
            match file.try_lock() {
                // Whoever had it has put another in its place.
                Ok(()) if path.metadata().is_ok_and(|now| now.ino() != found.ino()) => {}
                Ok(()) | Err(TryLockError::Error(_)) => return Ok(Box::new(file)),
                Err(TryLockError::WouldBlock) if began.elapsed() > LONGEST_WAIT_FOR_TURN => {
                    return Err(io::Error::other("another program keeps it locked"));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
            }
            pause = TICK.min(pause * 2);
        }
        Err(ErrorKind::Interrupted.into())
    }

    fn create_spill(&self) -> io::Result<(PathBuf, Box<dyn Write>)> {
        sweep_spills();
        let (file, path) =
            tempfile::Builder::new().prefix(SPILL).suffix(".log").tempfile()?.keep()?;
        Ok((path, Box::new(file)))
    }

    fn run(
        &self,
        execution: &Execution,
        cancel: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> io::Result<Ending> {
        let (pipe, inlet) = io::pipe()?;
        cotter_os::widen_pipe(&pipe);
        let mut command = Command::new("bash");
        command.args(["-c", "--", &execution.command]).current_dir(&execution.cwd);
        if !execution.inherits {
            command.env_clear();
        }
        for (name, value) in &execution.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // With no terminal, a program that wants a password fails, and takes no key from the user.
        let child = cotter_os::process::detach(
            command.stdin(Stdio::null()).stdout(inlet.try_clone()?).stderr(inlet),
        )
        .spawn();
        drop(command);
        Running {
            child: child?,
            pipe: Some(pipe),
            buffer: vec![0; 256 << 10],
            pause: FIRST_PAUSE,
            output,
        }
        .finish(execution.timeout, cancel)
    }
}

struct Running<'a> {
    child: Child,
    /// Until its end.
    pipe: Option<PipeReader>,
    buffer: Vec<u8>,
    pause: Duration,
    output: &'a mut dyn FnMut(&[u8]),
}

impl Running<'_> {
    /// Passes on what comes within a tick.
    fn pump(&mut self) {
        let mut count = 0;
        match &mut self.pipe {
            Some(pipe)
                if poll(
                    &mut [PollFd::new(pipe, PollFlags::IN)],
                    Timespec::try_from(TICK).ok().as_ref(),
                ) == Ok(1) =>
            {
                count = pipe.read(&mut self.buffer).unwrap_or(0);
                self.pipe.take_if(|_| count == 0);
            }
            Some(_) => {}
            None => {
                std::thread::sleep(self.pause);
                self.pause = TICK.min(self.pause * 2);
            }
        }
        (self.output)(&self.buffer[..count]);
    }

    /// Takes all that is in the pipe, however slow that is, and then what follows within `time`.
    fn drain(&mut self, time: Duration) {
        let waiting =
            self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok()).unwrap_or(0);
        (0..waiting.div_ceil(self.buffer.len() as u64)).for_each(|_| self.pump());
        let began = Instant::now();
        while self.pipe.is_some() && began.elapsed() < time {
            self.pump();
        }
    }

    fn finish(mut self, timeout: Option<Duration>, cancel: &Cancel) -> io::Result<Ending> {
        let (began, group) = (Instant::now(), Pid::from_child(&self.child));
        let ending = loop {
            self.pump();
            if let Some(status) = self.child.try_wait()? {
                break Ending::Exited(
                    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1),
                );
            } else if cancel.is_cancelled() {
                break Ending::Cancelled;
            } else if timeout.is_some_and(|timeout| began.elapsed() >= timeout) {
                break Ending::TimedOut;
            }
        };
        if !matches!(ending, Ending::Exited(_)) {
            // The child is not collected before both, so its id is still that of its group.
            let _ = kill_process_group(group, Signal::TERM);
            self.drain(GRACE);
            let _ = kill_process_group(group, Signal::KILL);
            self.child.wait()?;
        }
        self.drain(LINGER);
        // A server that was left running would die of a closed pipe at its next line.
        if let Some(mut pipe) = self.pipe {
            std::thread::spawn(move || io::copy(&mut pipe, &mut io::sink()));
        }
        Ok(ending)
    }
}
