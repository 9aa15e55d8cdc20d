//! Masks what is plainly a secret: by its own shape, or by the name that it is given.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

const MASK: &str = "[masked]";

/// In each, the one group is the secret.
const SHAPES: [&str; 6] = [
    r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----|\z))",
    r"(?x) (?:(?-u:\b)|\\n) (
        sk-[A-Za-z0-9_-]{20,} | [sr]k_(?:live|test)_[A-Za-z0-9]{10,} | whsec_[A-Za-z0-9]{20,}
        | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_[A-Za-z0-9_]{20,} | glpat-[A-Za-z0-9_-]{20,}
        | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[A-Za-z0-9_-]{30,} | ya29\.[A-Za-z0-9_.-]{20,} | GOCSPX-[A-Za-z0-9_-]{20,}
        | xox[abeprs]-[A-Za-z0-9-]{10,} | (?:npm|hf|gsk)_[A-Za-z0-9]{30,} | pypi-[A-Za-z0-9_-]{40,}
        | xai-[A-Za-z0-9]{30,} | SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,} | AGE-SECRET-KEY-1[A-Z0-9]{50,}
        | eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*
    )",
    r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
    r"://[^\s:/@]*:([^\s/@$\[][^\s/]{2,})@",
    // A setting, whose value may hold any sign. One that starts with a slash or a dot is a file.
    r#"(?x) (?: (?-u:\b) (?:[A-Z0-9]+_)* (?: (?:PASSWORD|PASSWD|SECRET|TOKEN|[A-Z0-9]+_KEY)(?:_[A-Z0-9_]+)?= | PASSWORD:\x20 )
        | --password[=\x20] ) ([^\s"'`\\$<{\[(/.~-][^\s"'`\\]{5,})"#,
    r#"(?i-u)(?:authorization\\?["']?\s*[:=]\s*\\?["']?(?:basic|bearer|token)\s+|bearer\s+)([a-z0-9._~+/=-]{16,})"#,
];

const NAME: &str = r"(?i-u:passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret|account)[_-]?key|_pass|_pwd)";

static BY_SHAPE: LazyLock<Vec<Regex>> = LazyLock::new(|| SHAPES.map(pattern).to_vec());
/// The groups are a value in either kind of quotes, and a bare one.
static BY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r#"(?:{NAME}\\?["']?[ \t]*(?:=>|:=|[:=])[ \t]*|--(?:password|token|api-key) +)(?:\\?"([^"\\\n]{{4,}})(?:\\?"|\z)|\\?'([^'\\\n]{{4,}})(?:\\?'|\z)|([^\s"'\\,;&`]{{6,}}))"#
    ))
});
static FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("(?:{NAME}|(?i-u:authorization))$")));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a test uses every pattern")
}

/// `token = next_token()` and `password: String` are code, and `$TOKEN` only names one.
fn is_literal(found: &Captures<'_>) -> bool {
    let (whole, bare) = (&found[0], found.get(3).map(|bare| bare.as_str()));
    let is_setting = |value: &str| {
        whole.ends_with(&format!("={value}")) && !whole.starts_with(char::is_lowercase)
    };
    let is_random = |value: &str| {
        value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic)
    };
    let value =
        bare.or(found.get(1).or(found.get(2)).map(|quoted| quoted.as_str())).unwrap_or_default();
    !value.starts_with(['$', '<', '{', '['])
        && bare.is_none_or(|value| {
            !value.contains(['(', '<', '[']) && (is_setting(value) || is_random(value))
        })
}

#[derive(Default)]
pub struct Masker {
    pub count: u64,
}

impl Masker {
    pub fn mask(&mut self, text: &mut String) {
        BY_SHAPE.iter().for_each(|shape| self.replace(text, shape, |_| true));
        self.replace(text, &BY_NAME, is_literal);
    }

