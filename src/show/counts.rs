//! All sessions in one line, for a status bar.

use cotter_api::Session;
use cotter_conversation::status::Activity;
use cotter_conversation::{Spend, figures};

const COUNTED: [Activity; 8] = [
    Activity::Blocked,
    Activity::Failed,
    Activity::Stalled,
    Activity::Working,
    Activity::Starting,
    Activity::Ready,
    Activity::Asleep,
    Activity::Unreachable,
];

pub const SUMMARY: &str = "{summary}";

fn field(name: &str, sessions: &[&Session]) -> Option<String> {
    let with =
        |activity| sessions.iter().filter(move |session| session.status.activity == activity);
    let summary = |activity| {
        Some(with(activity).count())
            .filter(|&count| count > 0)
            .map(|count| format!("{count} {}", <&str>::from(activity)))
    };
    // A bar would obey `#`, `%` or `$` in a name.
    let plain = |session: &&Session| {
        session.label().replace(|sign: char| !sign.is_alphanumeric() && !"-_.:".contains(sign), "_")
    };
    Some(match name {
        "summary" => COUNTED.into_iter().filter_map(summary).collect::<Vec<_>>().join(", "),
        "total" => sessions.len().to_string(),
        "waiting" => with(Activity::Blocked).map(plain).collect::<Vec<_>>().join(" "),
        "cost" => {
            match sessions.iter().filter_map(|session| Some(session.usage?.spend)).sum::<Spend>() {
                spend if spend.requests == 0 => "$0.00".to_owned(),
                spend => figures::cost(&spend),
            }
        }
        _ => with(COUNTED.into_iter().find(|&activity| <&str>::from(activity) == name)?)
            .count()
            .to_string(),
    })
}

/// Braces around anything but a plain word stay, since tmux has its own use for them.
pub fn line(template: &str, sessions: &[&Session]) -> Result<String, String> {
    let mut parts = template.split('{');
    let mut line = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').filter(|(name, _)| {
            !line.ends_with(['#', '$', '%']) && name.chars().all(char::is_alphabetic)
        }) {
            None => line += &format!("{{{part}"),
            Some((name, rest)) => {
                let unknown = || {
                    format!(
                        "there is no {{{name}}}; there are summary, total, waiting, cost, {}",
                        COUNTED.map(<&str>::from).join(", ")
                    )
                };
                line += &(field(&name.to_lowercase(), sessions).ok_or_else(unknown)? + rest);
            }
        }
    }
    Ok(line)
}
