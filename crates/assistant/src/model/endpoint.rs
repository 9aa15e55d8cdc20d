//! Which model, where, and with which key: from the command line, the conversation, the config and the environment.

use std::net::IpAddr;

use cotter_agents::Setting;
use cotter_agents::builtin::records::ModelChoice;
use cotter_session::AssistantSettings;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};

use super::{DIALECTS, Dialect};
use crate::{Error, Result};

const WHAT_TO_SET: &str = "no model is set up. Do one of these:
  export ANTHROPIC_API_KEY=…
  export OPENAI_API_KEY=…
  cotter agent --model openai/NAME --base-url http://localhost:11434/v1    (Ollama, llama.cpp, …)
`model` and `base_url` under [assistant] in the config keep a choice";

pub struct Endpoint {
    pub(super) dialect: &'static Dialect,
    pub model: String,
    /// Of the route.
    pub url: Url,
    pub headers: HeaderMap,
    /// The one that its key is read from, or would be.
    pub key_variable: String,
    /// The base URL, if the command line gave it.
    given: Option<Url>,
}

fn split(model: &str) -> Option<(&'static Dialect, &str)> {
    let (api, name) = model.trim().split_once('/').filter(|(_, name)| !name.is_empty())?;
    Some((DIALECTS.into_iter().find(|dialect| dialect.name.eq_ignore_ascii_case(api))?, name))
}

fn api_of(model: &str) -> Option<&'static str> {
    split(model).map(|(dialect, _)| dialect.name)
}

