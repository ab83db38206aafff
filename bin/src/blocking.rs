//! Runs async code for callers that block, whether or not they are inside another runtime.

use std::{io, panic, thread};

use tokio::runtime::{Builder, Handle, Runtime};

#[derive(Debug)]
pub struct Blocking(Option<Runtime>);

impl Blocking {
    /// Nothing runs between calls.
    pub fn new() -> io::Result<Self> {
        Ok(Self(Some(Builder::new_current_thread().enable_all().build()?)))
    }

    /// Spawned tasks keep running.
    #[cfg(feature = "local")]
    pub fn with_threads(count: usize) -> io::Result<Self> {
        Ok(Self(Some(Builder::new_multi_thread().worker_threads(count).enable_all().build()?)))
    }

    pub fn run<T: Send>(&self, work: impl Future<Output = T> + Send) -> T {
        let runtime = self.0.as_ref().expect("only drop takes the runtime");
        outside_runtime(|| runtime.block_on(work))
    }
}

impl Drop for Blocking {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Tokio refuses to block a thread of another runtime, such as that of `#[tokio::main]`.
pub fn outside_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if Handle::try_current().is_err() {
        return work();
    }
    thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| panic::resume_unwind(panic))
}
