//! Finds the secrets in free text: logs, errors, and the values of settings.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memchr2;
use regex::bytes::Regex;

use super::secrets::SECRET_WORDS;

const SECRET_BYTES_MAX: usize = 4 << 10;
/// How far from a byte the text may lie that marks it as secret.
pub const REACH_BYTES: u64 = 2 * SECRET_BYTES_MAX as u64;

/// Matches up to where a secret starts.
static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| {
    let with_any_punctuation =
        |word: &str| word.chars().map(String::from).collect::<Vec<_>>().join("[._-]?");
    let name = format!("(?:{})(?:[._-]?key)?", SECRET_WORDS.map(with_any_punctuation).join("|"));
    // JSON inside JSON has its quotes escaped.
    let assigned = format!(r#"{name}\\?["']?[ \t]*(?:=>|[=:])[ \t]*"#);
    let flag = format!(r"(?:^|\s)-[\w.-]*{name}[ \t]+");
    let header = r#"authorization["']?[=:] ?["']?(?:bearer|basic) "#;
    Regex::new(&format!("(?i-u){assigned}|{flag}|{header}")).expect("the pattern is valid")
});
static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)://[^\s/:@]*:([^\s/]+)@").expect("the pattern is valid"));

/// Puts stars over the secrets, so that every byte keeps its offset.
pub fn mask(text: &mut [u8]) {
    find(text).into_iter().for_each(|range| text[range].fill(b'*'));
}

/// In order, none empty and none overlapping.
pub(super) fn find(text: &[u8]) -> Vec<Range<usize>> {
    let in_urls = URL_PASSWORD.captures_iter(text).filter_map(|url| Some(url.get(1)?.range()));
    let mut secrets: Vec<_> = in_urls.collect();
    let mut from = 0;
    while let Some(lead_in) = LEAD_IN.find_at(text, from) {
        let start = lead_in.end();
        let secret = secret_in(&text[start..text.len().min(start + SECRET_BYTES_MAX)]);
        from = start + secret.end;
        secrets.push(start + secret.start..from);
    }
    secrets.retain(|secret| !secret.is_empty());
    secrets.sort_by_key(|secret| secret.start);
    secrets.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
    secrets
}

/// The text with stars for its secrets, as a log shows it.
pub fn masked(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    mask(&mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The value that `text` starts with.
fn secret_in(text: &[u8]) -> Range<usize> {
    let line = &text[..memchr2(b'\n', b'\r', text).unwrap_or(text.len())];
    let (opening, closing): (usize, &[u8]) = match line {
        [b'\\', b'"', ..] => (2, b"\\\""),
        [b'"' | b'\'', ..] => (1, &line[..1]),
        [b'[', ..] => (1, b"]"),
        _ => return 0..bare_length(line),
    };
    let mut end = opening;
    while end < line.len() && !line[end..].starts_with(closing) {
        end += if line[end] == b'\\' { 2 } else { 1 };
    }
    opening..end.min(line.len())
}

/// A value without quotes may hold spaces, as when Java prints a map. So it runs until something
/// else clearly starts: the map's next entry or its end, a flag, or another `name=`.
fn bare_length(line: &[u8]) -> usize {
    let ends_here = |at: &usize| match &line[*at..] {
        [b',', b' ' | b'"' | b'\\', ..] | [b'}'] | [b'}', b' ' | b',' | b'}', ..] => true,
        [b' ', rest @ ..] => {
            let word = rest.split(|byte| *byte == b' ').next().unwrap_or_default();
            word.starts_with(b"-") || word.contains(&b'=')
        }
        _ => false,
    };
    let length = (0..line.len()).find(ends_here).unwrap_or(line.len());
    if matches!(&line[..length], b"null" | b"true" | b"false") { 0 } else { length }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_in_the_forms_that_programs_print() {
        let forms = [
            "{a=1, storm.zookeeper.auth.payload=§, b=2, token=§} next",
            r#"{"oss.secretKey":"§","user":"ann"}"#,
            r#"{"conf":"{\"api_key\": \"§\"}"}"#,
            "{'token': '§'}",
            "db.password:  §\r\nnext",
            "\tssl.key.password = [§]",
            "java -Dx.passwd=§ -Dy=1 Main --s3-secret § -password § --api-key '§' next",
            "password=§ user=ann",
            "Authorization: Bearer §",
        ];
        for form in forms {
            assert_eq!(
                masked(&form.replace('§', "ann:a l,ng w@rd")),
                form.replace('§', &"*".repeat(15))
            );
        }
        assert_eq!(masked(r#"password="a \" b" ok"#), r#"password="******" ok"#);
        assert_eq!(masked("password=ab'cd"), "password=*****");
        assert_eq!(masked("jdbc:mysql://ann:p@ss@db/x"), "jdbc:mysql://ann:****@db/x");
    }

    #[test]
    fn other_text_stays() {
        let text = "tokenizer.threads=3 task.credentials.poll.secs: 30 password=null, \
                    wrong password for ann at http://host:80/a@b\npassword:\nno-token here";
        assert_eq!(masked(text), text);
    }
}
