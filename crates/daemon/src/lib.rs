//! The daemon: one API over all sessions and their conversations.
//!
//! It can be killed at any moment and loses nothing. All that it knows is rebuilt from the
//! holders' sockets, the sessions' folders and the agents' transcripts. The command line also
//! uses [`launch`] and [`Reader`] directly, where it needs no daemon.

#![deny(clippy::print_stderr)]

mod archive;
mod drive;
mod feed;
mod hosts;
mod http;
pub mod launch;
mod link;
mod login;
mod moving;
mod notifier;
mod reader;
pub mod resume;
mod session;
mod sessions;
mod settings;
mod typing;
mod wake;
mod watch;
mod web;

use std::io::{self, Write};
use std::sync::Arc;

use archive::Archive;
use cotter_api::Problem;
use cotter_api::socket::{self, Post};
use cotter_session::Home;
pub use feed::Feeds;
use hosts::Hosts;
pub use link::watch_screen;
pub use login::after_login;
use notifier::Herald;
pub use reader::Reader;
use sessions::Sessions;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
pub use typing::type_into;
pub use wake::wake;
use watch::Watches;
use web::Web;

type Result<T, E = Problem> = std::result::Result<T, E>;

struct Daemon {
    home: Home,
    sessions: Arc<Sessions>,
    feeds: Arc<Feeds>,
    archive: Arc<Archive>,
    web: Arc<Web>,
    hosts: Hosts,
    /// Held while a moved session is laid out or started.
    arriving: tokio::sync::Mutex<()>,
    stop: Notify,
}

/// Serves until it is asked to stop, or its socket is removed.
pub async fn serve(home: Home, post: &Post) -> Result<()> {
    // A session costs a descriptor, and macOS starts with 256. It refuses more than 10,240.
    let _ = [1 << 16, 10_240]
        .into_iter()
        .find(|&limit| cotter_os::process::set_open_file_limit(limit).is_ok());
    cotter_os::use_few_heaps();
    let listener = post.listener.try_clone()?;
    listener.set_nonblocking(true)?;
    let listener = tokio::net::UnixListener::from_std(listener)?;

    let (watches, marks) = (Watches::start(), home.private("index")?);
    let settings = settings::follow(home.clone(), &watches);
    let feeds = Feeds::with_index(watches, marks.clone(), settings.clone());
    let archive = Archive::new(home.clone(), marks);
    let web = Web::new(home.clone());
    let herald = Herald { settings: settings.clone(), web: web.clone() };
    let sessions =
        Sessions::start(home.clone(), feeds.clone(), settings, archive.clone(), herald.clone());
    let (hosts, arriving) = (Hosts::start(home.clone(), herald), Default::default());
    let daemon = Arc::new(Daemon {
        home,
        sessions,
        feeds,
        archive,
        web,
        hosts,
        arriving,
        stop: Notify::new(),
    });
    daemon.web.resume(&daemon);
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tokio::select! {
        served = axum::serve(listener, http::router(daemon.clone()).into_make_service_with_connect_info::<http::Peer>()) => served?,
        () = daemon.stop.notified() => {}
        // Nobody could reach it again, and it would keep the next daemon from starting.
        () = daemon.socket_removed() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Ok(())
}

/// Tells of changes to the list of sessions, here or on a host.
#[derive(Clone)]
struct News([tokio::sync::watch::Receiver<()>; 2]);

impl News {
    async fn changed(&mut self) {
        let [own, far] = &mut self.0;
        tokio::select! { _ = own.changed() => {} _ = far.changed() => {} }
    }
}

impl Daemon {
    fn news(&self) -> News {
        News([self.sessions.news(), self.hosts.news()])
    }

    async fn socket_removed(&self) {
        let path = socket::path(&self.home);
        let subscription = self.feeds.watches.subscribe(vec![path.clone()]);
        let mut changes = subscription.changes();
        while path.exists() && changes.changed().await.is_ok() {}
    }
}

/// `eprintln!` would panic once the log's disk is full.
fn log(what: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{what}");
}

/// Finishes work even if the sender of its request hangs up.
async fn seen_through<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(io::Error::from)?
}

/// Runs work that waits on the disk or on a holder. A panic in it ends one request, not the daemon.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(io::Error::from)?)
}

/// No invariant here spans a panic, so a poisoned lock is as good as any.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
