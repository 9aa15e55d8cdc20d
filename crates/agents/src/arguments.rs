//! Looks through an agent's command line without needing to know all of its options.

use std::ffi::OsString;
use std::ops::Range;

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
