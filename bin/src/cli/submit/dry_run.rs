//! `submit --dry-run`: what would be submitted.

use anyhow::Result;
use jstorm_common::conf::{Conf, mask_component};
use jstorm_common::submit::Submission;
use jstorm_thrift::types::{ComponentObject, Grouping};

use crate::cli::terminal;

pub fn print(submission: &Submission) -> Result<()> {
    let Submission { name, topology, conf, resources } = submission;
    let spouts = topology.spouts.iter().map(|(id, s)| ("spout", id, &s.spout_object, &s.common));
    let bolts = topology.bolts.iter().map(|(id, b)| ("bolt", id, &b.bolt_object, &b.common));
    let mut lines = vec![format!("topology {name}")];
    lines.extend(settings(conf));
    for (kind, id, object, common) in spouts.chain(bolts) {
        lines.push(format!("{kind} {id}, parallelism {}", common.parallelism_hint.unwrap_or(1)));
        let mut own = Conf::from_json(common.json_conf.as_deref().unwrap_or("{}"))?;
        let mut object = object.clone();
        mask_component(&mut object, &mut own);
        if let ComponentObject::Shell(shell) = object {
            let words = Vec::from_iter(shell.execution_command.into_iter().chain(shell.script));
            lines.push(format!("  runs {}", words.join(" ")));
        }
        for (input, grouping) in &common.inputs {
            let (stream, source) = (&input.stream_id, &input.component_id);
            lines.push(format!("  reads {stream} of {source}: {}", describe(grouping)));
        }
        for (stream, info) in &common.streams {
            lines.push(format!("  emits {stream}: {}", info.output_fields.join(", ")));
        }
        lines.extend(settings(&own));
    }
    lines.push("files".to_owned());
    lines.extend(resources.iter().map(|(name, _)| format!("  {name}")));
    terminal::print(terminal::harmless(&lines.join("\n")))
}

fn settings(conf: &Conf) -> Vec<String> {
    conf.masked().iter().map(|(key, value)| format!("  {key}: {}", value.to_json())).collect()
}

fn describe(grouping: &Grouping) -> String {
    match grouping {
        Grouping::Fields(fields) if fields.is_empty() => "global".into(),
        Grouping::Fields(fields) => format!("by {}", fields.join(", ")),
        Grouping::Shuffle(_) => "shuffle".into(),
        Grouping::All(_) => "all".into(),
        Grouping::None(_) => "none".into(),
        Grouping::Direct(_) => "direct".into(),
        Grouping::CustomObject(_) | Grouping::CustomSerialized(_) => "custom".into(),
        Grouping::LocalOrShuffle(_) => "local_or_shuffle".into(),
        Grouping::LocalFirst(_) => "local_first".into(),
    }
}
