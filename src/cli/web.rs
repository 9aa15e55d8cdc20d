//! The web app, and who may use it.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::{Args, Subcommand};
use jiff::SignedDuration;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Web {
    #[command(subcommand)]
    pub command: Option<WebCommand>,
    /// A port, or an address and a port [default: as it was, or 127.0.0.1:7411]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// Do not open a browser
    #[arg(long)]
    pub no_open: bool,
    /// The https address of a proxy in front of it, such as `tailscale serve`
    #[arg(long, value_name = "URL", conflicts_with = "cert")]
    pub proxy: Option<String>,
    /// Serve TLS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "key")]
    pub cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    pub key: Option<PathBuf>,
    /// With --cert: the https address that browsers use
    #[arg(long, value_name = "URL", requires = "cert")]
    pub url: Option<String>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim().to_lowercase();
    let port = text.strip_prefix("localhost").unwrap_or(&text).trim_start_matches(':').parse();
    let on_loopback = port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    on_loopback
        .or(text.parse())
        .map_err(|_| "give a port such as 7411, or an address such as 127.0.0.1:7411")
}

#[derive(Subcommand)]
pub enum WebCommand {
    /// Close its port; devices stay logged in
    Stop,
    /// Say where it is served; exits 1 if it is not
    Status,
}

#[derive(Subcommand)]
pub enum Devices {
    /// End a device's or a token's access at once
    Revoke { id: String },
}

#[derive(Subcommand)]
pub enum Token {
    /// Make one; it is printed this once
    Create {
        /// Limit it to this session and its subagents
        #[arg(long)]
        session: Option<String>,
        /// Limit it to reading
        #[arg(long)]
        read_only: bool,
        /// End it after this long, such as 2h or 7d
        #[arg(long, value_name = "DURATION", value_parser = cotter_session::duration)]
        expires: Option<SignedDuration>,
        /// What `cotter devices` calls it
        #[arg(long)]
        name: Option<String>,
    },
    /// End its access at once
    Revoke { id: String },
    /// List tokens and devices
    #[command(alias = "list")]
    Ls,
}
