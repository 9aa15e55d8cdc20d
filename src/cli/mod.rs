//! The command line.

mod agents;
mod assistant;
pub mod completion;
pub mod dates;
mod fleet;
mod history;
mod hosts;
pub mod manual;
mod web;

use std::ffi::OsString;
use std::path::PathBuf;

pub use agents::{Goal, Hooks, Queue, Request, Send, Wait};
pub use assistant::{Agent, Mcp, Tool};
use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args, Parser, Subcommand};
use cotter_conversation::{Cursor, Kinds};
use cotter_screen::keys::Key;
use cotter_session::Name;
use cotter_wire::Size;
pub use fleet::{Diff, Manager, Service, Wake, Worktree};
pub use history::{Among, Export, History, Resume, Search, Usage, agent};
pub use hosts::{Host, Move, NewHost, Setup};
pub use web::{Devices, Token, Web, WebCommand};

const AFTER_HELP: &str = "\
Examples:
  cotter new --name fix claude
  cotter send fix 'run the tests' --wait

A SESSION is its name, its id, or the start of its id; so is a CONVERSATION. On a host it is HOST:SESSION.
Exit status: 0 done, 1 failed, 2 wrong usage, 3 the agent needs a person, 4 not found, 124 timed out.
The config is ~/.config/cotter/config.toml, and state is in ~/.local/state/cotter. COTTER_HOME names one folder for both.";

/// Keeps coding agents alive, and turns what they write into one live conversation.
///
/// With no command, it shows the dashboard.
#[derive(Parser)]
#[command(name = "cotter", bin_name = "cotter", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Print JSON: one document, or one object a line where it streams
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a session and attach to it
    New(New),
    /// Attach this terminal to a session; Ctrl-\ detaches
    Attach(Attach),
    /// List sessions
    #[command(alias = "list")]
    Ls(List),
    /// Print an agent's conversation
    Read(Box<Read>),
    /// Give an agent a prompt, and return once it has recorded it
    Send(Send),
    /// List an agent's prompts that are not yet delivered
    Queue(Queue),
    /// Wait until agents are ready, need a person, exit or print something
    Wait(Wait),
    /// Say what an agent is doing, and how cotter knows
    Status { session: String },
    /// Allow what an agent asks to do, this once
    Approve(Request),
    /// Refuse what an agent asks to do, which ends its turn
    Deny {
        #[command(flatten)]
        request: Request,
        /// Have it go on with this instead
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        reason: Option<String>,
    },
    /// Answer an agent's question or dialog
    Answer {
        #[command(flatten)]
        request: Request,
        /// An option's label or number, or an answer of your own
        #[arg(allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
        text: String,
    },
    /// Stop an agent's turn
    Interrupt { session: String },
    /// List every conversation on this machine, newest first
    History(History),
    /// Find words in past conversations
    Search(Search),
    /// Add up tokens, and what they cost
    Usage(Usage),
    /// Write a conversation as a document to share
    Export(Export),
    /// Reopen a conversation in its agent and folder
    Resume(Resume),
    /// Serve the web app and the HTTP API, and print a link that logs in
    Web(Box<Web>),
    /// Show a QR code with which a phone logs in
    Pair,
    /// List the devices and tokens that have access
    Devices {
        #[command(subcommand)]
        command: Option<Devices>,
    },
    /// Give a script or a guest access to the HTTP API
    #[command(subcommand)]
    Token(Token),
    /// Run the built-in coding agent
    Agent(Box<Agent>),
    /// Serve MCP on the standard streams, so that an agent can run others
    Mcp(Mcp),
    /// Run one of the built-in agent's tools, with its arguments as JSON on standard input
    Tool(Tool),
    /// Print a session's screen
    Screen(Screen),
    /// Type into a session
    Keys(Keys),
    /// End a session and every process in it
    Kill(Kill),
    /// Free an idle agent's memory; attach, send and wake bring it back
    Sleep(Which),
    /// Bring back sessions that sleep, as they do after a reboot
    Wake(Wake),
    /// Show what has changed in a session's folder
    Diff(Diff),
    /// List and remove git worktrees
    #[command(subcommand)]
    Worktree(Worktree),
    /// Add and list other machines
    #[command(subcommand)]
    Host(Host),
    /// Carry an agent, its conversation and its changes to another machine
    Move(Move),
    /// Serve another machine's cotter on the standard streams
    #[command(hide = true)]
    Bridge,
    /// Forget sessions that sleep or have ended
    Rm {
        #[arg(required = true, value_name = "SESSION")]
        sessions: Vec<String>,
    },
    /// Give a session or a conversation a name
    Rename { session: String, name: Name },
    /// Bind the agents that need an entry in their settings for that
    #[command(subcommand)]
    Hooks(Hooks),
    /// Keep the daemon running
    #[command(subcommand)]
    Service(Service),
    /// Print a script that completes commands and sessions: source <(cotter completions bash)
    Completions {
        #[arg(value_parser = completion::SHELLS)]
        shell: String,
    },
    /// Write the man pages
    #[command(hide = true)]
    Manual { folder: PathBuf },
    /// Check the set-up
    Doctor,
    /// Control the daemon, which any command starts when it is needed
    #[command(subcommand)]
    Daemon(Daemon),
}

