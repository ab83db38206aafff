//! Tuples as bytes, for every host but Java's. `docs/worker-protocol.md` gives the layout.

mod anchor;
mod decode;
mod emitter;
mod encode;
mod lane;
mod outlet;
mod record;
mod route;
mod value;
mod view;
mod wire;

pub use anchor::Anchor;
pub use decode::{FromValue, FromValues, TypeMismatch};
pub use emitter::{EmitError, Emitter, Rescuer};
pub use encode::{ToValue, Values};
pub use outlet::Outlet;
pub use record::{Record, Records, StreamRef};
pub use route::{Chooser, CustomGroupings};
pub use value::{List, Map, Value};
pub use view::{Field, FieldError, OwnedTuple, Schema, Tuple};
pub use wire::Malformed;

/// The stream of an emit that names none.
pub const DEFAULT_STREAM: &str = "default";

#[cfg(test)]
mod tests;
