//! The user's config, as it was last saved without a mistake.

use std::sync::Arc;

use cotter_session::{Config, Home};
use jiff::SignedDuration;
use tokio::sync::watch;

use crate::watch::Watches;

pub type Settings = watch::Receiver<Arc<Config>>;

pub fn follow(home: Home, watches: &Watches) -> Settings {
    let subscription = watches.subscribe(vec![home.config_path().to_owned()]);
    let load = move || home.config().inspect_err(|error| crate::log(error)).map(Arc::new);
    // What cannot be read may say to keep them for longer.
    let cautious = || Config { keep_ended: SignedDuration::MAX, ..Config::default() }.into();
    let (current, settings) = watch::channel(load().unwrap_or_else(|_| cautious()));
    let mut changes = subscription.changes();
    tokio::spawn(async move {
        let _subscription = subscription;
        while changes.changed().await.is_ok() {
            load().into_iter().for_each(|config| drop(current.send_replace(config)));
        }
    });
    settings
}
