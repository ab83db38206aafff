//! `topology.yaml`: multilang components, their wiring and the folder that is shipped with them.

mod command;
mod component;
mod folder;
mod item;
mod outline;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use jstorm_common::conf::{Conf, Document, Value, read_settings_file};
use jstorm_common::launch::{RUNTIME_KEY, Runtime};
use jstorm_common::submit::Submission;
use jstorm_thrift::types::StormTopology;
use jstorm_worker::multilang::ACTIVATION_KEY;
use jstorm_worker::wiring::{Mistake, wire};

use self::item::{Item, Mistakes};
use crate::cli::terminal;

const KEYS: [&str; 7] = ["name", "folder", "exclude", "config", "environment", "spouts", "bolts"];
const MISTAKES_SHOWN: usize = 20;

pub fn is_one(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
}

/// Fails with every mistake, one to a line, as `FILE:LINE: cause`.
pub fn load(path: &Path) -> Result<Submission> {
    let (bytes, file) = (read_settings_file(path)?, path.display().to_string());
    let loaded = Value::Map(Document::parse(&bytes, &file)?.conf.as_map().clone());
    let outline = outline::parse(&String::from_utf8_lossy(&bytes))
        .with_context(|| format!("{file} is empty; it needs a name, spouts and bolts"))?;
    let mistakes = Mistakes::default();
    let submission = read(Item::root(&outline, &loaded, &mistakes), path.parent().unwrap_or(path));

    let mut mistakes = mistakes.into_inner();
    mistakes.sort();
    mistakes.dedup();
    let mut lines: Vec<_> = mistakes
        .iter()
        .take(MISTAKES_SHOWN)
        .map(|(line, cause)| format!("{file}:{line}: {cause}"))
        .collect();
    match (submission, mistakes.len()) {
        (Some(submission), 0) => {
            terminal::note(folder::summary(&submission));
            return Ok(submission);
        }
        (_, 1) => {}
        (_, count) => lines.insert(0, format!("{count} mistakes")),
    }
    bail!(terminal::harmless(&lines.join("\n")))
}

/// Gives nothing only after noting a mistake.
fn read(root: Item<'_>, home: &Path) -> Option<Submission> {
    let file = root.section(&KEYS);
    let name = file.require("name").map(|name| name.word());
    // Stock's worker would silently drop the environment and all but two words of each command.
    let conf = Conf::new().with(RUNTIME_KEY, Runtime::Native.as_str()).with(ACTIVATION_KEY, true);
    let conf = conf.overlaid(&component::settings(&file));
    let spouts = file.list("spouts").into_iter().map(|item| component::read(item, true));
    let bolts = file.list("bolts").into_iter().map(|item| component::read(item, false));
    let (nodes, sources): (Vec<_>, Vec<_>) = spouts.chain(bolts).unzip();
    // A part that could not be read would show up again as wrong wiring.
    if root.has_mistakes() {
        return None;
    }
    // An empty graph stands in for a wrong one, so that the files are checked in the same go.
    let topology = wire(&nodes).unwrap_or_else(|mistakes| {
        for Mistake { node, spot, message } in mistakes {
            node.map_or(root, |node| sources[node].at(spot)).refuse(message);
        }
        StormTopology::new(BTreeMap::new(), BTreeMap::new(), BTreeMap::new())
    });

    let mut submission = Submission { name: name?, topology, conf, resources: Vec::new() };
    if let Err(error) = folder::add(&mut submission, &file, home) {
        file.get("folder").unwrap_or(root).refuse(format!("{error:#}"));
        return None;
    }
    let shipped: BTreeSet<_> = submission.resources.iter().map(|(name, _)| name.as_str()).collect();
    for (item, words) in sources.iter().filter_map(|source| source.command.as_ref()) {
        command::check_files(*item, words, &shipped);
    }
    Some(submission)
}
