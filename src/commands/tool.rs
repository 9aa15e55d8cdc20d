//! `tool`: one call of one of the built-in agent's tools.

use std::io::{self, Read};
use std::process::ExitCode;

use anyhow::Result;
use cotter_os::signals::{SIGHUP, SIGINT, SIGTERM};
use cotter_tools::{Call, Cancel, Fault, Local, Output, Tools};

use crate::cli::Tool;
use crate::show;

const LONGEST_ARGUMENTS: u64 = 256 << 20;

fn output(tool: &Tool) -> Result<Output, Box<Output>> {
    let invalid = |why: String| Box::new(Fault::InvalidArguments.output(why));
    let input = io::read_to_string(io::stdin().take(LONGEST_ARGUMENTS))
        .map_err(|error| invalid(format!("Cannot read the arguments: {error}.")))?;
    if input.len() as u64 == LONGEST_ARGUMENTS {
        return Err(invalid(
            "The arguments have 256 MiB or more; write so much with a command.".to_owned(),
        ));
    }
    let call = Call::parse(&tool.name, &input)?;
    let tools = match tool.host.as_ref().filter(|host| *host != cotter_hosts::LOCAL) {
        None => Local::new(&tool.cwd).map(Tools::new),
        Some(host) => cotter_assistant::remote(host, &tool.cwd).map(Tools::new),
    };
    let tools = tools
        .map_err(|error| invalid(format!("Cannot work in {}: {error}.", tool.cwd.display())))?;
    let cancel = Cancel::by(&[SIGINT, SIGTERM, SIGHUP]).unwrap_or_default();
    Ok(tools.run(&call, &cancel, &mut |_| {}))
}

pub fn run(tool: &Tool) -> Result<ExitCode> {
    let output = output(tool).unwrap_or_else(|refusal| *refusal);
    show::json(&output)?;
    Ok(if output.is_error { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
