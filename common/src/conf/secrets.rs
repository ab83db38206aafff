//! Keeps secrets out of replies, pages and logs.

use std::collections::{HashMap, VecDeque};

use jstorm_thrift::types::ComponentObject;

use super::{Conf, Value, secret_text};
use crate::launch::ARGUMENTS_KEY;

/// What stands in for a secret.
pub const MASK: &str = "******";

/// What a secret's name ends in, without its punctuation.
pub(super) const SECRET_WORDS: [&str; 10] = [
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

/// A setting's value as an error may quote it. Even a boolean can be a password that YAML misread.
pub(super) fn quotable(key: &str, value: &Value) -> String {
    if is_secret(key) { MASK.to_owned() } else { mask_entry(key, value).to_json().to_string() }
}

fn mask_entry(key: &str, value: &Value) -> Value {
    match value {
        Value::Null | Value::Bool(_) => value.clone(),
        _ if is_secret(key) => MASK.into(),
        Value::String(text) => mask_text(text).into(),
        // A list may be a program's arguments.
        Value::List(items) => {
            let flags =
                [""].into_iter().chain(items.iter().map(|item| item.as_str().unwrap_or("")));
            Value::List(
                flags.zip(items).map(|(before, item)| mask_entry(flag(before), item)).collect(),
            )
        }
        Value::Map(entries) => Value::Map(
            entries.iter().map(|(key, value)| (key.clone(), mask_entry(key, value))).collect(),
        ),
        _ => value.clone(),
    }
}

/// Masks a component's command and its conf, which holds the rest of that command.
pub fn mask_component(object: &mut ComponentObject, conf: &mut Conf) {
    *conf = conf.masked();
    let ComponentObject::Shell(shell) = object else { return };
    let Some(script) = &mut shell.script else { return };
    if let Some(Value::List(arguments)) = conf.0.get_mut(ARGUMENTS_KEY)
        && let Some(first) = arguments.first_mut()
    {
        *first = mask_entry(flag(script), first);
    }
    *script = mask_text(script);
}

/// Puts [`MASK`] for each secret inside a text, such as a JVM's options, a URL or JSON.
pub fn mask_text(text: &str) -> String {
    replace_secrets(text, |_, _| MASK.to_owned())
}

/// Puts the secrets of `stored` back into `text`, which was masked and may have been edited since.
pub fn unmask_text(text: &str, stored: &str) -> String {
    let mut secrets = HashMap::<_, VecDeque<_>>::new();
    replace_secrets(stored, |name, secret| {
        secrets.entry(name).or_default().push_back(secret);
        String::new()
    });
    replace_secrets(text, |name, shown| {
        let mut restored = || {
            let rest = shown.strip_prefix(MASK)?;
            Some([secrets.get_mut(name)?.pop_front()?, rest].concat())
        };
        restored().unwrap_or_else(|| shown.to_owned())
    })
}

/// `replace` gets the last word before a secret, and the secret.
fn replace_secrets<'a>(
    text: &'a str,
    mut replace: impl FnMut(&'a str, &'a str) -> String,
) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for secret in secret_text::find(text.as_bytes()) {
        let start = text.floor_char_boundary(secret.start).max(done);
        let before = &text[done..start];
        done = text.ceil_char_boundary(secret.end);
        let mut words = before.rsplit(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        let name = words.find(|word| !word.is_empty()).unwrap_or_default();
        replaced.extend([before, &replace(name, &text[start..done])]);
    }
    replaced + &text[done..]
}

/// The word, if it is a flag whose value is the next word.
fn flag(word: &str) -> &str {
    if word.starts_with('-') && !word.contains('=') { word } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_inside_text_are_masked_and_restored() {
        for (text, shown) in [
            ("-Xmx1g  -Ddb.password=a=b -Dx=1", "-Xmx1g  -Ddb.password=****** -Dx=1"),
            ("run.py --api-key 'a b' --top 5", "run.py --api-key '******' --top 5"),
            (r#"{"user":"a","password":"é"}"#, r#"{"user":"a","password":"******"}"#),
            ("redis://:p1@a,redis://:p2@b", "redis://:******@a,redis://:******@b"),
            ("amqp://ann:p@ss@host/a:b@c", "amqp://ann:******@host/a:b@c"),
            ("jdbc:x://h:1/d?user=a&password=b", "jdbc:x://h:1/d?user=a&password=******"),
            ("the token is in --token-file f", "the token is in --token-file f"),
        ] {
            assert_eq!(mask_text(text), shown);
            assert_eq!(unmask_text(&format!("new {shown}"), text), format!("new {text}"));
        }
        let arguments = Conf::new().with("args", vec!["--token", "a b", "c"]);
        assert_eq!(arguments.masked().strings("args").unwrap(), ["--token", MASK, "c"]);
    }

    #[test]
    fn a_value_of_the_wrong_type_is_quoted_without_its_secrets() {
        let conf = Conf::new().with("options", vec!["-Xss1m", "-Ddb.password=hunter2"]);
        assert_eq!(
            conf.string("options").unwrap_err().to_string(),
            r#"options must be a single value, but is ["-Xss1m","-Ddb.password=******"]"#
        );
    }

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
