//! A YAML file as it was written, with what loading it as settings drops: the line of each node,
//! repeated keys, and the spelling of words such as `no` and `1.10`.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser};

pub struct Outline {
    pub line: usize,
    pub shape: Shape,
}

pub enum Shape {
    Word(String),
    List(Vec<Rc<Outline>>),
    /// A map's own entries, then those that it merges in.
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Rc<Outline>,
}

/// `text` must have loaded as settings, which bounds its depth and explains its syntax errors.
pub fn parse(text: &str) -> Option<Rc<Outline>> {
    let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
    let mut parser = Parser::new_from_str_with_options(text, options);
    let mut anchors = HashMap::new();
    // Each open collection: its line, its anchor and its nodes so far.
    let mut open: Vec<(usize, Option<usize>, Vec<Rc<Outline>>)> = Vec::new();
    loop {
        let (event, span) = parser.next_event()?.ok()?;
        let (mut line, mut anchor) = (span.start.line(), event.anchor_id());
        let node = match event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                open.push((line, anchor, Vec::new()));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let nodes;
                (line, anchor, nodes) = open.pop()?;
                let is_list = matches!(event, Event::SequenceEnd { .. });
                Rc::new(Outline {
                    line,
                    shape: if is_list { Shape::List(nodes) } else { map(&nodes) },
                })
            }
            Event::Scalar { value, .. } => {
                Rc::new(Outline { line, shape: Shape::Word(value.into_owned()) })
            }
            Event::Alias { anchor_id, .. } => Rc::clone(anchors.get(&anchor_id)?),
            _ => continue,
        };
        anchors.extend(anchor.map(|anchor| (anchor, node.clone())));
        match open.last_mut() {
            Some((_, _, nodes)) => nodes.push(node),
            None if matches!(node.shape, Shape::Map(_)) => return Some(node),
            None => {}
        }
    }
}

fn map(nodes: &[Rc<Outline>]) -> Shape {
    let entries = nodes.as_chunks().0.iter().filter_map(|[key, value]| match &key.shape {
        Shape::Word(word) => {
            Some(Entry { key: word.clone(), line: key.line, value: value.clone() })
        }
        _ => None,
    });
    let (merges, mut entries): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.key == "<<");
    let mut keys: HashSet<_> = entries.iter().map(|entry| entry.key.clone()).collect();
    for merge in &merges {
        let sources = match &merge.value.shape {
            Shape::List(sources) => sources,
            _ => std::slice::from_ref(&merge.value),
        };
        for source in sources {
            if let Shape::Map(merged) = &source.shape {
                entries
                    .extend(merged.iter().filter(|entry| keys.insert(entry.key.clone())).cloned());
            }
        }
    }
    Shape::Map(entries)
}
