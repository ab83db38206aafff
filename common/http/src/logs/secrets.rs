//! Masks the secrets in a log. Every byte keeps its offset.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// How far from a byte the text may lie that marks it as secret.
pub const REACH_BYTES: u64 = 8 << 10;

/// The words with which a secret's name ends, as for a conf's keys.
const NAME: &str = "(?:password|passwd|secret|token|credentials|auth[._-]?payload|access[._-]?key|\
                    api[._-]?key|private[._-]?key|jaas[._-]?config)(?:[._-]?key)?";

/// The one group that takes part in a match is the secret.
static SECRETS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    // JSON inside JSON has its quotes escaped.
    let value = r#"(?:\\"((?:[^\\\n]|\\[^"\n])*)|"((?:[^"\\\n]|\\.)*)|'([^'\n]*)|\[([^\]\n]*)|([^\s"']*[^\s"',;}]))"#;
    [
        format!(r#"(?i-u){NAME}\\?["']?[ \t]?(?:=>|[=:])[ \t]?{value}"#),
        r"(?-u)://[^\s/:@]*:([^\s/]+)@".to_owned(),
        format!(
            r#"(?i-u)(?:authorization["']?[=:] ?["']?(?:bearer|basic)|--[a-z.-]*{NAME}) ([^\s"']+)"#
        ),
    ]
    .map(|pattern| Regex::new(&pattern).expect("the pattern is valid"))
});

pub fn mask(text: &mut [u8]) {
    let mut secrets = Vec::new();
    for found in SECRETS.iter().flat_map(|pattern| pattern.captures_iter(text)) {
        let secret = found.iter().skip(1).flatten().next();
        let tells_nothing = |bytes: &[u8]| matches!(bytes, b"null" | b"true" | b"false");
        secrets.extend(secret.filter(|it| !tells_nothing(it.as_bytes())).map(|it| it.range()));
    }
    secrets.into_iter().for_each(|range| text[range].fill(b'*'));
}

pub fn masked(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    mask(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_in_the_forms_that_programs_print() {
        let forms = [
            "{a=1, db.password=§, b=2}",
            r#"{"oss.secretKey":"§","user":"ann"}"#,
            r#"{"conf":"{\"api_key\": \"§\"}"}"#,
            "{'token': '§'}",
            "storm.zookeeper.auth.payload: §",
            "\tssl.key.password = [§]",
            "java -Dx.passwd=§ Main --access-token § next",
            "jdbc:mysql://ann:§@db/x",
            "Authorization: Bearer §",
        ];
        for form in forms {
            assert_eq!(masked(&form.replace('§', "hun,t@r2")), form.replace('§', "********"));
        }
        assert_eq!(masked(r#"password="a \" b" ok"#), r#"password="******" ok"#);
    }

    #[test]
    fn other_text_stays() {
        let text = "tokenizer.threads=3 task.credentials.poll.secs: 30 password=null \
                    wrong password for ann at http://host:80/a@b\npassword:\nnext";
        assert_eq!(masked(text), text);
    }
}