fn variable(setting: &Setting, name: &str) -> Option<String> {
    Some(setting.get(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn choose(
    model: Option<String>,
    base_url: Option<String>,
    saved: Option<&ModelChoice>,
    settings: &AssistantSettings,
    setting: &Setting,
) -> Result<ModelChoice> {
    let by_key = || {
        let has_key = |dialect: &&Dialect| {
            dialect.keys.iter().any(|(name, ..)| variable(setting, name).is_some())
        };
        // A URL alone does not say which API it speaks, and so which key it may be sent.
        let dialect = DIALECTS
            .into_iter()
            .find(has_key)
            .filter(|_| base_url.is_none() && settings.base_url.is_none())?;
        Some(format!("{}/{}", dialect.name, dialect.usual_model))
    };
    let is_elsewhere = model.is_none() && saved.is_some_and(|saved| saved.is_elsewhere);
    let model =
        model.or(saved.map(|saved| saved.model.clone())).or(settings.model.clone()).or_else(by_key);
    let model = model.ok_or_else(|| match base_url.as_ref().or(settings.base_url.as_ref()) {
        Some(_) => Error::Setup("say which model is at that URL, and which API it speaks: --model openai/NAME or --model anthropic/NAME".to_owned()),
        None => Error::Setup(WHAT_TO_SET.to_owned()),
    })?;
    let saved_url = saved
        .filter(|saved| api_of(&saved.model) == api_of(&model))
        .and_then(|saved| saved.base_url.clone());
    Ok(ModelChoice { model, base_url: base_url.or(saved_url), is_elsewhere })
}

fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    // It is not repeated, since it may hold a password.
    url.ok_or_else(|| {
        Error::Setup(
            "the base URL must start with http:// or https://, as in http://localhost:11434/v1"
                .to_owned(),
        )
    })
}

/// A base is taken with or without the version, and with or without the route itself.
fn route(dialect: &Dialect, mut url: Url) -> Url {
    let base = url.path().trim_end_matches('/').trim_end_matches(dialect.route).to_owned();
    let has_version = base.ends_with("/v1") || (dialect.path_has_version && !base.is_empty());
    url.set_path(&format!("{base}{}{}", if has_version { "" } else { "/v1" }, dialect.route));
    url
}

fn without_credentials(mut url: Url) -> Url {
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    url
}

impl Endpoint {
    pub fn new(
        choice: &ModelChoice,
        settings: &AssistantSettings,
        setting: &Setting,
    ) -> Result<Self> {
        let (dialect, model) = split(&choice.model).ok_or_else(|| {
            let name = Some(choice.model.trim()).filter(|name| !name.ends_with('/')).unwrap_or("MODEL");
            Error::Setup(format!("the model {:?} does not name both an API and a model; write anthropic/{name} or openai/{name}, which is also for Ollama, llama.cpp and OpenRouter", choice.model))
        })?;
        // A saved URL is spelled in full, and lacks any password.
        let plain = |url: &Option<String>| parse_url(url.as_deref()?).ok().map(without_credentials);
        // The config's URL and key belong to its model's API, and to each other.
        let is_configured =
            settings.model.as_deref().is_none_or(|own| api_of(own) == Some(dialect.name))
                && (choice.base_url.is_none()
                    || plain(&choice.base_url) == plain(&settings.base_url)
                    || settings.base_url.is_none());
        let [own_url, own_key] = [&settings.base_url, &settings.key_variable]
            .map(|own| own.clone().filter(|_| is_configured));
        let base =
            choice.base_url.clone().or(own_url).or_else(|| variable(setting, dialect.url_variable));
        if base.is_none() && choice.is_elsewhere {
            return Err(Error::Setup(format!(
                "this conversation was with a server that is no longer set; give it with --base-url, or give --model to go on at {}",
                dialect.usual_url
            )));
        }
        let base_url = parse_url(base.as_deref().unwrap_or(dialect.usual_url))?;

        let &(usual, header, before) = dialect
            .keys
            .iter()
            .find(|(name, ..)| own_key.is_none() && variable(setting, name).is_some())
            .unwrap_or(&dialect.keys[0]);
        let needs_key = own_key.is_some() || base.is_none();
        let key_variable = own_key.unwrap_or(usual.to_owned());
        let mut headers = HeaderMap::new();
        dialect
            .headers
            .iter()
            .for_each(|&(name, value)| _ = headers.insert(name, HeaderValue::from_static(value)));
        match variable(setting, &key_variable) {
            Some(key) => {
                let value = HeaderValue::from_str(&format!("{before}{key}"));
                let mut value = value.map_err(|_| {
                    Error::Setup(format!(
                        "{key_variable} holds a character that no key has; set it again"
                    ))
                })?;
                value.set_sensitive(true);
                headers.insert(header, value);
            }
            None if needs_key => {
                let is_name = key_variable
                    .chars()
                    .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
                let variable = if is_name {
                    &key_variable
                } else {
                    "the variable that `key_variable` names; it takes a name, not a key"
                };
                let other_way = if base.is_none() {
                    ", or give a server of your own with --base-url"
                } else {
                    ""
                };
                return Err(Error::Setup(format!(
                    "{} needs a key: set {variable}{other_way}",
                    choice.model
                )));
            }
            None => {}
        }
        let given = choice.base_url.as_ref().map(|_| base_url.clone());
        Ok(Self {
            dialect,
            model: model.to_owned(),
            url: route(dialect, base_url),
            headers,
            key_variable,
            given,
        })
    }

    pub fn choice(&self) -> ModelChoice {
        let base_url = self.given.clone().map(|url| without_credentials(url).into());
        ModelChoice {
            model: format!("{}/{}", self.dialect.name, self.model),
            base_url,
            is_elsewhere: !self.is_usual(),
        }
    }

    /// Another model, which is at the same place if it is of the same API.
    pub fn sibling(&self, name: &str) -> ModelChoice {
        let model = if split(name).is_some() {
            name.to_owned()
        } else {
            format!("{}/{name}", self.dialect.name)
        };
        let given = self.given.clone().filter(|_| api_of(&model) == Some(self.dialect.name));
        ModelChoice { model, base_url: given.map(Into::into), is_elsewhere: false }
    }

    /// For a message.
    pub fn place(&self) -> Url {
        without_credentials(self.url.clone())
    }

    pub fn is_usual(&self) -> bool {
        self.url.as_str().starts_with(self.dialect.usual_url)
    }

    pub fn is_local(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(model: &str, base_url: Option<&str>, settings: &AssistantSettings) -> Endpoint {
        let variables =
            [("OPENAI_API_KEY", " usual\r\n"), ("MINE", "mine"), ("ANTHROPIC_AUTH_TOKEN", "token")];
        let setting = Setting {
            variables: variables.map(|(name, key)| (name.into(), key.into())).into(),
            cwd: "/".into(),
        };
        Endpoint::new(
            &ModelChoice {
                model: model.into(),
                base_url: base_url.map(Into::into),
                is_elsewhere: false,
            },
            settings,
            &setting,
        )
        .unwrap()
    }

    #[test]
    fn a_base_url_is_taken_as_people_write_it() {
        for (model, base, expected) in [
            ("openai/m", "http://h:1", "http://h:1/v1/chat/completions"),
            ("OpenAI/m", " http://h/api/v1/ ", "http://h/api/v1/chat/completions"),
            ("openai/m", "http://h/v4/chat/completions?v=2", "http://h/v4/chat/completions?v=2"),
            ("anthropic/m", "http://h/", "http://h/v1/messages"),
            ("anthropic/m", "http://h/v1", "http://h/v1/messages"),
            ("anthropic/m", "http://h/anthropic", "http://h/anthropic/v1/messages"),
        ] {
            assert_eq!(endpoint(model, Some(base), &Default::default()).url.as_str(), expected);
        }
        let secret = endpoint("openai/a/b", Some("https://me:pw@h/v1?key=k"), &Default::default());
        assert_eq!(
            (secret.choice().base_url.unwrap().as_str(), secret.model.as_str()),
            ("https://h/v1", "a/b")
        );
    }

    #[test]
    fn a_conversation_with_ones_own_server_never_goes_on_with_the_makers() {
        let settings =
            AssistantSettings { base_url: Some("http://localhost:1".into()), ..Default::default() };
        let saved = endpoint("openai/m", None, &settings).choice();
        let setting =
            Setting { variables: vec![("OPENAI_API_KEY".into(), "key".into())], cwd: "/".into() };
        let resume = |model: Option<&str>, settings: &AssistantSettings| {
            let choice =
                choose(model.map(Into::into), None, Some(&saved), settings, &setting).unwrap();
            Endpoint::new(&choice, settings, &setting).ok().map(|found| found.is_usual())
        };
        assert_eq!(resume(None, &settings), Some(false));
        assert_eq!(resume(None, &Default::default()), None);
        assert_eq!(resume(Some("openai/m"), &Default::default()), Some(true));
    }

    #[test]
    fn the_configs_key_goes_only_to_the_configs_server() {
        let settings = AssistantSettings {
            model: Some("openai/m".into()),
            base_url: Some("https://mine/v1".into()),
            key_variable: Some("MINE".into()),
            ..Default::default()
        };
        for (model, base, host, key) in [
            ("openai/other", None, "mine", "Bearer mine"),
            ("openai/m", Some("https://else"), "else", "Bearer usual"),
            ("anthropic/m", None, "api.anthropic.com", "Bearer token"),
        ] {
            let found = endpoint(model, base, &settings);
            assert_eq!(
                (found.url.host_str().unwrap(), found.headers["authorization"].to_str().unwrap()),
                (host, key)
            );
        }
    }
}
