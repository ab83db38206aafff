//! The `metrics` command. With no Java code to register a metric, its value names its kind.

use serde_json::Value;

use super::message::Message;
use crate::metrics::{Registry, USER_GROUP};

const FORMS: &str = "a metric needs a name, and as params a number, or one of counter, meter, \
                     gauge and histogram mapped to a number";

pub fn update(registry: &Registry, message: &Message) -> Result<(), &'static str> {
    let name = message.name.as_deref().filter(|name| !name.is_empty()).ok_or(FORMS)?;
    let one = Value::from(1);
    let (kind, value) = match &message.params {
        // These two are what Java's CountShellMetric takes.
        None => ("counter", &one),
        Some(value) if value.is_i64() => ("counter", value),
        Some(Value::Object(named)) if named.len() == 1 => {
            named.iter().map(|(kind, value)| (kind.as_str(), value)).next().ok_or(FORMS)?
        }
        Some(value) => ("gauge", value),
    };
    match (kind, value.as_i64(), value.as_f64()) {
        ("counter", Some(amount), _) => registry.counter(USER_GROUP, name).add(amount),
        ("meter", Some(amount), _) => registry.meter(USER_GROUP, name).add(amount),
        ("gauge", _, Some(level)) => registry.gauge(USER_GROUP, name).set(level),
        ("histogram", _, Some(sample)) => {
            registry.histogram(USER_GROUP, name).record(sample.round() as i64)
        }
        _ => return Err(FORMS),
    }
    Ok(())
}
