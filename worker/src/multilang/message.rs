//! What a child says.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::fault::Fault;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    Emit,
    Ack,
    Fail,
    Sync,
    Log,
    Error,
    Metrics,
    #[serde(other)]
    Unknown,
}

/// Every field of every command. A null reads as absent.
#[derive(Debug, Deserialize)]
pub struct Message {
    pub command: Option<Command>,
    pub pid: Option<IgnoredAny>,
    /// Kept as written, since a spout's ids must come back unchanged.
    pub id: Option<Box<RawValue>>,
    pub tuple: Option<Vec<Value>>,
    pub stream: Option<String>,
    pub task: Option<i32>,
    anchors: Option<Value>,
    pub need_task_ids: Option<bool>,
    msg: Option<Box<RawValue>>,
    level: Option<Value>,
    pub name: Option<String>,
    pub params: Option<Value>,
    /// pystorm follows each error with a `sync`, which may or may not answer anything.
    #[serde(skip)]
    pub follows_error: bool,
}

impl Message {
    pub fn parse(text: &[u8]) -> Result<Self, Fault> {
        let message: Self = serde_json::from_slice(text).map_err(|e| Fault::malformed(e, text))?;
        if message.tuple.iter().flatten().any(is_huge) && has_long_integer(text) {
            let cause = "an integer does not fit in 64 bits with a sign; send it as text";
            return Err(Fault::malformed(cause, text));
        }
        Ok(message)
    }

    /// The input tuple that a bolt acks or fails.
    pub fn input_id(&self) -> Option<i64> {
        self.id.as_ref()?.get().trim_matches('"').parse().ok()
    }

    /// The input tuples that an emit is anchored to, or none if one of them is no id of ours.
    pub fn anchors(&self) -> Option<Vec<i64>> {
        let anchors = match &self.anchors {
            Some(Value::Array(anchors)) => anchors,
            single => single.as_slice(),
        };
        anchors.iter().map(|id| id.as_i64().or_else(|| id.as_str()?.parse().ok())).collect()
    }

    /// The text of a log line or an error. Text that is not valid Unicode stays escaped.
    pub fn text(&self) -> String {
        let written = self.msg.as_deref().map_or("", RawValue::get);
        serde_json::from_str(written).unwrap_or_else(|_| written.to_owned())
    }

    pub fn level(&self) -> log::Level {
        match self.level.as_ref().and_then(Value::as_i64) {
            Some(0) => log::Level::Trace,
            Some(1) => log::Level::Debug,
            Some(3) => log::Level::Warn,
            Some(4) => log::Level::Error,
            _ => log::Level::Info,
        }
    }
}

/// The parser rounds an integer that is too long to a float, which would then be this large.
fn is_huge(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            !number.is_i64() && number.as_f64().is_some_and(|x| x.abs() >= i64::MAX as f64)
        }
        Value::Array(items) => items.iter().any(is_huge),
        Value::Object(entries) => entries.values().any(is_huge),
        _ => false,
    }
}

/// Whether the tuple of a well-formed message spells out an integer that no `i64` holds.
fn has_long_integer(message: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Emit<'a> {
        #[serde(borrow)]
        tuple: &'a RawValue,
    }
    let Ok(Emit { tuple }) = serde_json::from_slice(message) else { return false };
    let unescaped = tuple.get().replace("\\\\", "").replace("\\\"", "");
    let outside_strings = unescaped.split('"').step_by(2);
    let words = outside_strings.flat_map(|text| text.split(['[', ']', '{', '}', ',', ':']));
    words.map(str::trim).any(|word| {
        let digits = word.trim_start_matches('-');
        !digits.is_empty()
            && digits.bytes().all(|b| b.is_ascii_digit())
            && word.parse::<i64>().is_err()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Result<Message, String> {
        Message::parse(text.as_bytes()).map_err(|fault| fault.to_string())
    }

    #[test]
    fn integers_are_exact_or_refused() {
        for fitting in [
            "9223372036854775807, -9223372036854775808",
            r#"1e300, 100000000000000000000.0, "\\", "\" 100000000000000000000""#,
        ] {
            parse(&format!(r#"{{"id": 100000000000000000000, "tuple": [{fitting}]}}"#)).unwrap();
        }
        for long in
            ["9223372036854775808", "-9223372036854775809", r#"{"\\": [100000000000000000001]}"#]
        {
            let fault = parse(&format!(r#"{{"tuple": [{long}]}}"#)).unwrap_err();
            assert!(fault.contains("send it as text") && fault.contains(long), "{fault}");
        }
    }

    #[test]
    fn ids_are_read_in_the_forms_that_libraries_write() {
        for anchors in [r#"["7"]"#, r#""7""#, "[7]"] {
            let message = parse(&format!(r#"{{"id": "-7", "anchors": {anchors}}}"#)).unwrap();
            assert_eq!((message.input_id(), message.anchors()), (Some(-7), Some(vec![7])));
        }
        assert_eq!(parse(r#"{"anchors": null}"#).unwrap().anchors(), Some(Vec::new()));
        assert_eq!(parse(r#"{"anchors": ["x"]}"#).unwrap().anchors(), None);
    }

    #[test]
    fn deep_nesting_is_refused_and_quoted_briefly() {
        let fault = parse(&format!(r#"{{"tuple": {}"#, "[".repeat(1 << 20))).unwrap_err();
        assert!(fault.contains(r#"{"tuple": [[["#) && fault.len() < 1000, "{fault}");
    }

    proptest! {
        #![proptest_config(super::super::seeded())]

        #[test]
        fn a_damaged_message_is_read_or_refused_on_one_line(
            damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        ) {
            let mut text = br#"{"command":"emit","id":"1","anchors":["2"],"msg":"\ud800","level":4,
                "tuple":[1e30,"\"",{"a":[null]}],"task":3,"need_task_ids":false}"#.to_vec();
            for (place, byte) in damage {
                *place.get_mut(&mut text) = byte;
            }
            match Message::parse(&text) {
                Ok(message) => drop((message.input_id(), message.anchors(), message.text())),
                Err(fault) => prop_assert!(!fault.to_string().contains(char::is_control)),
            }
        }
    }
}
