//! Reads `storm.yaml` as stock's SnakeYAML does, and refuses the slips that it misreads.
//!
//! This file builds values from the parser's events. [`slips`] knows the mistakes that people make.

mod scalar;
mod slips;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{BTreeMap, HashMap};

use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, Tag};

use self::slips::Source;
use super::{Conf, ConfError, Value};

const DEPTH_MAX: usize = 64;
/// Aliases can multiply a small file, so what they expand to is bounded too.
const EXPANDED_BYTES_MAX: usize = 32 << 20;
const NODE_BYTES: usize = size_of::<Value>();
/// A `BTreeMap` allocates for eleven entries at once.
const MAP_BYTES: usize = 11 * size_of::<(String, Value)>();
const EXPANSION_FIX: &str = "aliases expand past 32 MiB or 64 levels; use fewer";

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
        source: Source::new(text, file, known),
        anchors: HashMap::new(),
        expanded_bytes: 0,
        anchored_bytes: 0,
        document: Document::default(),
    };
    loader.load()
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    source: Source<'a>,
    /// Each anchored value, and its size.
    anchors: HashMap<usize, (Value, usize)>,
    expanded_bytes: usize,
    /// Each anchor keeps a copy of its value, and anchors can nest.
    anchored_bytes: usize,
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
                _ if loaded => {
                    return Err(self.source.error(line, "a second document; remove the `---`"));
                }
                Value::Map(entries) => (self.document.conf, loaded) = (entries.into(), true),
                _ => return Err(self.source.explain_non_map(line)),
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), ConfError> {
        match self.parser.next_event() {
            Some(event) => event.map_err(|error| self.source.explain(&error)),
            None => Err(self.source.error(self.source.line_count(), "the file ends too early")),
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, place: Place) -> Result<Value, ConfError> {
        let line = span.start.line();
        let bytes_before = self.expanded_bytes;
        self.expanded_bytes += NODE_BYTES;
        let anchor = event.anchor_id();
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema()) {
            return Err(self.source.error(line, "tags such as Java class names are not supported"));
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
            _ => return Err(self.source.error(line, "expected a value")),
        };
        if let Some(anchor) = anchor {
            let bytes = self.expanded_bytes - bytes_before;
            self.anchored_bytes += bytes;
            if self.anchored_bytes > EXPANDED_BYTES_MAX {
                return Err(self.source.error(line, EXPANSION_FIX));
            }
            self.anchors.insert(anchor, (value.clone(), bytes));
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, line: usize) -> Result<Value, ConfError> {
        let Some((value, bytes)) = self.anchors.get(&anchor) else {
            return Err(self.source.error(line, "this alias refers to the value that contains it"));
        };
        self.expanded_bytes += bytes;
        if self.expanded_bytes > EXPANDED_BYTES_MAX || depth(value) > DEPTH_MAX {
            return Err(self.source.error(line, EXPANSION_FIX));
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
        self.source.check_scalar(text, style, span)?;
        Ok(match (tag.and_then(Tag::core_suffix), style) {
            (Some("str"), _) => text.into(),
            (Some("float"), _) => scalar::resolve(text).as_f64().map_or(text.into(), Value::from),
            (Some(_), _) | (None, ScalarStyle::Plain { .. }) => scalar::resolve(text),
            (None, _) => text.into(),
        })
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
                return Err(self.source.error(line, "a key must be a single word"));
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
                let source =
                    source.as_map().ok_or_else(|| self.source.error(line, "`<<` needs a map"))?;
                for (key, value) in source {
                    merged.entry(key.clone()).or_insert_with(|| value.clone());
                }
            }
        }
    }

    fn place_key(&mut self, key: &str, line: usize, place: Place) -> Result<(), ConfError> {
        match place {
            Place::Root => {
                self.source.enter_setting(key, line)?;
                if key != "<<"
                    && let Some(first) = self.document.lines.insert(key.to_owned(), line)
                {
                    let file = self.source.file;
                    self.document.warnings.push(format!(
                        "{file}:{line}: {key} is also set on line {first}; the later value is used"
                    ));
                }
                Ok(())
            }
            Place::Setting(parent) => self.source.check_nested_key(parent, key, line),
            Place::Deeper => Ok(()),
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::List(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Map(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
