//! `service`.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use cotter_daemon::launch::variables_of;
use cotter_os::service::Manager;
use cotter_session::environment::Environment;
use cotter_session::{Config, Home, cannot, programs};
use serde_json::json;

use crate::cli::{self, Service};
use crate::failure::say;
use crate::show::{self, Format};

/// Only harmless variables go into it: those that say where cotter's and the agents' files are.
fn file(home: &Home, manager: Manager) -> Result<String> {
    let mut environment = Environment::new(
        &std::env::vars_os().map(|(name, value)| (name.into(), value.into())).collect::<Vec<_>>(),
    );
    if environment.get(cotter_session::environment::HOME).is_some() {
        environment.set(cotter_session::environment::HOME, home.path());
    }
    let variables = variables_of(&environment, "/".as_ref(), &Config::default());
    let variables: Vec<_> = variables.values().filter(|(_, value)| !value.is_empty()).collect();
    Ok(manager.file(&std::path::absolute(programs::own_path()?)?.to_string_lossy(), &variables))
}

fn tell(words: &[String]) -> Result<(), String> {
    let failed = |why: &dyn std::fmt::Display| format!("`{}` failed: {why}", words.join(" "));
    let output = Command::new(&words[0])
        .args(&words[1..])
        .stdin(Stdio::null())
        .output()
        .map_err(|error| failed(&error))?;
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| failed(&String::from_utf8_lossy(&output.stderr).trim()))
}

pub fn run(home: &Home, command: &Service, format: Format) -> Result<()> {
    let (user, manager) = (
        std::env::home_dir().context("cannot tell where your home folder is; set HOME")?,
        Manager::OWN,
    );
    let config = std::env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute());
    let path = manager.path(&user, &config.unwrap_or(user.join(".config")));
    let (done, is_running) = match command {
        Service::Print { manager: chosen } => {
            let manager = chosen.map_or(manager, |chosen| {
                if matches!(chosen, cli::Manager::Launchd) {
                    Manager::Launchd
                } else {
                    Manager::Systemd
                }
            });
            return Ok(io::stdout().write_all(file(home, manager)?.as_bytes())?);
        }
        Service::Install => {
            if path.exists() {
                let _ = tell(&manager.stopping());
            }
            let text = file(home, manager)?;
            let written = std::fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| cotter_os::file::replace_durably(&path, text.as_bytes()));
            written.map_err(cannot("write", &path))?;
            let started =
                manager.starting(&path.to_string_lossy()).iter().try_for_each(|words| tell(words));
            started
                .as_ref()
                .err()
                .inspect(|why| say(format_args!("the service is not started, since {why}")));
            cotter_os::logout_risk().inspect(|(risk, fix)| say(format_args!("{risk}; {fix}")));
            ("wrote", started.is_ok())
        }
        Service::Remove => {
            // Where there is no manager, there is nothing to stop.
            let _ = path.exists().then(|| tell(&manager.stopping()));
            match std::fs::remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => ("there is no", false),
                removed => ("removed", removed.map(|()| false).map_err(cannot("remove", &path))?),
            }
        }
    };
    Ok(match format {
        Format::Json => {
            show::json(&json!({"path": path, "installed": path.exists(), "started": is_running}))
        }
        Format::Text => writeln!(io::stdout(), "{done} {}", path.display()),
    }?)
}
