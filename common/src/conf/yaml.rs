//! Reads `storm.yaml` as stock's SnakeYAML does, and refuses the slips that it misreads.

use std::collections::{BTreeMap, HashMap};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, StrInput, Tag};

use super::{Conf, ConfError, Value, scalar};

const DEPTH_MAX: usize = 64;
/// Aliases can multiply a small file, so what they expand to is bounded too.
const EXPANDED_BYTES_MAX: usize = 32 << 20;
const NODE_BYTES: usize = size_of::<Value>();
/// A `BTreeMap` allocates for eleven entries at once.
const MAP_BYTES: usize = 11 * size_of::<(String, Value)>();

const INDENT_FIX: &str = "start all keys in one column, and all items of a list in one column";
const SPACE_FIX: &str = "a space is missing after the colon; write `key: value`";
const TAB_FIX: &str = "a tab is used where YAML needs spaces; replace it";
const EXPANSION_FIX: &str = "aliases expand past 32 MiB or 64 levels; use fewer";
const ENCODING_FIX: &str = "this is not UTF-8 text; save the file as UTF-8";
const LOOKALIKE_FIX: &str =
    "a no-break or full-width character stands for a space or a colon; type the line again";
/// What pasting from a web page or typing with an input method leaves behind.
const LOOKALIKES: [char; 4] = ['\u{a0}', '\u{3000}', '\u{200b}', '：'];

/// A parsed settings file.
#[derive(Debug, Default)]
pub struct Document {
    pub conf: Conf,
    /// The line of each top-level key.
    pub lines: BTreeMap<String, usize>,
    /// Keys that were given twice.
    pub warnings: Vec<String>,
}

/// Parses `text`; `file` is its name in messages. `known` holds the settings that are
/// known to belong at the top level.
pub(super) fn parse(text: &str, file: &str, known: &Conf) -> Result<Document, ConfError> {
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: true,
        flow_nesting_limit: DEPTH_MAX,
        block_nesting_limit: DEPTH_MAX,
    };
    let loader = Loader {
        parser: Parser::new_from_str_with_options(text, options),
        source: text.trim_start_matches('\u{feff}').lines().collect(),
        file,
        known,
        anchors: HashMap::new(),
        expanded_bytes: 0,
        anchored_bytes: 0,
        checked_line: 0,
        in_known_setting: false,
        document: Document::default(),
    };
    loader.load()
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    source: Vec<&'a str>,
    file: &'a str,
    known: &'a Conf,
    /// Each anchored value, and its size.
    anchors: HashMap<usize, (Value, usize)>,
    expanded_bytes: usize,
    /// Each anchor keeps a copy of its value, and anchors can nest.
    anchored_bytes: usize,
    /// The last line known to hold no slip. A long line of many values is examined once.
    checked_line: usize,
    /// A topology's own settings may hold any text, but ours are held to more.
    in_known_setting: bool,
    document: Document,
}

/// Where a node sits.
#[derive(Clone, Copy)]
enum Place<'k> {
    Root,
    /// The value of this top-level key.
    Setting(&'k str),
    Deeper,
}

