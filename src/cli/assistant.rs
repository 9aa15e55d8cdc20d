//! The built-in agent, its tools, and the MCP server.

use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

#[derive(Args)]
pub struct Tool {
    #[arg(value_parser = ["read", "write", "edit", "bash"])]
    pub name: String,
    /// The folder to work in
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    pub cwd: PathBuf,
    /// Run it on this host, where the folder is below the home folder
    #[arg(long, value_name = "NAME")]
    pub host: Option<String>,
}

#[derive(Args)]
pub struct Agent {
    /// Its first prompt
    #[arg(conflicts_with = "print")]
    pub prompt: Option<String>,
    /// Run one turn and print the answer; - reads the prompt from standard input
    #[arg(short, long, value_name = "PROMPT", allow_hyphen_values = true)]
    pub print: Option<String>,
    /// anthropic/NAME, or openai/NAME for any server that is compatible with OpenAI's
    #[arg(short, long)]
    pub model: Option<String>,
    /// Where the model is, such as http://localhost:11434/v1
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Run commands, and use files outside the folder, without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Go on with the latest conversation in this folder
    #[arg(short, long = "continue", conflicts_with = "resume")]
    pub continues: bool,
    /// Go on with a conversation, by its id or its name
    #[arg(short, long, value_name = "CONVERSATION")]
    pub resume: Option<String>,
    /// Work in this git worktree, which is made with its branch if need be
    #[arg(short, long, value_name = "NAME")]
    pub worktree: Option<String>,
    /// Run its tools on this host; the conversation and the keys stay here
    #[arg(long, value_name = "NAME", conflicts_with = "worktree")]
    pub host: Option<String>,
    /// With --host: the folder to work in there [default: the home folder]
    #[arg(long, value_name = "FOLDER", requires = "host")]
    pub cwd: Option<PathBuf>,
    /// Name the conversation
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct Mcp {
    /// Also offer read, write, edit and bash, in this folder and without asking
    #[arg(long)]
    pub tools: bool,
}
