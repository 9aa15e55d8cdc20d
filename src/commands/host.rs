//! `host`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail, ensure};
use cotter_api::{Client, Code, Problem};
use cotter_hosts::{Fault, Link, Route, Sharing, Way, install};
use cotter_session::{Home, Name, programs};

use crate::cli::{self, NewHost, Setup};
use crate::failure::say;
use crate::show::table::{self, Cell};
use crate::show::{self, Format};

pub async fn run(home: &Home, daemon: &Client, command: cli::Host, format: Format) -> Result<()> {
    let host = match command {
        cli::Host::Ls => return list(&daemon.hosts().await?, format),
        cli::Host::Rm { name } => daemon.remove_host(&name).await?,
        cli::Host::Add(NewHost { name, target, via, setup }) => {
            ensure!(
                !home.hosts().contains(&name.to_string()),
                "there is a host {name} already; `cotter host rm` forgets it"
            );
            let way = target.map_or(Way::Via(via.unwrap_or_default()), Way::Ssh);
            let mut visit =
                Visit { home, name: &name, route: Route::new(way, "cotter".to_owned()) };
            let added = visit.connect(daemon, &setup).await;
            if added.is_err() && !home.hosts().contains(&name.to_string()) {
                visit.route.log_out(&home.host_folder(name.as_str()));
                let _ = std::fs::remove_dir(home.host_folder(name.as_str()));
            }
            added?
        }
        cli::Host::Connect { name, setup } => {
            let unknown = |_| {
                Problem::new(
                    Code::NotFound,
                    format!("there is no host {name}; `cotter host add` adds one"),
                )
            };
            let Route { way, program, .. } =
                cotter_hosts::load(home, name.as_str()).map_err(unknown)?;
            Visit { home, name: &name, route: Route::new(way, program) }
                .connect(daemon, &setup)
                .await?
        }
    };
    Ok(if format == Format::Json { show::json(&host) } else { Ok(()) }?)
}

fn list(hosts: &[cotter_api::Host], format: Format) -> Result<()> {
    let row = |host: &cotter_api::Host| {
        let status = if host.reachable { "connected" } else { "unreachable" };
        let (sessions, [version, problem]) = (
            host.sessions.to_string(),
            [&host.version, &host.problem].map(|text| text.as_deref().unwrap_or_default()),
        );
        [
            host.name.as_str().into(),
            status.into(),
            Cell::number(&sessions),
            version.into(),
            Cell::of(&host.way, 50),
            problem.into(),
        ]
    };
    let headings = [
        "NAME".into(),
        "STATUS".into(),
        Cell::number("SESSIONS"),
        "VERSION".into(),
        "WAY".into(),
        "PROBLEM".into(),
    ];
    match format {
        Format::Json => show::json(&hosts)?,
        Format::Text if hosts.is_empty() => {
            say("no hosts; `cotter host add NAME user@machine` adds one")
        }
        Format::Text => anstream::stdout().write_all(
            table::render(&[headings].into_iter().chain(hosts.iter().map(row)).collect::<Vec<_>>())
                .as_bytes(),
        )?,
    }
    Ok(())
}

/// Reaching a host while a person may be there to help.
struct Visit<'a> {
    home: &'a Home,
    name: &'a Name,
    route: Route,
}

impl Visit<'_> {
    fn command(&self, words: &[&str]) -> io::Result<std::process::Command> {
        self.route.command(words, &self.home.host_folder(self.name.as_str()), Sharing::AsConfigured)
    }

    async fn knock(&self) -> Result<(), Fault> {
        Link::open(self.command(&[&self.route.program, "bridge"])?).await.map(drop)
    }

    async fn connect(&mut self, daemon: &Client, setup: &Setup) -> Result<cotter_api::Host> {
        let (name, folder) = (self.name, self.home.private(&format!("hosts/{}", self.name))?);
        let mut knocked = self.knock().await;
        if matches!(knocked, Err(Fault::NeedsPerson(_)))
            && io::stdin().is_terminal()
            && let Some(mut login) = self.route.login(&folder)
        {
            ensure!(login.status()?.success(), "cannot log in to {name}");
            knocked = self.knock().await;
        }
        if let Err(fault @ (Fault::NoBridge(_) | Fault::Version(_))) = knocked {
            knocked =
                self.provide(fault, setup).await.with_context(|| format!("cannot use {name}"))?;
        }
        match knocked {
            Err(fault @ Fault::NeedsPerson(_)) => bail!(
                "cannot reach {name}: {fault}; run this on a terminal, or give ssh a key for it"
            ),
            knocked => {
                knocked.with_context(|| format!("cannot reach {name} by `{}`", self.route.way))?
            }
        }
        let host = daemon.put_host(name.as_str(), self.route.clone()).await?;
        if let Some(problem) = &host.problem {
            bail!("{name} answers this command, but not the daemon: {problem}");
        }
        say(format_args!(
            "{name} is connected, and has {}",
            show::count(host.sessions as u64, "session")
        ));
        Ok(host)
    }

    /// Looks for a cotter there that works, or else offers this one.
    async fn provide(&mut self, mut fault: Fault, setup: &Setup) -> Result<Result<(), Fault>> {
        let Ok(survey) = install::survey(self.command(&["sh"])?) else { return Ok(Err(fault)) };
        if let Some(program) = survey.program.clone().filter(|found| *found != self.route.program) {
            self.route.program = program;
            let Err(again) = self.knock().await else { return Ok(Ok(())) };
            fault = again;
        }
        let (own, why) = (
            install::own_platform(),
            survey.program.map_or("it has no cotter".to_owned(), |_| fault.to_string()),
        );
        ensure!(
            survey.platform == own,
            "{why}, and this one is for {own}, not {}; install it there",
            survey.platform
        );
        if !setup.install {
            ensure!(
                io::stdin().is_terminal(),
                "{why}; --install copies this one to ~/{} there",
                install::FOLDER
            );
            say(format_args!("{}: {why}", self.name));
            ensure!(
                super::answer::agrees(&format!("Copy this cotter to ~/{} there", install::FOLDER))?,
                "nothing was copied"
            );
        }
        let cotter = programs::own_path()?;
        self.route.program =
            install::copy(self.command(&["sh"])?, &cotter, &programs::holder_beside(&cotter)?)
                .context("the copy failed")?;
        say(format_args!("copied cotter to {}", self.route.program));
        Ok(self.knock().await)
    }
}
