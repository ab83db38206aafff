//! Keeps secrets out of replies, pages and logs.

use std::collections::{HashMap, VecDeque};

use jstorm_thrift::types::ComponentObject;

use super::{Conf, Value};
use crate::launch::ARGUMENTS_KEY;

/// What stands in for a secret.
pub const MASK: &str = "******";

/// What a secret's name ends in, without its punctuation.
pub const SECRET_WORDS: [&str; 10] = [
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

/// Masks the secrets in a command line, a JVM's options or a URL: `--token X`, `-Ddb.password=X`
/// and `scheme://user:X@host`.
pub fn mask_text(text: &str) -> String {
    masked_words(text).map(|(_, masked)| masked).collect()
}

/// Puts the secrets of `stored` back into `text`, which was masked and may have been edited since.
pub fn unmask_text(text: &str, stored: &str) -> String {
    let mut secrets = HashMap::<_, VecDeque<_>>::new();
    for (word, masked) in masked_words(stored).filter(|(word, masked)| word != masked) {
        secrets.entry(masked.trim_end().to_owned()).or_default().push_back(word.trim_end());
    }
    let restore = |piece: &str| {
        let word = piece.trim_end();
        let secret = secrets.get_mut(word).and_then(VecDeque::pop_front);
        [secret.unwrap_or(word), &piece[word.len()..]].concat()
    };
    words(text).map(restore).collect()
}

/// Each word, and what is shown for it.
fn masked_words(text: &str) -> impl Iterator<Item = (&str, String)> {
    let mut before = "";
    words(text).map(move |piece| {
        let word = piece.trim_end();
        if word.is_empty() {
            return (piece, piece.to_owned());
        }
        let follows_flag = is_secret(flag(std::mem::replace(&mut before, word)));
        let shown = if follows_flag { MASK.to_owned() } else { mask_word(word) };
        (piece, shown + &piece[word.len()..])
    })
}

/// Each with the space that ends it. Quotes hold a word together.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut escaped) = (None, false);
    text.split_inclusive(move |c: char| {
        match (c, quote) {
            _ if std::mem::take(&mut escaped) => {}
            ('\\', None | Some('"')) => escaped = true,
            ('"' | '\'', None) => quote = Some(c),
            (_, None) => return c.is_whitespace(),
            (_, Some(open)) => quote = Some(open).filter(|open| *open != c),
        }
        false
    })
}

/// The word, if it is a flag whose value is the next word.
fn flag(word: &str) -> &str {
    if word.starts_with('-') && !word.contains('=') { word } else { "" }
}

fn mask_word(word: &str) -> String {
    let (mut shown, mut parts) = (String::new(), word.split_inclusive('='));
    while let Some(part) = parts.next() {
        shown += part;
        if part.ends_with('=') && is_secret(part) && parts.next().is_some() {
            shown += MASK;
            break;
        }
    }
    let password = || {
        let login = word.find("://")? + 3;
        let end = login + word[login..].split('/').next()?.rfind('@')?;
        Some(login + word[login..end].find(':')? + 1..end)
    };
    // Unless an earlier part of the word has hidden it already.
    if let Some(password) = password().filter(|at| shown.starts_with(&word[..at.end])) {
        shown.replace_range(password, MASK);
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_inside_text_are_masked_and_restored() {
        for (text, shown) in [
            ("-Xmx1g  -Ddb.password=a=b -Dx=1", "-Xmx1g  -Ddb.password=****** -Dx=1"),
            ("run.py --api-key 'a b' --top 5", "run.py --api-key ****** --top 5"),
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
