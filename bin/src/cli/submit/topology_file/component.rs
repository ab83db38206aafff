//! One spout or bolt of a topology file.

use std::sync::LazyLock;

use jstorm_common::conf::{Conf, Value};
use jstorm_thrift::types::{ComponentObject, Grouping, NullStruct, ShellComponent};
use jstorm_worker::multilang::{ARGUMENTS_KEY, DEFAULT_STREAM, ENVIRONMENT_KEY};
use jstorm_worker::spelling::suggest;
use jstorm_worker::wiring::{Input, Node, Spot};

use super::command;
use super::item::{Item, Section};
use crate::cli::check::keys;
use crate::cli::terminal;

/// A spout has all but the last.
const KEYS: [&str; 8] =
    ["id", "command", "parallelism", "fields", "streams", "environment", "config", "inputs"];

/// The parts of the file that a node was read from.
pub struct Source<'a> {
    pub command: Option<(Item<'a>, Vec<String>)>,
    spots: Vec<(Spot, Item<'a>)>,
    whole: Item<'a>,
}

impl<'a> Source<'a> {
    pub fn at(&self, spot: Spot) -> Item<'a> {
        self.spots.iter().find(|(known, _)| *known == spot).map_or(self.whole, |(_, item)| *item)
    }

    fn mark(&mut self, spot: Spot, item: Option<Item<'a>>) -> Option<Item<'a>> {
        self.spots.extend(item.map(|item| (spot, item)));
        item
    }
}

pub fn read(item: Item<'_>, is_spout: bool) -> (Node, Source<'_>) {
    let section = item.section(&KEYS[..KEYS.len() - usize::from(is_spout)]);
    let command = section.require("command").map(|item| (item, command::words(item)));
    let mut words = command.iter().flat_map(|(_, words)| words.clone());
    let object = ComponentObject::Shell(ShellComponent::new(words.next(), words.next()));
    let arguments: Vec<String> = words.collect();
    let mut conf = settings(&section);
    if !arguments.is_empty() {
        conf.set(ARGUMENTS_KEY, arguments);
    }

    let mut source = Source { command, spots: Vec::new(), whole: item };
    let id = source.mark(Spot::Id, section.require("id")).map(|id| id.word()).unwrap_or_default();
    // Zero is refused with the wiring, by a message that gives the range.
    let count =
        |item: Item<'_>| item.value.as_i64().and_then(|count| count.try_into().ok()).unwrap_or(0);
    let parallelism = source.mark(Spot::Parallelism, section.get("parallelism")).map_or(1, count);

    let named = section.entries("streams").into_iter().map(|stream| (stream.name, stream));
    let declared =
        section.get("fields").map(|fields| (DEFAULT_STREAM, fields)).into_iter().chain(named);
    let streams = declared.enumerate().map(|(index, (name, fields))| {
        source.mark(Spot::Stream(index), Some(fields));
        (name.to_owned(), fields.list().iter().map(field_name).collect())
    });
    let streams = streams.collect();

    let inputs = if is_spout { None } else { section.require("inputs") };
    if let Some(empty) = inputs.filter(|inputs| inputs.list().is_empty()) {
        empty.refuse("a bolt without inputs gets no tuples; name what it reads");
    }
    let inputs = inputs.iter().flat_map(Item::list).enumerate();
    let inputs = inputs.map(|(index, item)| input(item, index, &mut source)).collect();
    (Node { id, is_spout, object, parallelism, conf, streams, inputs }, source)
}

/// The `config` and `environment` of a component or of the whole file.
pub fn settings(section: &Section<'_>) -> Conf {
    let entries = section.entries("config").into_iter().inspect(warn_of_near_miss);
    let mut conf: Conf =
        entries.map(|entry| (entry.name.to_owned(), entry.value.clone())).collect();
    let variables = section.entries("environment").into_iter();
    let variables = variables.map(|entry| (entry.name.to_owned(), Value::from(entry.word())));
    if section.get("environment").is_some() {
        conf.set(ENVIRONMENT_KEY, Value::Map(variables.collect()));
    }
    conf
}

/// Any key may be meant for a component, so none is refused.
fn warn_of_near_miss(entry: &Item<'_>) {
    static KNOWN: LazyLock<Conf> = LazyLock::new(Conf::defaults);
    if let Some(near) = keys::nearest(entry.name, &KNOWN).filter(|near| *near != entry.name) {
        let (line, key) = (entry.line, entry.name);
        terminal::note(format_args!(
            "jstorm: line {line}: {key:?} is not a known setting; did you mean {near}?"
        ));
    }
}

fn field_name(item: &Item<'_>) -> String {
    let name = item.word();
    if name.contains([',', ' ']) {
        item.refuse(format!("{name:?} would be one field; write several as [a, b]"));
    }
    name
}

fn input<'a>(item: Item<'a>, index: usize, source: &mut Source<'a>) -> Input {
    if let Some(component) = item.as_word() {
        source.mark(Spot::InputComponent(index), Some(item));
        source.mark(Spot::InputStream(index), Some(item));
        let grouping = Grouping::Shuffle(NullStruct {});
        return Input {
            component: component.to_owned(),
            stream: DEFAULT_STREAM.to_owned(),
            grouping,
        };
    }
    let section = item.section(&["from", "stream", "grouping", "fields"]);
    let from = source.mark(Spot::InputComponent(index), section.require("from"));
    source.mark(Spot::InputStream(index), section.get("stream").or(from));
    let fields = section.list("fields");
    for (position, field) in fields.iter().enumerate() {
        source.mark(Spot::InputField(index, position), Some(*field));
    }
    Input {
        component: from.map(|from| from.word()).unwrap_or_default(),
        stream: section.get("stream").map_or(DEFAULT_STREAM.to_owned(), |stream| stream.word()),
        grouping: grouping(section.get("grouping"), fields.iter().map(field_name).collect()),
    }
}

fn grouping(named: Option<Item<'_>>, fields: Vec<String>) -> Grouping {
    let has_fields = !fields.is_empty();
    let shuffle = Grouping::Shuffle(NullStruct {});
    let Some(named) = named else {
        return if has_fields { Grouping::Fields(fields) } else { shuffle };
    };
    let known = [
        ("shuffle", shuffle.clone()),
        ("fields", Grouping::Fields(fields)),
        ("global", Grouping::Fields(Vec::new())),
        ("all", Grouping::All(NullStruct {})),
        ("direct", Grouping::Direct(NullStruct {})),
        ("none", Grouping::None(NullStruct {})),
        ("local_or_shuffle", Grouping::LocalOrShuffle(NullStruct {})),
        ("local_first", Grouping::LocalFirst(NullStruct {})),
    ];
    let name = named.word();
    match known.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name)) {
        None => named.refuse(format!(
            "unknown grouping {name:?}; {}",
            suggest(&name, known.iter().map(|(name, _)| name))
        )),
        Some(("fields", _)) if !has_fields => {
            named.refuse("a fields grouping needs its `fields`; add them")
        }
        Some((kind, _)) if has_fields && *kind != "fields" => {
            named.refuse(format!("the {kind} grouping takes no `fields`; remove one of the two"));
        }
        Some((_, grouping)) => return grouping.clone(),
    }
    shuffle
}
