//! File events for paths that need not exist yet, from one watcher.
//!
//! A subscriber is only told to look again. It is also told so whenever events may have been
//! missed: when its watch opens, when that breaks, and each time that reopening it is tried.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

const REOPEN_AFTER: Duration = Duration::from_secs(1);

enum Command {
    Add(u64, Vec<PathBuf>, watch::Sender<()>),
    Remove(u64),
    Event(notify::Result<notify::Event>),
}

pub struct Watches {
    commands: mpsc::UnboundedSender<Command>,
    subscriptions: AtomicU64,
}

pub struct Subscription {
    id: u64,
    commands: mpsc::UnboundedSender<Command>,
    waker: watch::Sender<()>,
}

impl Watches {
    pub fn start() -> Self {
        let (commands, queue) = mpsc::unbounded_channel();
        let state = State {
            events: commands.clone(),
            watcher: None,
            users: HashMap::new(),
            interests: Vec::new(),
            reopen_at: None,
        };
        tokio::spawn(state.run(queue));
        Self { commands, subscriptions: AtomicU64::new(0) }
    }

    /// Each path is a file, or a folder whose entries are of interest.
    pub fn subscribe(&self, paths: Vec<PathBuf>) -> Subscription {
        let (id, waker) =
            (self.subscriptions.fetch_add(1, Ordering::Relaxed), watch::Sender::new(()));
        let _ = self.commands.send(Command::Add(id, paths, waker.clone()));
        Subscription { id, commands: self.commands.clone(), waker }
    }
}

impl Subscription {
    pub fn wake(&self) {
        self.waker.send_replace(());
    }

    /// Marked by each change from now on.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.waker.subscribe()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let _ = self.commands.send(Command::Remove(self.id));
    }
}

struct Interest {
    subscription: u64,
    waker: watch::Sender<()>,
    asked: PathBuf,
    /// As events will spell it.
    path: PathBuf,
    /// The nearest folder that exists, if it could be watched.
    folder: Option<PathBuf>,
}

struct State {
    events: mpsc::UnboundedSender<Command>,
    watcher: Option<RecommendedWatcher>,
    /// How many interests rely on each watched folder.
    users: HashMap<PathBuf, usize>,
    interests: Vec<Interest>,
    reopen_at: Option<Instant>,
}

/// The real spelling of a path, and of the nearest folder at or above it.
fn resolve(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let (existing, real) =
        path.ancestors().find_map(|ancestor| Some((ancestor, ancestor.canonicalize().ok()?)))?;
    let whole = real.iter().chain(path.strip_prefix(existing).ok()?).collect();
    Some((whole, if real.is_dir() { real } else { real.parent()?.to_owned() }))
}

