//! The command line that starts an agent again as it was, in the conversation that it was in.

use std::ffi::OsString;
use std::path::Path;

use crate::{Agent, profile, run_by};

/// What has to be known of an agent's options for that. Each list has spaces between. An option
/// that is in none of them is taken to have one value, if a word follows it.
pub struct Options {
    pub switches: &'static str,
    /// These take all words up to the next option.
    pub lists: &'static str,
    /// These pick a conversation or give a first prompt, and are left out.
    pub once: &'static str,
    /// So are these, which move the agent to a folder of their making.
    pub moving: &'static str,
    /// These name the folder to work in.
    pub placing: &'static str,
    /// These turn permissions off. Some do only with a value, as in `--mode=yolo`.
    pub bypasses: &'static str,
    /// Whether a word that belongs to no option is a folder, and not a prompt.
    pub keeps_words: bool,
}

impl Options {
    pub const NONE: Self = Self {
        switches: "",
        lists: "",
        once: "",
        moving: "",
        placing: "",
        bypasses: "",
        keeps_words: false,
    };
}

#[derive(Debug, PartialEq)]
pub struct Again {
    pub words: Vec<String>,
    /// The options by which it will not ask.
    pub bypasses: Vec<String>,
    /// It had moved from the folder that it was started in.
    pub had_moved: bool,
}

fn has(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|own| own == name)
}

/// With no conversation, it starts a new one. `None` if these words run no agent.
pub fn again(words: &[String], conversation: Option<&str>) -> Option<Again> {
    let spelled = |words: &[String]| words.iter().map(OsString::from).collect::<Vec<_>>();
    let (agent, count) =
        run_by(&spelled(words)).map(|(agent, arguments)| (agent, arguments.len()))?;
    let (start, arguments) = words.split_at(words.len() - count);
    let mut again = Again { words: start.to_vec(), bypasses: Vec::new(), had_moved: false };
    if let Some(id) = conversation {
        // Or npm takes the options for its own.
        if start.iter().any(|word| word == "npm") && !start.iter().any(|word| word == "--") {
            again.words.insert(start.len() - 1, "--".to_owned());
        }
        let resume = &profile(agent).resume;
        let own = resume.len() - run_by(&spelled(resume))?.1.len();
        again.words.extend(resume[own..].iter().map(|word| word.replace("{id}", id)));
    }
    again.keep(agent, arguments);
    Some(again)
}

/// Without any option that names the folder to work in.
fn placeless(words: &[String]) -> Vec<String> {
    let spelled: Vec<_> = words.iter().map(OsString::from).collect();
    let Some((agent, arguments)) = run_by(&spelled) else { return words.to_vec() };
    let (start, arguments) = words.split_at(words.len() - arguments.len());
    let placing = agent.command().options.placing;
    let uses = arguments.chunk_by(|first, _| has(placing, first));
    let kept = uses.filter(|used| !has(placing, used[0].split('=').next().unwrap_or_default()));
    start.iter().chain(kept.flatten()).cloned().collect()
}

/// For another folder than the `first`, where a relative path would name something else.
pub fn transplanted(words: &[String], first: &Path) -> Vec<String> {
    let anchor = |word: String| {
        let start = word.find('=').filter(|_| word.starts_with('-')).map_or(0, |sign| sign + 1);
        let (name, value) = word.split_at(start);
        let path = first.join(value);
        // A bare word is more likely a model's or a mode's name, whatever lies there.
        if value.contains(['/', '.']) && path.exists() {
            format!("{name}{}", path.display())
        } else {
            word
        }
    };
    placeless(words).into_iter().map(anchor).collect()
}

/// What resumes it on another machine, where no wrapper or path holds. With the options that only give a credential, and were left out.
pub fn portable(words: &[String], conversation: &str) -> Option<(Vec<String>, Vec<String>)> {
    const TELLING: [&str; 5] = ["auth", "key", "password", "secret", "token"];
    let here = placeless(&again(words, Some(conversation))?.words);
    let spelled: Vec<_> = here.iter().map(OsString::from).collect();
    let (agent, arguments) = run_by(&spelled)?;
    let mut kept: Vec<String> = agent.usual_command().into_iter().map(Into::into).collect();
    let mut withheld = Vec::new();
    for used in here[here.len() - arguments.len()..].chunk_by(|_, next| !next.starts_with('-')) {
        let name = used[0].split('=').next().unwrap_or_default();
        match name {
            _ if used.iter().any(|word| word == conversation) => kept.extend_from_slice(used),
            _ if TELLING.iter().any(|ending| name.ends_with(ending)) => {
                withheld.push(name.to_owned())
            }
            _ => kept.extend_from_slice(used),
        }
    }
    Some((kept, withheld))
}

