//! The built-in agent, against a scripted model.

mod model;
mod permissions;
mod requests;
mod saving;
mod terminal;

use std::ops::Deref;
use std::path::PathBuf;

pub use model::{Model, bash, call, say};
use model::{Part, Step};
use serde_json::Value;

use crate::support::World;

const KEY: &str = "sk-test-0123456789abcdef";
const MODELS: [&str; 2] = ["anthropic/claude-sonnet-4-6", "openai/gpt-4.1"];

pub struct Desk {
    world: World,
    pub model: Model,
}

impl Desk {
    /// `settings` go on under `[assistant]`.
    fn with(name: &str, settings: &str) -> Self {
        let (mut world, model) = (World::new(), Model::start());
        for (variable, value) in [
            ("ANTHROPIC_API_KEY", KEY),
            ("OPENAI_API_KEY", KEY),
            ("ANTHROPIC_BASE_URL", &model.url),
            ("OPENAI_BASE_URL", &model.url),
        ] {
            world.env.insert(variable, value.to_owned());
        }
        world.write("state/config.toml", format!("[assistant]\nmodel = {name:?}\n{settings}"));
        Self { world, model }
    }

    pub fn new() -> Self {
        Self::with(MODELS[0], "")
    }

    fn in_each_dialect(settings: &str) -> [Self; 2] {
        MODELS.map(|name| Self::with(name, settings))
    }

    #[track_caller]
    pub fn ask(&self, prompt: &str, options: &[&str]) -> Value {
        self.json(&[&["agent", "-p", prompt], options].concat())
    }

    fn saved(&self) -> Vec<PathBuf> {
        let files = std::fs::read_dir(self.path("state/conversations")).into_iter().flatten();
        files.map(|file| file.unwrap().path()).collect()
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }
}

impl Deref for Desk {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}