    fn replace(
        &mut self,
        text: &mut String,
        pattern: &Regex,
        is_secret: fn(&Captures<'_>) -> bool,
    ) {
        let secrets = pattern
            .captures_iter(text)
            .filter(is_secret)
            .filter_map(|found| found.iter().skip(1).flatten().next());
        let (mut masked, mut done) = (String::new(), 0);
        for secret in secrets {
            masked.extend([&text[done..secret.start()], MASK]);
            (done, self.count) = (secret.end(), self.count + 1);
        }
        if done > 0 {
            *text = masked + &text[done..];
        }
    }

    pub fn mask_fields(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_fields(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    if field.is_string() && FIELD.is_match(name) {
                        (*field, self.count) = (MASK.into(), self.count + 1);
                    }
                    self.mask_fields(field);
                }
            }
            _ => {}
        }
    }
}

/// A command line, where a secret may be known by the word before it.
pub fn masked_words(words: &[String]) -> Vec<String> {
    const TELLING: [&str; 4] = ["key", "password", "secret", "token"];
    let is_telling =
        |word: &str| word.starts_with("--") && TELLING.iter().any(|end| word.ends_with(end));
    let mut masked = words.to_vec();
    for (index, word) in masked.iter_mut().enumerate().skip(1) {
        if is_telling(&words[index - 1]) && !word.starts_with('-') {
            MASK.clone_into(word);
        // Most words are plain, and the patterns take milliseconds to build.
        } else if word.len() >= 20 || word.contains('=') {
            Masker::default().mask(word);
        }
    }
    masked
}

/// In a text or, if it is JSON, in a field.
pub fn holds_secret(text: &str) -> bool {
    let mut masker = Masker::default();
    masker.mask_fields(&mut serde_json::from_str(text).unwrap_or_else(|_| text.into()));
    masker.count > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        let mut text = text.to_owned();
        Masker::default().mask(&mut text);
        text
    }

    #[test]
    fn secrets_go_and_their_surroundings_stay() {
        let filler = "a1B2".repeat(9);
        for (text, expected) in [
            (format!("use sk-ant-api03-{filler}."), "use [masked]."),
            (format!("ghp_{filler} AKIA{}", "A1".repeat(8)), "[masked] [masked]"),
            (format!("-H 'Authorization: Bearer {filler}'"), "-H 'Authorization: Bearer [masked]'"),
            ("postgres://app:s3cret@db/x".into(), "postgres://app:[masked]@db/x"),
            ("DB_PASSWORD=correcthorse\nPORT=1".into(), "DB_PASSWORD=[masked]\nPORT=1"),
            (format!("AWS_SECRET_ACCESS_KEY = {filler}"), "AWS_SECRET_ACCESS_KEY = [masked]"),
            (r#"{"apiKey": "open sesame"}"#.into(), r#"{"apiKey": "[masked]"}"#),
            ("SECRET_KEY_BASE=8f3a9c01 X=1".into(), "SECRET_KEY_BASE=[masked] X=1"),
            ("API_KEY_PROD=abcdefgh".into(), "API_KEY_PROD=[masked]"),
            ("DB_PASSWORD=x9(Kq&2mfLp".into(), "DB_PASSWORD=[masked]"),
            ("POSTGRES_PASSWORD: correcthorse".into(), "POSTGRES_PASSWORD: [masked]"),
            ("db --password=correcthorse".into(), "db --password=[masked]"),
            ("'password' => 'hunter2abc'".into(), "'password' => '[masked]'"),
            (r#"apiKey := "it's-a-secret9""#.into(), r#"apiKey := "[masked]""#),
            ("postgres://app:pa$$@w0rd@db/x".into(), "postgres://app:[masked]@db/x"),
            ("a title with password = 'open ses".into(), "a title with password = '[masked]"),
            ("a\n-----BEGIN RSA PRIVATE KEY-----\nMIIE\ncut short".into(), "a\n[masked]"),
        ] {
            assert_eq!(masked(&text), expected);
        }
    }

    #[test]
    fn code_that_only_speaks_of_secrets_stays() {
        for text in [
            "let token = lexer.next_token2();",
            "password: String, max_tokens=100000",
            "TOKEN=$GITHUB_TOKEN task-management-overview-page",
            "https://example.com:8080/a@b",
            "SSH_KEY_PATH=/etc/ssh/key MAX_TOKENS=100000",
        ] {
            assert_eq!(masked(text), text);
        }
    }
}