#[derive(Args, Default)]
pub struct New {
    /// Do not attach; print the session's id
    #[arg(short, long)]
    pub detached: bool,
    /// [default: the command's name]
    #[arg(short, long)]
    pub name: Option<Name>,
    /// Start it on this host
    #[arg(long, value_name = "NAME")]
    pub host: Option<String>,
    /// The folder to start in [default: this one, or the home folder on a host]
    #[arg(long, value_name = "FOLDER")]
    pub cwd: Option<PathBuf>,
    /// Start in this git worktree, which is made with its branch if need be
    #[arg(short, long, value_name = "NAME")]
    pub worktree: Option<String>,
    /// Its size until a terminal attaches [default: this terminal's, or 120x40]
    #[arg(long, value_name = "COLSxROWS")]
    pub size: Option<Size>,
    /// A label for `ls`, `wait` and `kill`
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub group: Option<String>,
    /// Keep no output on disk, and forget the session when it ends
    #[arg(long)]
    pub ephemeral: bool,
    /// The command and its arguments [default: your login shell]
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Attach {
    /// [default: the one that was last active]
    pub session: Option<String>,
    /// Watch only: keys are ignored, and the session keeps its size
    #[arg(short, long)]
    pub read_only: bool,
}

#[derive(Args, Default)]
pub struct List {
    /// Include sessions that have ended
    #[arg(short, long)]
    pub all: bool,
    /// Only this group
    #[arg(long)]
    pub group: Option<String>,
    /// Go on, and print a session whenever its name, status or conversation changes
    #[arg(short, long)]
    pub follow: bool,
    /// Print one line for a status bar, with {summary}, {blocked}, {working}, {ready}, {total}, {waiting}, {cost} and the like
    #[arg(long, value_name = "TEMPLATE", num_args = 0..=1, default_missing_value = crate::show::counts::SUMMARY, conflicts_with_all = ["follow", "json"])]
    pub format: Option<String>,
}

#[derive(Args)]
pub struct Read {
    /// A session, a conversation, or a transcript file
    pub source: OsString,
    /// The last N prompts, answers and calls shown [default: 20]
    #[arg(long, value_name = "N", conflicts_with = "all")]
    pub recent: Option<usize>,
    /// From the beginning, up to 100,000 events
    #[arg(short, long)]
    pub all: bool,
    /// Show tool calls
    #[arg(long)]
    pub tools: bool,
    /// Show tool calls and their results
    #[arg(long)]
    pub tool_output: bool,
    /// Cut each text to N code points
    #[arg(long, value_name = "N", default_value_t = 2000, conflicts_with = "full")]
    pub limit: usize,
    /// Cut no text
    #[arg(long)]
    pub full: bool,
    /// Show only these types of event
    #[arg(long, value_name = "TYPE,…")]
    pub include: Vec<Kinds>,
    /// Leave out these types of event
    #[arg(long, value_name = "TYPE,…")]
    pub exclude: Vec<Kinds>,
    /// Everything after the event that has this cursor
    #[arg(long, value_name = "CURSOR")]
    pub after: Option<Cursor>,
    /// Go on printing events as they happen, until the session ends
    #[arg(short, long)]
    pub follow: bool,
    /// Read the subagent that this tool call started
    #[arg(long, value_name = "CALL")]
    pub worker: Option<String>,
    /// Print the transcript's own bytes
    #[arg(long, conflicts_with_all = ["recent", "tools", "tool_output", "limit", "include", "exclude", "after", "follow"])]
    pub raw: bool,
    /// With --raw: start at this byte
    #[arg(long, value_name = "N", requires = "raw")]
    pub offset: Option<u64>,
    /// With --raw: print at most this many
    #[arg(long, value_name = "N", requires = "raw")]
    pub bytes: Option<u64>,
}

#[derive(Args)]
pub struct Screen {
    pub session: String,
    /// Print its scrollback first
    #[arg(long)]
    pub history: bool,
    /// Keep colours and links
    #[arg(long)]
    pub ansi: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("input").required(true).multiple(true))]
pub struct Keys {
    pub session: String,
    /// Keys such as Enter, Esc, Up, C-c, M-x, S-Tab or y; typed after any text
    #[arg(group = "input", value_name = "KEY", value_parser = |name: &str| name.parse::<Key>().map(|_| name.to_owned()))]
    pub keys: Vec<String>,
    /// Type this text as it is
    #[arg(long, group = "input", allow_hyphen_values = true)]
    pub text: Option<OsString>,
    /// Paste this text, so that nothing in it acts as a key
    #[arg(
        long,
        group = "input",
        value_name = "TEXT",
        allow_hyphen_values = true,
        conflicts_with = "text"
    )]
    pub paste: Option<OsString>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("chosen").required(true))]
pub struct Which {
    #[arg(group = "chosen", value_name = "SESSION")]
    pub sessions: Vec<String>,
    /// Every running session of this group
    #[arg(long, group = "chosen")]
    pub group: Option<String>,
}

#[derive(Args)]
pub struct Kill {
    #[command(flatten)]
    pub which: Which,
    /// Send only this signal, which the program may survive [default: HUP, then TERM, then KILL]
    #[arg(short, long, value_parser = signal)]
    pub signal: Option<i32>,
}

fn signal(name: &str) -> Result<i32, &'static str> {
    cotter_os::signals::number(name).ok_or("a signal is a name such as TERM or INT, or its number")
}

#[derive(Subcommand)]
pub enum Daemon {
    /// Start it in the background
    Start,
    /// Stop it; sessions keep running
    Stop,
    /// Stop it and start it again
    Restart,
    /// Say whether it is running; exits 1 if not
    Status,
    /// Run it in the foreground
    Run {
        /// Take the socket and the lock from the standard streams
        #[arg(long, hide = true)]
        inherit: bool,
        /// If one is running, take over once it has gone
        #[arg(long)]
        wait: bool,
    },
}
