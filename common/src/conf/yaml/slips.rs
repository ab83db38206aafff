//! The mistakes that people make in `storm.yaml`, each refused with its line and its fix.
//!
//! Some are valid YAML with another meaning than was intended. The others stop the parser, whose
//! own messages say little to an operator.

use granit_parser::{ErrorKind, ScalarStyle, ScanError, Span};

use crate::conf::{Conf, ConfError};

pub const INDENT_FIX: &str = "start all keys in one column, and all items of a list in one column";
pub const SPACE_FIX: &str = "a space is missing after the colon; write `key: value`";
const TAB_FIX: &str = "a tab is used where YAML needs spaces; replace it";
pub const ENCODING_FIX: &str = "this is not UTF-8 text; save the file as UTF-8";
pub const LOOKALIKE_FIX: &str =
    "a no-break or full-width character stands for a space or a colon; type the line again";
/// What pasting from a web page or typing with an input method leaves behind.
const LOOKALIKES: [char; 4] = ['\u{a0}', '\u{3000}', '\u{200b}', '：'];

/// The text of the file being parsed.
pub struct Source<'a> {
    pub file: &'a str,
    lines: Vec<&'a str>,
    /// The settings that belong at the top level.
    known: &'a Conf,
    /// The last line known to hold no slip. A long line of many values is examined once.
    checked_line: usize,
    /// A topology's own settings may hold any text, so some checks apply only to ours.
    in_known_setting: bool,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, file: &'a str, known: &'a Conf) -> Source<'a> {
        let lines = text.trim_start_matches('\u{feff}').lines().collect();
        Source { file, lines, known, checked_line: 0, in_known_setting: false }
    }

    /// Takes note of a top-level key.
    pub fn enter_setting(&mut self, key: &str, line: usize) -> Result<(), ConfError> {
        self.in_known_setting = self.is_known(key);
        if key.contains(LOOKALIKES) { Err(self.error(line, LOOKALIKE_FIX)) } else { Ok(()) }
    }

    pub fn check_nested_key(&self, parent: &str, key: &str, line: usize) -> Result<(), ConfError> {
        if self.is_known(parent) && self.is_known(key) {
            let cause = format!("{key} is indented as if it were part of {parent}; {INDENT_FIX}");
            return Err(self.error(line, cause));
        }
        Ok(())
    }

    pub fn check_scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        span: Span,
    ) -> Result<(), ConfError> {
        let line = span.start.line();
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.error(line, ENCODING_FIX));
        }
        if matches!(style, ScalarStyle::Plain { .. }) && !text.is_empty() {
            self.refuse_swallowed_lines(span)?;
            if self.in_known_setting && text.starts_with(['“', '‘']) {
                return Err(self.error(line, "curly quotes; use straight ones"));
            }
            if self.in_known_setting && text.starts_with(LOOKALIKES) {
                return Err(self.error(line, LOOKALIKE_FIX));
            }
        }
        Ok(())
    }

    /// An unquoted value runs on over deeper lines, so it can swallow a list item or a setting.
    fn refuse_swallowed_lines(&mut self, span: Span) -> Result<(), ConfError> {
        let first = span.start.line();
        if std::mem::replace(&mut self.checked_line, span.end.line()) == span.end.line() {
            return Ok(());
        }
        for number in first..=span.end.line() {
            let line = self.line(number);
            let names_setting = line.split_once(':').is_some_and(|(key, _)| self.is_known(key));
            if lacks_space(line) && (names_setting || span.end.line() > first) {
                return Err(self.error(number, SPACE_FIX));
            }
            if number > first && line.starts_with("- ") {
                let cause = format!("this item would join the line above; {INDENT_FIX}");
                return Err(self.error(number, cause));
            }
        }
        Ok(())
    }

    /// Puts the parser's error in an operator's words. The line may hold a secret, so it is not
    /// quoted.
    pub fn explain(&self, error: &ScanError) -> ConfError {
        use ErrorKind::*;
        let number = error.marker().line();
        let line = self.line(number);
        if line.contains([char::REPLACEMENT_CHARACTER, '\0']) && !line.contains('#') {
            return self.error(number, ENCODING_FIX);
        }
        // A line without `: ` only fails on the next line that has one.
        let suspects = (1..=number).rev().filter(|number| !is_blank(self.line(*number))).take(2);
        let mut suspects = suspects.map(|number| (number, self.line(number)));
        if let Some((number, _)) = suspects.clone().find(|(_, line)| line.contains(LOOKALIKES)) {
            return self.error(number, LOOKALIKE_FIX);
        }
        if let Some((number, _)) = suspects.clone().find(|(_, line)| lacks_space(line)) {
            return self.error(number, SPACE_FIX);
        }
        let misaligned = matches!(
            error.kind(),
            ExpectedBlockMappingKey
                | ExpectedBlockSequenceEntry
                | ExpectedDocumentStart
                | InvalidIndentation
                | InvalidSimpleKey
                | SimpleKeyExpected
                | MappingValueNotAllowed
                | BlockSequenceEntryNotAllowed
                | CommentInterceptedScalar
        );
        let lacks_colon = |line: &str| line.starts_with(char::is_alphabetic) && !line.contains(':');
        if let Some((number, _)) = suspects.find(|(_, line)| misaligned && lacks_colon(line)) {
            return self.error(number, "the colon is missing; write `key: value`");
        }
        // The parser marks the start of the value that the tab-indented line would continue.
        let mut later = self.lines.iter().zip(1..).skip(number);
        if matches!(error.kind(), TabInPlainScalar)
            && let Some((_, number)) =
                later.find(|(line, _)| line.trim_start_matches(' ').starts_with('\t'))
        {
            return self.error(number, TAB_FIX);
        }
        let cause = match error.kind() {
            TabNotAllowed | TabInBlockIndentation | TabInIndentation | TabInPlainScalar => {
                TAB_FIX.to_owned()
            }
            _ if line.starts_with("```") => "this Markdown fence is not YAML; delete it".to_owned(),
            UnexpectedCharacter { character } => {
                format!("a value cannot start with {character:?}; put it in quotes")
            }
            MappingValueNotAllowed if line.matches(": ").count() > 1 => {
                "a value that contains `: ` needs quotes".to_owned()
            }
            _ if misaligned => format!("this line does not line up with those above; {INDENT_FIX}"),
            _ => error.info(),
        };
        self.error(number, cause)
    }

    /// For a file that holds a list or a single value where the settings should be.
    pub fn explain_non_map(&self, number: usize) -> ConfError {
        let cause = match self.line(number) {
            line if line.contains(LOOKALIKES) => LOOKALIKE_FIX,
            line if lacks_space(line) => SPACE_FIX,
            _ => "expected settings of the form `key: value`",
        };
        self.error(number, cause)
    }

    fn is_known(&self, key: &str) -> bool {
        self.known.contains_key(key)
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    fn line(&self, number: usize) -> &'a str {
        self.lines.get(number.wrapping_sub(1)).map_or("", |line| line.trim_ascii())
    }

    pub fn error(&self, line: usize, cause: impl Into<String>) -> ConfError {
        ConfError::Syntax { file: self.file.to_owned(), line, cause: cause.into() }
    }
}

fn is_blank(line: &str) -> bool {
    line.is_empty() || line.starts_with('#')
}

/// Whether a line reads `some.key:value`.
fn lacks_space(line: &str) -> bool {
    line.split_once(':').is_some_and(|(key, rest)| {
        key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            && rest.starts_with(|c: char| !c.is_whitespace())
            && !rest.starts_with("//")
            && !rest.contains(": ")
    })
}