impl State {
    async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Command>) {
        loop {
            let command = tokio::select! {
                command = queue.recv() => command,
                () = sleep_until(self.reopen_at.unwrap_or_else(Instant::now)), if self.reopen_at.is_some() => {
                    self.reopen_at = None;
                    self.place_each(|interest| interest.folder.is_none());
                    continue;
                }
            };
            match command {
                Some(Command::Add(subscription, paths, waker)) => {
                    let interest = |path: PathBuf| Interest {
                        subscription,
                        waker: waker.clone(),
                        asked: path.clone(),
                        path,
                        folder: None,
                    };
                    self.interests.extend(paths.into_iter().map(interest));
                    self.place_each(|interest| interest.subscription == subscription);
                }
                Some(Command::Remove(subscription)) => {
                    let gone: Vec<_> = self
                        .interests
                        .extract_if(.., |interest| interest.subscription == subscription)
                        .collect();
                    gone.into_iter().for_each(|interest| self.release(interest.folder));
                }
                Some(Command::Event(Ok(event))) if !event.need_rescan() => {
                    event.paths.iter().for_each(|path| self.changed(path, event.kind))
                }
                Some(Command::Event(_)) => self.broke(),
                None => return,
            }
        }
    }

    fn changed(&mut self, changed: &Path, kind: notify::EventKind) {
        use notify::EventKind::{Create, Modify, Remove};
        if matches!(kind, Create(_) | Remove(_) | Modify(notify::event::ModifyKind::Name(_))) {
            // A watch goes with its folder, and one that is made again in its place needs a new one.
            let lost: Vec<_> =
                self.users.extract_if(|folder, _| folder.starts_with(changed)).collect();
            for (folder, _) in &lost {
                self.unwatch(folder);
                let relying = self
                    .interests
                    .iter_mut()
                    .filter(|interest| interest.folder.as_ref() == Some(folder));
                relying.for_each(|interest| interest.folder = None);
            }
            self.place_each(|interest| interest.path.starts_with(changed));
        }
        let (changed, parent) = (changed.as_os_str(), changed.parent().map(Path::as_os_str));
        for interest in &self.interests {
            if interest.path.as_os_str() == changed || Some(interest.path.as_os_str()) == parent {
                interest.waker.send_replace(());
            }
        }
    }

    fn broke(&mut self) {
        (self.watcher, self.reopen_at) = (None, Some(Instant::now() + REOPEN_AFTER));
        self.users.clear();
        for interest in &mut self.interests {
            interest.folder = None;
            interest.waker.send_replace(());
        }
    }

    fn place_each(&mut self, is_chosen: impl Fn(&Interest) -> bool) {
        for index in 0..self.interests.len() {
            if is_chosen(&self.interests[index]) {
                self.place(index);
            }
        }
    }

    fn place(&mut self, index: usize) {
        // A folder may appear below the one chosen before the watch on that has opened.
        while let Some((path, folder)) = resolve(&self.interests[index].asked) {
            self.interests[index].path = path;
            if self.interests[index].folder.as_ref() == Some(&folder) {
                break;
            }
            let watched = self.acquire(&folder);
            let old = std::mem::replace(
                &mut self.interests[index].folder,
                watched.is_ok().then_some(folder),
            );
            self.release(old);
            if let Err(error) = watched {
                static TOLD: Once = Once::new();
                TOLD.call_once(|| crate::log(format_args!("a folder cannot be watched ({error}), so changes may show a second late; on Linux, see fs.inotify.max_user_watches")));
                self.reopen_at.get_or_insert(Instant::now() + REOPEN_AFTER);
                break;
            }
        }
        self.interests[index].waker.send_replace(());
    }

    fn acquire(&mut self, folder: &Path) -> notify::Result<()> {
        if !self.users.contains_key(folder) {
            let events = self.events.clone();
            let forward = move |event: notify::Result<notify::Event>| {
                // Our own reading shows as access.
                if !event.as_ref().is_ok_and(|event| event.kind.is_access()) {
                    let _ = events.send(Command::Event(event));
                }
            };
            let watcher =
                self.watcher.take().map_or_else(|| notify::recommended_watcher(forward), Ok)?;
            self.watcher.insert(watcher).watch(folder, RecursiveMode::NonRecursive)?;
        }
        *self.users.entry(folder.to_owned()).or_default() += 1;
        Ok(())
    }

    fn release(&mut self, folder: Option<PathBuf>) {
        let Some(folder) = folder else { return };
        match self.users.get_mut(&folder) {
            Some(users @ 2..) => *users -= 1,
            _ => {
                self.users.remove(&folder);
                self.unwatch(&folder);
            }
        }
    }

    fn unwatch(&mut self, folder: &Path) {
        if let Some(watcher) = &mut self.watcher {
            // It fails if the folder has gone, and the watch with it.
            let _ = watcher.unwatch(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Waits until a wake-up finds the file holding `text`, which is written after the last look.
    async fn sees(changes: &mut watch::Receiver<()>, file: &Path, text: &str) {
        changes.mark_unchanged();
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
        tokio::time::timeout(Duration::from_secs(10), changes.changed())
            .await
            .expect(text)
            .unwrap();
    }

    /// Lets every wake-up that is on its way arrive, by waiting for one that was caused later.
    async fn settle(watches: &Watches, folder: &Path) {
        let marker = folder.join("marker");
        let subscription = watches.subscribe(vec![marker.clone()]);
        let mut changes = subscription.changes();
        changes.changed().await.unwrap();
        sees(&mut changes, &marker, "marker").await;
    }

    #[tokio::test]
    async fn a_file_is_followed_through_folders_that_come_and_go() {
        let (root, watches) = (tempfile::tempdir().unwrap(), Watches::start());
        let file = root.path().join("a/b/file");
        let subscription = watches.subscribe(vec![file.clone()]);
        let mut changes = subscription.changes();
        for round in ["first", "after its folder was removed"] {
            for text in [round, "appended"] {
                settle(&watches, root.path()).await;
                sees(&mut changes, &file, text).await;
            }
            fs::remove_dir_all(root.path().join("a")).unwrap();
        }
    }

    #[tokio::test]
    async fn a_broken_watch_wakes_its_readers_and_reopens() {
        let (root, watches) = (tempfile::tempdir().unwrap(), Watches::start());
        let file = root.path().join("file");
        let subscription = watches.subscribe(vec![file.clone()]);
        let mut changes = subscription.changes();
        changes.changed().await.unwrap();

        let broken_at = Instant::now();
        assert!(
            watches.commands.send(Command::Event(Err(notify::Error::generic("overflow")))).is_ok()
        );
        changes.changed().await.unwrap();
        changes.changed().await.unwrap();
        assert!(broken_at.elapsed() >= REOPEN_AFTER);
        sees(&mut changes, &file, "after reopening").await;
    }
}
