//! `bridge`: what another machine's cotter runs here.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use cotter_api::Client;
use cotter_hosts::Service;
use cotter_session::Home;
use tokio::task::spawn_blocking;
use tokio_util::task::TaskTracker;

use super::block_on;

/// For the tools' commands to be ended.
const TIDYING: Duration = Duration::from_secs(3);

struct Bridge {
    home: Home,
    daemon: Client,
    tools: TaskTracker,
    /// A command that `ssh` runs has had no login, and lacks what that sets.
    login: OnceLock<Vec<(OsString, OsString)>>,
}

impl Bridge {
    async fn connect(self: Arc<Self>, service: Service) -> io::Result<UnixStream> {
        match service {
            Service::Api | Service::Pulse => self.daemon.connect().await.map_err(io::Error::other),
            Service::Holder(id) => spawn_blocking(move || self.home.folder(id).socket())
                .await?
                .map_err(io::Error::other),
            Service::Tools => {
                let ((own, theirs), working) = (UnixStream::pair()?, self.tools.token());
                std::thread::spawn(move || {
                    (cotter_tools::serve(theirs, || self.login.get_or_init(login).clone()), working)
                });
                Ok(own)
            }
        }
    }
}

fn login() -> Vec<(OsString, OsString)> {
    let variables = block_on(async {
        anyhow::Ok(cotter_daemon::after_login(std::env::vars_os().collect()).await)
    })
    .unwrap_or_default();
    variables
        .iter()
        .map(|(name, value)| (name.as_os_str().into(), value.as_os_str().into()))
        .collect()
}

pub fn run(home: &Home) -> Result<()> {
    let tools = TaskTracker::new();
    let bridge = Arc::new(Bridge {
        home: home.clone(),
        daemon: Client::new(home.clone()),
        tools: tools.clone(),
        login: OnceLock::new(),
    });
    block_on(async {
        let ending = super::ending()?;
        tokio::select! {
            served = cotter_hosts::bridge::serve(move |service| bridge.clone().connect(service)) => served,
            () = ending => Ok(()),
        }
    })?;
    // Their sockets have gone with that runtime, which cancels them.
    tools.close();
    block_on(async { tokio::time::timeout(TIDYING, tools.wait()).await })
}
