//! Waits for conditions, never for time.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough for a JVM to start on a machine that is busy with other tests.
const DEADLINE: Duration = Duration::from_secs(120);
const PAUSE_MAX: Duration = Duration::from_millis(200);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Polls until `probe` yields a value, and panics after two minutes.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_for_up_to(DEADLINE, what, probe)
}

#[track_caller]
pub fn wait_for_up_to<T>(
    deadline: Duration,
    what: &str,
    mut probe: impl FnMut() -> Option<T>,
) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < deadline, "waited {deadline:?} for {what}");
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), PAUSE_MAX));
    }
}
