//! Looks through an agent's command line without needing to know all of its options.

use std::ffi::OsString;
use std::ops::Range;

use crate::{Command, Unbound};

/// The arguments before any `--`. One that is not UTF-8 is no option, and reads as empty.
pub struct Arguments<'a>(Vec<&'a str>);

/// One use of an option that takes a value.
pub struct Occurrence<'a> {
    pub at: Range<usize>,
    pub value: &'a str,
}

impl<'a> Arguments<'a> {
    pub fn new(arguments: &'a [OsString]) -> Self {
        let words = arguments.iter().map(|argument| argument.to_str().unwrap_or_default());
        Self(words.take_while(|&word| word != "--").collect())
    }

    /// The first of these options that is used.
    pub fn find(&self, names: &[&str]) -> Option<&'a str> {
        let name_of = |word: &&'a str| word.split_once('=').map_or(*word, |(name, _)| name);
        self.0.iter().map(name_of).find(|name| names.contains(name))
    }

    /// Each use of an option, as `--name value`, `--name=value` or `-nvalue`.
    pub fn values(&self, names: &[&str]) -> Vec<Occurrence<'a>> {
        let occurrence = |(index, word): (usize, &&'a str)| {
            names.iter().find_map(|name| match word.strip_prefix(name)? {
                "" => Some(Occurrence { at: index..index + 2, value: self.0.get(index + 1)? }),
                rest => {
                    let value = rest.strip_prefix('=').or((name.len() == 2).then_some(rest))?;
                    Some(Occurrence { at: index..index + 1, value })
                }
            })
        };
        self.0.iter().enumerate().filter_map(occurrence).collect()
    }

    /// The words that are neither options nor the values of those in `valued`.
    pub fn positionals(&self, valued: &[&str]) -> Vec<&'a str> {
        let is_value = |index: usize| index > 0 && valued.contains(&self.0[index - 1]);
        let words = self
            .0
            .iter()
            .enumerate()
            .filter(|&(index, word)| !word.starts_with('-') && !is_value(index));
        words.map(|(_, word)| *word).collect()
    }
}

/// Programs that run the first of their words that is no option or assignment.
const WRAPPERS: [&str; 16] = [
    "bash",
    "bun",
    "bunx",
    "caffeinate",
    "deno",
    "env",
    "nice",
    "node",
    "nodejs",
    "npm",
    "npx",
    "pnpm",
    "python",
    "python3",
    "sh",
    "yarn",
];

/// The word that names the real program, past any wrappers, and the arguments after it.
pub fn program_words(words: &[OsString]) -> Option<(&str, &[OsString])> {
    let is_passed = |word: &str| {
        let is_verb = ["dlx", "exec", "run", "x"].contains(&word);
        WRAPPERS.contains(&crate::file_name(word.as_ref()))
            || word.starts_with('-')
            || word.contains('=')
            || is_verb
    };
    for (index, word) in words.iter().enumerate() {
        match word.to_str()? {
            // What follows is a script's text.
            "-e" => return None,
            word if word.starts_with('-') && !word.starts_with("--") && word.ends_with('c') => {
                return None;
            }
            _ if words[..index]
                .last()
                .is_some_and(|before| before == "-p" || before == "--package") => {}
            word if is_passed(word) => {}
            word => return Some((word, &words[index + 1..])),
        }
    }
    None
}

impl Command {
    pub fn usual_name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    /// By its program, its package with or without a version, or a script inside that.
    pub(crate) fn is_named_by(&self, word: &str) -> bool {
        let is_package = word
            .strip_prefix(self.package)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('@'));
        let is_script =
            word.ends_with(".js") && word.contains(&format!("node_modules/{}/", self.package));
        let name = crate::file_name(word.as_ref());
        (!self.package.is_empty() && (is_package || is_script))
            || self.names.split(' ').any(|own| own == name)
    }

    /// Whether these arguments start a conversation on this terminal.
    pub fn check(&self, arguments: &[OsString]) -> Result<(), Unbound> {
        let list = |words: &'static str| words.split_whitespace().collect::<Vec<_>>();
        let words = Arguments::new(arguments);
        let first = match self.valued {
            "" => words.0.first().copied(),
            valued => words.positionals(&list(valued)).first().copied(),
        };
        let subcommand = first.filter(|first| list(self.subcommands).contains(first));
        let used = |word| format!("{} {word}", self.usual_name());
        match subcommand.or(words.find(&list(self.one_shot))).or(words.find(&[
            "-h",
            "--help",
            "--version",
        ])) {
            Some(word) => Err(Unbound::NotInteractive(used(word))),
            None => words
                .find(&list(self.elsewhere))
                .map_or(Ok(()), |word| Err(Unbound::Elsewhere(used(word)))),
        }
    }
}