impl<'a> Loader<'a> {
    fn load(mut self) -> Result<Document, ConfError> {
        let mut loaded = false;
        loop {
            let (event, span) = self.next()?;
            let line = span.start.line();
            match event {
                Event::StreamEnd { .. } => return Ok(self.document),
                Event::StreamStart { .. } | Event::DocumentStart { .. } => continue,
                Event::DocumentEnd { .. } => continue,
                _ => {}
            }
            match self.node(event, span, Place::Root)? {
                Value::Null => {}
                _ if loaded => return Err(self.error(line, "a second document; remove the `---`")),
                Value::Map(entries) => (self.document.conf, loaded) = (entries.into(), true),
                _ if self.line(line).contains(LOOKALIKES) => {
                    return Err(self.error(line, LOOKALIKE_FIX));
                }
                _ if lacks_space(self.line(line)) => return Err(self.error(line, SPACE_FIX)),
                _ => return Err(self.error(line, "expected settings of the form `key: value`")),
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), ConfError> {
        match self.parser.next_event() {
            Some(event) => event.map_err(|error| self.explain(&error)),
            None => Err(self.error(self.source.len(), "the file ends too early")),
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, place: Place) -> Result<Value, ConfError> {
        let line = span.start.line();
        let bytes_before = self.expanded_bytes;
        self.expanded_bytes += NODE_BYTES;
        let anchor = event.anchor_id();
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            return Err(self.error(line, "tags such as Java class names are not supported"));
        }
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                self.expanded_bytes += value.len();
                self.scalar(&value, style, tag.as_deref(), span)?
            }
            Event::SequenceStart { .. } => self.list()?,
            Event::MappingStart { .. } => {
                self.expanded_bytes += MAP_BYTES;
                self.map(place)?
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, line)?,
            _ => return Err(self.error(line, "expected a value")),
        };
        if let Some(anchor) = anchor {
            let bytes = self.expanded_bytes - bytes_before;
            self.anchored_bytes += bytes;
            if self.anchored_bytes > EXPANDED_BYTES_MAX {
                return Err(self.error(line, EXPANSION_FIX));
            }
            self.anchors.insert(anchor, (value.clone(), bytes));
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, line: usize) -> Result<Value, ConfError> {
        let Some((value, bytes)) = self.anchors.get(&anchor) else {
            return Err(self.error(line, "this alias refers to the value that contains it"));
        };
        self.expanded_bytes += bytes;
        if self.expanded_bytes > EXPANDED_BYTES_MAX || depth(value) > DEPTH_MAX {
            return Err(self.error(line, EXPANSION_FIX));
        }
        Ok(value.clone())
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        span: Span,
    ) -> Result<Value, ConfError> {
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.error(span.start.line(), ENCODING_FIX));
        }
        if matches!(style, ScalarStyle::Plain { .. }) && !text.is_empty() {
            self.refuse_swallowed_lines(span)?;
            if self.in_known_setting && text.starts_with(['“', '‘']) {
                return Err(self.error(span.start.line(), "curly quotes; use straight ones"));
            }
            if self.in_known_setting && text.starts_with(LOOKALIKES) {
                return Err(self.error(span.start.line(), LOOKALIKE_FIX));
            }
        }
        Ok(match (tag.and_then(Tag::core_suffix), style) {
            (Some("str"), _) => text.into(),
            (Some("float"), _) => scalar::resolve(text).as_f64().map_or(text.into(), Value::from),
            (Some(_), _) | (None, ScalarStyle::Plain { .. }) => scalar::resolve(text),
            (None, _) => text.into(),
        })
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

