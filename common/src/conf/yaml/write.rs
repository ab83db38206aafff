//! Writes a conf as YAML, for the JVMs that we start.

use crate::conf::{Conf, Value};

impl Conf {
    /// YAML that stock reads back to the same values. It is all ASCII, since stock
    /// decodes the file in the JVM's default charset.
    pub fn to_yaml(&self) -> String {
        self.iter().map(|(key, value)| format!("{}: {}\n", quoted(key), flow(value))).collect()
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Double(number) if number.is_nan() => ".nan".to_owned(),
        Value::Double(number) if number.is_infinite() => number.to_string().replace("inf", ".inf"),
        Value::List(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Map(entries) => {
            let entries =
                entries.iter().map(|(key, value)| format!("{}: {}", quoted(key), flow(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string(),
    }
}

fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for unit in text.encode_utf16() {
        match u8::try_from(unit).map(char::from) {
            Ok(c @ ('"' | '\\')) => out.extend(['\\', c]),
            Ok(c @ ' '..='~') => out.push(c),
            _ => out.push_str(&format!("\\u{unit:04x}")),
        }
    }
    out + "\""
}
