//! What a component's task needs from whatever runs it.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::engine::{Event, Severity};
use crate::metrics::Registry;
use crate::tuple::Outlet;

/// The engine's `Task`, whose methods these follow, or a simulation's stand-in.
pub(super) trait Site: Outlet {
    fn attention(&self) -> &AtomicBool;
    fn interrupt(&self, dirty: bool) -> Option<Event>;
    fn rest(&self, pause: Duration);
    fn wake(&self);
    fn report(&self, severity: Severity, message: String);
    fn tuples_lost(&self);
    fn metrics(&self) -> &Registry;
    /// Holds the task up before a component that panicked is made again.
    fn cool_down(&self, pause: Duration, panic: &str);
}