    fn list(&mut self) -> Result<Value, ConfError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Value::List(items)),
                (event, span) => items.push(self.node(event, span, Place::Deeper)?),
            }
        }
    }

    fn map(&mut self, place: Place) -> Result<Value, ConfError> {
        let (mut entries, mut merged) = (BTreeMap::new(), BTreeMap::new());
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                merged.extend(entries);
                return Ok(Value::Map(merged));
            }
            let line = span.start.line();
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let Some(key) = self.node(event, span, Place::Deeper)?.as_text() else {
                return Err(self.error(line, "a key must be a single word"));
            };
            self.place_key(&key, line, place)?;
            let (event, span) = self.next()?;
            let inner = if let Place::Root = place { Place::Setting(&key) } else { Place::Deeper };
            let value = self.node(event, span, inner)?;
            if !is_merge {
                entries.insert(key, value);
                continue;
            }
            for source in value.as_list().unwrap_or(std::slice::from_ref(&value)) {
                let source = source.as_map().ok_or_else(|| self.error(line, "`<<` needs a map"))?;
                for (key, value) in source {
                    merged.entry(key.clone()).or_insert_with(|| value.clone());
                }
            }
        }
    }

    fn place_key(&mut self, key: &str, line: usize, place: Place) -> Result<(), ConfError> {
        if let Place::Root = place {
            self.in_known_setting = self.is_known(key);
        }
        match place {
            Place::Root if key.contains(LOOKALIKES) => return Err(self.error(line, LOOKALIKE_FIX)),
            Place::Root if key != "<<" => {
                if let Some(first) = self.document.lines.insert(key.to_owned(), line) {
                    let file = self.file;
                    self.document.warnings.push(format!(
                        "{file}:{line}: {key} is also set on line {first}; the later value is used"
                    ));
                }
            }
            Place::Setting(parent) if self.is_known(parent) && self.is_known(key) => {
                let cause = format!("{key} is indented as if it were part of {parent}");
                return Err(self.error(line, format!("{cause}; {INDENT_FIX}")));
            }
            _ => {}
        }
        Ok(())
    }

    fn is_known(&self, key: &str) -> bool {
        self.known.contains_key(key)
    }

    /// Puts the parser's error in an operator's words. The line is not quoted: it may hold a secret.
    fn explain(&self, error: &ScanError) -> ConfError {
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
        let mut later = self.source.iter().zip(1..).skip(number);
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

    fn line(&self, number: usize) -> &'a str {
        self.source.get(number.wrapping_sub(1)).map_or("", |line| line.trim_ascii())
    }

    fn error(&self, line: usize, cause: impl Into<String>) -> ConfError {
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

fn depth(value: &Value) -> usize {
    match value {
        Value::List(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Map(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str =
        "storm.zookeeper.servers:\n  - zk1\n  - \"zk2\"\nnimbus.thrift.port: 7627\n";

    fn load(text: &str) -> Result<Document, String> {
        Document::parse(text.as_bytes(), "storm.yaml").map_err(|error| error.to_string())
    }

    #[test]
    fn files_as_people_save_them_equal_the_clean_file() {
        let clean = load(CLEAN).unwrap().conf;
        assert_eq!(clean.strings("storm.zookeeper.servers").unwrap(), ["zk1", "zk2"]);
        for saved in [
            format!("\u{feff}{CLEAN}"),
            CLEAN.replace('\n', "\r\n"),
            CLEAN.lines().map(|line| format!(" {line}\n#\tnote\n")).collect(),
            CLEAN.replace("7627", "7627\t# port"),
            format!("---\n{CLEAN}---\n"),
            format!("nimbus.thrift.port: 1\n{CLEAN}"),
            "storm.zookeeper.servers: [zk1,\nzk2]\nnimbus.thrift.port: 7627".to_owned(),
        ] {
            assert_eq!(load(&saved).unwrap().conf, clean, "{saved:?}");
        }
        let gbk_comment = [b"# \xc5\xe4\xd6\xc3\n", CLEAN.as_bytes()].concat();
        assert_eq!(Document::parse(&gbk_comment, "").unwrap().conf, clean);
        assert!(load("# only a comment\n").unwrap().conf.is_empty());
    }

    #[test]
    fn a_repeated_key_is_reported_with_both_lines() {
        assert_eq!(
            load("a: 1\nb: 2\na: 3\n").unwrap().warnings,
            ["storm.yaml:3: a is also set on line 1; the later value is used"]
        );
    }

    #[test]
    fn slips_are_refused_with_the_line_and_the_fix() {
        for (text, line, fix) in [
            ("a: 1\nui.port:9099\nb: 2\n", 2, SPACE_FIX),
            ("ui.port:9099\n", 1, SPACE_FIX),
            ("ui.port:9099\n\nb: 2\n", 1, SPACE_FIX),
            ("a: x\n ui.port:9099\n", 2, SPACE_FIX),
            ("supervisor.slots.ports:\n drpc.port:1\n", 2, SPACE_FIX),
            ("a: 1\nui.port 9099\n# x\nb: 2\n", 2, "colon is missing"),
            (" a: 1\nb: 2\n", 2, INDENT_FIX),
            ("a: 1\n b: 2\n", 2, INDENT_FIX),
            ("a:\n  - x\n b: 2\n", 3, INDENT_FIX),
            ("a:\n  - 6700\n   - 6701\n", 3, INDENT_FIX),
            ("supervisor.slots.ports:\n# - 1\n storm.local.dir: /data\n", 3, INDENT_FIX),
            ("a:\n\t- x\n", 2, "tab"),
            ("a: x\n\tb: y\n", 2, "tab"),
            ("a: %JSTORM_HOME%/data\n", 1, "quotes"),
            ("a: !!java.net.URL [x]\n", 1, "tags"),
            ("a: 1\n---\nb: 2\n", 3, "second document"),
            ("a: 1\nb:\u{a0}2\nc: 3\n", 2, LOOKALIKE_FIX),
            ("a: 1\n\u{a0}b: 2\n", 2, LOOKALIKE_FIX),
            ("b：2\n", 1, LOOKALIKE_FIX),
            ("storm.local.dir: “/data”\n", 1, "curly"),
            ("a: caf\u{fffd}\n", 1, ENCODING_FIX),
        ] {
            let error = load(text).unwrap_err();
            let place = format!("storm.yaml:{line}: ");
            assert!(error.starts_with(&place) && error.contains(fix), "{text:?}: {error}");
        }
    }

    #[test]
    fn merges_give_way_to_own_keys() {
        let conf = load("base: &b {x: 1, y: 2}\nother:\n  y: 3\n  <<: *b\n").unwrap().conf;
        assert_eq!(conf.get("other").unwrap().to_string(), "{x=1, y=3}");
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let levels = (1..30).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
        let bomb = format!("k0: &a0 x\n{}", levels.collect::<String>());
        assert!(load(&bomb).unwrap_err().contains("aliases expand"));
        assert!(load(&format!("a: {}", "[".repeat(10_000))).is_err());
        let wrapped = format!("{}*a10{}", "&w [".repeat(60), "]".repeat(60));
        let copies =
            format!("{}\nz: {wrapped}", bomb.lines().take(11).collect::<Vec<_>>().join("\n"));
        assert!(load(&copies).unwrap_err().contains("aliases expand"));
    }

    #[test]
    fn written_yaml_reads_back() {
        let conf = Conf::defaults()
            .with("text: #", "yes \"\\ \n配置 🦀")
            .with("numbers", vec![1e-9, 1e10, f64::NEG_INFINITY])
            .with("map", Conf::new().with("010", "010"));
        assert!(conf.to_yaml().is_ascii());
        assert_eq!(load(&conf.to_yaml()).unwrap().conf, conf);
    }
}
