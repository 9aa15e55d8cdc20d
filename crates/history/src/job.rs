//! Long work: on which threads it runs, how far it has got, and stopping it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use cotter_os::Cancel;

use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, Result};

/// Bytes of transcripts. Both are 0 while nothing is being read.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
}

#[derive(Default)]
pub struct Meter {
    done: AtomicU64,
    total: AtomicU64,
}

impl Meter {
    pub fn read(&self) -> Progress {
        let total = self.total.load(Relaxed);
        Progress { done: self.done.load(Relaxed).min(total), total }
    }
}

pub struct Job<'a> {
    meter: &'a Meter,
    cancel: &'a Cancel,
}

impl<'a> Job<'a> {
    pub fn new(meter: &'a Meter, cancel: &'a Cancel) -> Self {
        Self { meter, cancel }
    }

    pub fn expect(&self, bytes: u64) {
        self.meter.done.store(0, Relaxed);
        self.meter.total.store(bytes, Relaxed);
    }

    pub fn advance(&self, bytes: u64) -> ControlFlow<()> {
        self.meter.done.fetch_add(bytes, Relaxed);
        if self.cancel.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn check(&self) -> Result<()> {
        self.advance(0).continue_value().ok_or(Error::Interrupted)
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.expect(0);
    }
}

/// A thread for each core, which gives way to sessions.
pub fn workers() -> Result<Arc<ThreadPool>> {
    let builder = ThreadPoolBuilder::new().start_handler(|_| cotter_os::give_way(10));
    builder.build().map(Arc::new).map_err(|error| Error::Store(error.to_string()))
}
