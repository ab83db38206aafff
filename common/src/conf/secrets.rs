//! Keeps secrets out of replies, pages and logs.

use super::{Conf, Value};

/// What stands in for a secret.
pub const MASK: &str = "******";

const SECRET_WORDS: [&str; 10] = [
    "password",
    "passwd",
    "secret",
    "token",
    "credentials",
    "authpayload",
    "accesskey",
    "apikey",
    "privatekey",
    "jaasconfig",
];

/// Whether a key names a secret, judged by how it ends: `db.password` and `secretKey` do,
/// `task.credentials.poll.secs` and `tokenizer.threads` do not.
pub fn is_secret(key: &str) -> bool {
    let letters: String =
        key.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    let stem = letters.strip_suffix("key").unwrap_or(&letters);
    SECRET_WORDS.iter().any(|word| letters.ends_with(word) || stem.ends_with(word))
}

impl Conf {
    /// A copy with every secret replaced by [`MASK`], in nested maps too.
    pub fn masked(&self) -> Conf {
        self.iter().map(|(key, value)| (key.clone(), mask_entry(key, value))).collect()
    }
}

fn mask_entry(key: &str, value: &Value) -> Value {
    match value {
        Value::Null | Value::Bool(_) => value.clone(),
        _ if is_secret(key) => MASK.into(),
        Value::List(items) => Value::List(items.iter().map(|item| mask_entry("", item)).collect()),
        Value::Map(entries) => Value::Map(
            entries.iter().map(|(key, value)| (key.clone(), mask_entry(key, value))).collect(),
        ),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_at_any_depth_and_in_debug_output() {
        let conf = Conf::from_json(
            r#"{"topology.worker.secret": "hunter2", "oss.secretKey": "hunter2",
                "stores": [{"db_password": "hunter2", "user": "ann"}],
                "storm.zookeeper.auth.password": null, "task.credentials.poll.secs": 30}"#,
        )
        .unwrap();
        let shown = conf.masked().to_json();
        assert!(!shown.contains("hunter2") && !format!("{conf:?}").contains("hunter2"), "{shown}");
        assert!(shown.contains("ann") && shown.contains("30") && shown.contains("null"), "{shown}");
    }
}
