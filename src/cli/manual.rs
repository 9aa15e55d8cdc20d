//! The examples in each command's help, and the man pages that are made from it.

use std::io;
use std::path::Path;

use clap::error::ErrorKind;
use clap::{Command, CommandFactory, Parser};

use super::Cli;

/// Each is shown by every command whose words it has.
const EXAMPLES: &str = include_str!("examples.txt");

fn with_examples(command: Command, above: &str) -> Command {
    let words = format!("{above} {}", command.get_name());
    let is_own = |line: &&str| format!(" {line} ").contains(&format!("{words} "));
    let own: String = EXAMPLES.lines().filter(is_own).map(|line| format!("\n  {line}")).collect();
    command
        .after_help(format!("Examples:{own}"))
        .mut_subcommands(|below| with_examples(below, &words))
}

fn whole() -> Command {
    Cli::command().mut_subcommands(|command| with_examples(command, " cotter"))
}

/// Only a call for help pays for the examples.
pub fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| match error.kind() {
        ErrorKind::DisplayHelp => whole().try_get_matches().err().unwrap_or(error).exit(),
        _ => error.exit(),
    })
}

pub fn write_pages(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    clap_mangen::generate_to(whole(), folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From its last `cotter` on, as far as the shell would give it.
    fn parse_example(line: &str) -> Option<Result<Cli, clap::Error>> {
        let words = shlex::split(line)?;
        let start = words.windows(2).rposition(|pair| pair[0] == "cotter" && pair[1] != "--")?;
        let own = words[start..]
            .iter()
            .take_while(|word| !["|", "&&", ";", "done"].contains(&word.as_str()));
        Some(Cli::try_parse_from(own.map(|word| word.trim_end_matches(';'))))
    }

    #[test]
    fn every_command_has_an_example_that_it_takes() {
        let mut commands = vec![whole()];
        while let Some(command) = commands.pop() {
            assert!(
                command.get_after_help().unwrap().to_string().contains("\n"),
                "{}",
                command.get_name()
            );
            commands
                .extend(command.get_subcommands().filter(|below| !below.is_hide_set()).cloned());
        }
        EXAMPLES.lines().for_each(|line| {
            _ = parse_example(line).unwrap().map_err(|error| panic!("{line}: {error}"))
        });
    }

    #[test]
    fn every_command_in_the_docs_is_one_that_it_takes() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let pages = root
            .join("docs")
            .read_dir()
            .unwrap()
            .map(|page| page.unwrap().path())
            .chain([root.join("README.md")]);
        let text: String = pages.filter_map(|page| std::fs::read_to_string(page).ok()).collect();
        let lines = text
            .split("```sh\n")
            .skip(1)
            .flat_map(|rest| rest.split("```").next().unwrap().lines());
        let parsed: Vec<_> = lines.filter_map(|line| Some((line, parse_example(line)?))).collect();
        assert!(parsed.len() > 40);
        parsed
            .into_iter()
            .for_each(|(line, parsed)| _ = parsed.map_err(|error| panic!("{line}: {error}")));
    }
}
