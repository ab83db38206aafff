//! Reads the nodes of a topology file, and notes each mistake with its line.

use std::cell::RefCell;
use std::collections::HashMap;

use jstorm_common::conf::Value;
use jstorm_worker::spelling::suggest;

use super::outline::{Outline, Shape};

pub type Mistakes = RefCell<Vec<(usize, String)>>;

/// A node, both as written and as loaded. Getters note a mistake and return something harmless.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    /// Its key, or that of its list.
    pub name: &'a str,
    pub line: usize,
    pub value: &'a Value,
    outline: &'a Outline,
    mistakes: &'a Mistakes,
}

/// A map whose keys are ours.
pub struct Section<'a> {
    item: Item<'a>,
    entries: Vec<Item<'a>>,
    /// A key is wrong, which may be why another is missing.
    flawed: bool,
}

impl<'a> Item<'a> {
    pub fn root(outline: &'a Outline, value: &'a Value, mistakes: &'a Mistakes) -> Self {
        Self { name: "the file", line: outline.line, value, outline, mistakes }
    }

    pub fn refuse(&self, cause: impl Into<String>) {
        self.mistakes.borrow_mut().push((self.line, cause.into()));
    }

    /// Whether any node of the file has been refused.
    pub fn has_mistakes(&self) -> bool {
        !self.mistakes.borrow().is_empty()
    }

    pub fn as_word(&self) -> Option<&'a str> {
        match &self.outline.shape {
            Shape::Word(word) => Some(word),
            _ => None,
        }
    }

    pub fn word(&self) -> String {
        let word = self.as_word();
        if word.is_none() {
            self.refuse(format!("{} takes plain text here, not a list or a map", self.name));
        }
        word.unwrap_or_default().to_owned()
    }

    /// The items of a list. Anything else counts as a list of one.
    pub fn list(&self) -> Vec<Item<'a>> {
        match (&self.outline.shape, self.value) {
            (Shape::List(outlines), Value::List(values)) => {
                let items = outlines.iter().zip(values);
                items
                    .map(|(outline, value)| Item { line: outline.line, value, outline, ..*self })
                    .collect()
            }
            (_, Value::Null) => Vec::new(),
            _ => vec![*self],
        }
    }

    pub fn entries(&self) -> Vec<Item<'a>> {
        let (Shape::Map(entries), Value::Map(values)) = (&self.outline.shape, self.value) else {
            if !self.value.is_null() {
                self.refuse(format!(
                    "{} takes `key: value` lines, with a space after the colon",
                    self.name
                ));
            }
            return Vec::new();
        };
        let (mut lines, mut items) = (HashMap::new(), Vec::new());
        for entry in entries {
            let (name, value) = (entry.key.as_str(), values.get(&entry.key));
            let item = Item {
                name,
                line: entry.line,
                value: value.unwrap_or(&Value::Null),
                outline: &entry.value,
                ..*self
            };
            if let Some(first) = lines.insert(name, entry.line) {
                item.refuse(format!(
                    "{name:?} is also on line {first}; remove one, or start a new item with `-`"
                ));
                items.retain(|earlier: &Item<'_>| earlier.name != name);
            } else if value.is_none() {
                item.refuse(format!("YAML does not read the key {name} as text; put it in quotes"));
            }
            items.push(item);
        }
        items
    }

    pub fn section(&self, keys: &[&str]) -> Section<'a> {
        let noted = self.mistakes.borrow().len();
        let entries = self.entries();
        for entry in entries.iter().filter(|entry| !keys.contains(&entry.name)) {
            let is_setting = entry.name.contains('.') && keys.contains(&"config");
            let advice = if is_setting {
                "settings go under `config`".into()
            } else {
                suggest(entry.name, keys)
            };
            entry.refuse(format!("unknown key {:?} in {}; {advice}", entry.name, self.name));
        }
        Section { item: *self, entries, flawed: self.mistakes.borrow().len() > noted }
    }
}

impl<'a> Section<'a> {
    /// A key with nothing after it counts as absent.
    pub fn get(&self, key: &str) -> Option<Item<'a>> {
        self.entries.iter().find(|entry| entry.name == key && !entry.value.is_null()).copied()
    }

    pub fn require(&self, key: &str) -> Option<Item<'a>> {
        let found = self.get(key);
        if found.is_none() && !self.flawed {
            self.item.refuse(format!("`{key}` is missing here; add it"));
        }
        found
    }

    pub fn list(&self, key: &str) -> Vec<Item<'a>> {
        self.get(key).map_or(Vec::new(), |item| item.list())
    }

    pub fn entries(&self, key: &str) -> Vec<Item<'a>> {
        self.get(key).map_or(Vec::new(), |item| item.entries())
    }
}
