//! Time, as a component sees it.
#![warn(missing_docs)]

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

/// The real time in a worker, and a manual one in a simulation.
#[derive(Debug, Clone)]
pub struct Clock(Option<Arc<Mutex<(Instant, SystemTime)>>>);

impl Clock {
    pub(super) fn real() -> Self {
        Self(None)
    }

    pub(super) fn manual() -> Self {
        Self(Some(Arc::new(Mutex::new((Instant::now(), SystemTime::UNIX_EPOCH)))))
    }

    pub(super) fn advance(&self, by: Duration) {
        if let Some(manual) = &self.0 {
            let mut times = manual.lock();
            *times = (times.0 + by, times.1 + by);
        }
    }

    /// Stands for [`Instant::now`].
    pub fn now(&self) -> Instant {
        self.0.as_ref().map_or_else(Instant::now, |manual| manual.lock().0)
    }

    /// Stands for [`SystemTime::now`]. A simulation starts at the Unix epoch.
    pub fn system_time(&self) -> SystemTime {
        self.0.as_ref().map_or_else(SystemTime::now, |manual| manual.lock().1)
    }
}
