//! Paths as models write them.

use std::path::PathBuf;

use unicode_normalization::UnicodeNormalization;

use crate::Environment;

pub fn absolute(environment: &dyn Environment, given: &str) -> PathBuf {
    let in_home = given.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    match in_home.zip(environment.home()) {
        Some((rest, home)) => home.join(rest.trim_start_matches('/')),
        None => environment.cwd().join(given),
    }
}

/// The path as given or, only if that does not exist, the first likely spelling that does.
pub fn healed(environment: &dyn Environment, given: &str) -> PathBuf {
    let spellings = |name: &str| {
        let spaced =
            name.replace(|character: char| character.is_whitespace() && !character.is_ascii(), " ");
        // As macOS names a screenshot.
        let screenshot = ["AM.", "PM.", "am.", "pm."].iter().fold(spaced.clone(), |name, half| {
            name.replace(&format!(" {half}"), &format!("\u{202f}{half}"))
        });
        let forms = [name.to_owned(), spaced, screenshot]
            .into_iter()
            .flat_map(|name| [name.clone(), name.nfd().collect(), name.nfc().collect()]);
        forms.flat_map(|name: String| [name.clone(), name.replace('\'', "’")])
    };
    let others = [given]
        .into_iter()
        .chain(given.strip_prefix('@').filter(|name| !name.is_empty()))
        .flat_map(spellings);
    let as_given = absolute(environment, given);
    if environment.exists(&as_given) {
        return as_given;
    }
    others
        .filter(|name| name != given)
        .map(|name| absolute(environment, &name))
        .find(|path| environment.exists(path))
        .unwrap_or(as_given)
}