impl Again {
    fn keep(&mut self, agent: &dyn Agent, mut rest: &[String]) {
        let Options { switches, lists, once, moving, bypasses, keeps_words, .. } =
            agent.command().options;
        while let [word, later @ ..] = rest
            && word != "--"
        {
            let (name, is_option) = (word.split('=').next().unwrap_or(word), word.starts_with('-'));
            let following = later
                .iter()
                .take_while(|word| !word.starts_with('-') || word.contains(' '))
                .count();
            let values = match name {
                _ if !is_option || name != word || has(switches, name) => 0,
                _ if has(lists, name) => following,
                _ => following.min(1),
            };
            let used = rest.split_off(..=values).unwrap_or_default();
            self.had_moved |= has(moving, name);
            // The command that resumes it may have options of its own, from an earlier time.
            let is_repeated = values > 0 && self.words.windows(used.len()).any(|own| own == used);
            let is_lasting = !has(once, name) && !has(moving, name) && !is_repeated;
            if if is_option { is_lasting } else { keeps_words } {
                self.words.extend_from_slice(used);
                self.bypasses.extend(has(bypasses, &used.join("=")).then(|| used.join(" ")));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_still_name_the_same_from_another_folder() {
        let first = Path::new(env!("CARGO_MANIFEST_DIR"));
        let words = "codex -C .. --add-dir=./src -m src -i Cargo.toml -c a.b=c"
            .split(' ')
            .map(Into::into)
            .collect::<Vec<_>>();
        let moved =
            transplanted(&words, first).join(" ").replace(first.to_str().unwrap(), "/first");
        assert_eq!(moved, "codex --add-dir=/first/./src -m src -i /first/Cargo.toml -c a.b=c");
    }

    #[test]
    fn options_stay_and_prompts_go() {
        for (given, expected, bypasses) in [
            ("claude --model opus fix", "claude --resume ID --model opus", ""),
            (
                "claude fix --dangerously-skip-permissions again -c",
                "claude --resume ID --dangerously-skip-permissions",
                "--dangerously-skip-permissions",
            ),
            (
                "env A=b /x/claude -r old --fork-session --add-dir a b -- fix",
                "env A=b /x/claude --resume ID --add-dir a b",
                "",
            ),
            (
                "claude --session-id=old --permission-mode bypassPermissions fix",
                "claude --resume ID --permission-mode bypassPermissions",
                "--permission-mode bypassPermissions",
            ),
            (
                "codex -m gpt resume --last fix -i a.png b.png -c k=v",
                "codex resume ID -c tui.resume_cwd=current -m gpt -c k=v",
                "",
            ),
            (
                "codex --search fix --ask-for-approval=never",
                "codex resume ID -c tui.resume_cwd=current --search --ask-for-approval=never",
                "--ask-for-approval=never",
            ),
            (
                "codex resume old -c tui.resume_cwd=current",
                "codex resume ID -c tui.resume_cwd=current",
                "",
            ),
            ("opencode ../app --prompt fix -c -m a/b", "opencode -s ID ../app -m a/b", ""),
            ("pi -ne @file fix --thinking high", "pi --session ID -ne --thinking high", ""),
            ("npx -p some/pi pi fix", "npx -p some/pi pi --session ID", ""),
            ("npm exec claude", "npm exec -- claude --resume ID", ""),
            ("gemini -y -i fix", "gemini --resume ID -y", "-y"),
            ("cotter agent --yes fix -n name", "cotter agent --resume ID --yes", "--yes"),
        ] {
            let found =
                again(&given.split(' ').map(Into::into).collect::<Vec<_>>(), Some("ID")).unwrap();
            assert_eq!((&*found.words.join(" "), &*found.bypasses.join(" ")), (expected, bypasses));
        }
        let given =
            "env KEY=a /x/pi --api-key b --thinking high --max-tokens=5 --deny *.key".split(' ');
        let (kept, withheld) = portable(&given.map(Into::into).collect::<Vec<_>>(), "ID").unwrap();
        assert_eq!(
            [kept.join(" "), withheld.join(" ")],
            ["pi --session ID --thinking high --max-tokens=5 --deny *.key", "--api-key"]
        );
        assert_eq!(again(&["bash", "-lc", "claude"].map(Into::into), Some("ID")), None);
        let moved = again(&["claude", "-w", "side", "fix"].map(Into::into), None).unwrap();
        assert_eq!((moved.words, moved.had_moved), (vec!["claude".to_owned()], true));
    }
}
