//! The user's config, as it was last saved without a mistake.

use std::sync::Arc;

use cotter_session::{Config, Home};
use tokio::sync::watch;

use crate::watch::Watches;

pub type Settings = watch::Receiver<Arc<Config>>;

pub fn follow(home: Home, watches: &Watches) -> Settings {
    let subscription = watches.subscribe(vec![home.config_path().to_owned()]);
    let load = move || home.config().inspect_err(|error| eprintln!("{error}")).map(Arc::new);
    let (current, settings) = watch::channel(load().unwrap_or_default());
    let mut changes = subscription.changes();
    tokio::spawn(async move {
        let _subscription = subscription;
        while changes.changed().await.is_ok() {
            load().into_iter().for_each(|config| drop(current.send_replace(config)));
        }
    });
    settings
}
