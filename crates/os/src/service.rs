//! The file that has the system keep the daemon running. Both kinds can be made anywhere, to be checked.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Systemd,
    Launchd,
}

const LABEL: &str = "dev.cotter.daemon";
const UNIT: &str = "cotter.service";
const ARGUMENTS: [&str; 3] = ["daemon", "run", "--wait"];

fn for_systemd(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%")
    )
}

fn for_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

impl Manager {
    pub const OWN: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    /// `config` is the user's XDG folder for that.
    pub fn path(self, home: &Path, config: &Path) -> PathBuf {
        match self {
            Self::Systemd => config.join("systemd/user").join(UNIT),
            Self::Launchd => home.join(format!("Library/LaunchAgents/{LABEL}.plist")),
        }
    }

    pub fn file(self, program: &str, variables: &[(&str, &str)]) -> String {
        match self {
            Self::Systemd => {
                let variables: String = variables
                    .iter()
                    .map(|(name, value)| {
                        format!("Environment={}\n", for_systemd(&format!("{name}={value}")))
                    })
                    .collect();
                format!(
                    "[Unit]\nDescription=Cotter's daemon\nStartLimitIntervalSec=0\n\n[Service]\nExecStart={} {}\n{variables}Restart=always\nRestartSec=1\n\
                    # Sessions outlive it.\nKillMode=process\nOOMPolicy=continue\n\n[Install]\nWantedBy=default.target\n",
                    for_systemd(program),
                    ARGUMENTS.join(" ")
                )
            }
            Self::Launchd => {
                let words: String = [program]
                    .iter()
                    .chain(&ARGUMENTS)
                    .map(|word| format!("<string>{}</string>", for_xml(word)))
                    .collect();
                let variables: String = variables
                    .iter()
                    .map(|(name, value)| {
                        format!("<key>{}</key><string>{}</string>", for_xml(name), for_xml(value))
                    })
                    .collect();
                format!(
                    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n<key>Label</key><string>{LABEL}</string>\n\
                    <key>ProgramArguments</key><array>{words}</array>\n<key>EnvironmentVariables</key><dict>{variables}</dict>\n\
                    <key>RunAtLoad</key><true/>\n<key>KeepAlive</key><true/>\n<key>AbandonProcessGroup</key><true/>\n</dict></plist>\n"
                )
            }
        }
    }

    /// The commands that start it, once its file is there.
    pub fn starting(self, file: &str) -> Vec<Vec<String>> {
        match self {
            Self::Systemd => [&["daemon-reload"][..], &["enable", UNIT], &["restart", UNIT]]
                .map(systemctl)
                .to_vec(),
            Self::Launchd => {
                vec![["launchctl", "bootstrap", &domain(), file].map(Into::into).to_vec()]
            }
        }
    }

    pub fn stopping(self) -> Vec<String> {
        match self {
            Self::Systemd => systemctl(&["disable", "--now", UNIT]),
            Self::Launchd => {
                ["launchctl", "bootout", &format!("{}/{LABEL}", domain())].map(Into::into).to_vec()
            }
        }
    }
}

fn systemctl(words: &[&str]) -> Vec<String> {
    ["systemctl", "--user"].iter().chain(words).map(|&word| word.into()).collect()
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}
