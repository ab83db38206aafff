//! Limits on what the topologies of one `user.group` may hold together.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use jstorm_common::cluster::WorkerSlot;

use crate::topology::conf::GROUP;

const GIB: f64 = (1u64 << 30) as f64;
/// Each resource's key in the group file, and its unit.
const RESOURCES: [(&str, &str); 3] = [("CPU", "CPU slots"), ("MEM", "GiB"), ("NET", "workers")];

/// An amount of each of [`RESOURCES`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage([f64; 3]);

impl Usage {
    pub fn of(workers: &[WorkerSlot]) -> Self {
        workers
            .iter()
            .map(|worker| Self([worker.cpu.into(), worker.memory_bytes as f64 / GIB, 1.0]))
            .sum()
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| {
            Self(std::array::from_fn(|index| sum.0[index] + part.0[index]))
        })
    }
}

/// The limits of each group; infinite where the file gives none.
#[derive(Debug)]
pub struct Quotas(BTreeMap<String, Usage>);

impl Quotas {
    /// Read for each decision, so an edit takes effect at once.
    pub fn read(path: &Path) -> Result<Self> {
        let quotas = std::fs::read_to_string(path)
            .map_err(anyhow::Error::from)
            .and_then(|text| Self::parse(&text));
        quotas.with_context(|| format!("cannot read nimbus.groupfile.path, {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let mut groups = Vec::<(String, Usage)>::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let line = line.split(['#', ';']).next().unwrap_or_default().trim();
            if line.is_empty() {
                continue;
            }
            if let Some(section) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                groups.push((section.trim().to_owned(), Usage([f64::INFINITY; 3])));
                continue;
            }
            let (Some((name, limits)), Some((key, value))) =
                (groups.last_mut(), line.split_once(['=', ':']))
            else {
                bail!("line {number} must be [group], or KEY=value below one");
            };
            let (key, value) = (key.trim().to_uppercase(), value.trim().trim_matches('"'));
            match RESOURCES.iter().position(|(resource, _)| *resource == key) {
                _ if value.is_empty() => {}
                Some(index) => {
                    let limit: f64 = value
                        .parse()
                        .with_context(|| format!("line {number}: {key} must be a number"))?;
                    limits.0[index] = if limit < 0.0 { f64::INFINITY } else { limit };
                }
                None if key == "NAME" => *name = value.to_owned(),
                // Workers have held no disk slots since JStorm 0.9.5.
                None if key == "DISK" => {}
                None => bail!("line {number}: {key} is not one of NAME, CPU, MEM, DISK and NET"),
            }
        }
        Ok(Self(groups.into_iter().collect()))
    }

    /// Checks a topology that goes from `before` to `after`, while the rest of its group holds
    /// `others`. A group that is over its limit may still shrink.
    pub fn check(
        &self,
        group: Option<&str>,
        others: Usage,
        before: Usage,
        after: Usage,
    ) -> Result<()> {
        let grows = |index: usize| after.0[index] > before.0[index];
        if !(0..RESOURCES.len()).any(grows) {
            return Ok(());
        }
        let Some((group, limits)) = group.and_then(|group| self.0.get_key_value(group)) else {
            let known = self.0.keys().cloned().collect::<Vec<_>>().join(", ");
            bail!(
                "{GROUP} is {}, but this cluster needs it to be one of: {known}",
                group.unwrap_or("not set")
            );
        };
        for (index, (resource, unit)) in RESOURCES.iter().enumerate() {
            let (used, wanted, limit) = (others.0[index], after.0[index], limits.0[index]);
            if grows(index) && used + wanted > limit {
                bail!(
                    "group {group} would pass its {resource} limit of {limit} {unit}: its other topologies use {used} \
                     and this one needs {wanted}; free some, or raise the limit in nimbus.groupfile.path"
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\u{feff}# limits\r\n[one]\r\nNAME = search\r\ncpu=-1\r\nMEM: 8 ; GiB\r\nDISK=3\r\n\r\n[ads]\r\n";

    fn check(group: Option<&str>, [others, before, after]: [f64; 3]) -> Result<()> {
        let gib = |gib| Usage([1.0, gib, 1.0]);
        Quotas::parse(FILE)?.check(group, gib(others), gib(before), gib(after))
    }

    #[test]
    fn a_refusal_names_the_group_the_resource_the_use_and_the_limit() {
        check(Some("search"), [6.0, 0.0, 2.0]).unwrap();
        check(Some("ads"), [600.0, 0.0, 2.0]).unwrap();
        let refusal = check(Some("search"), [6.0, 0.0, 2.5]).unwrap_err().to_string();
        let expected = "group search would pass its MEM limit of 8 GiB: its other topologies use 6 and this one needs 2.5";
        assert!(refusal.starts_with(expected), "{refusal}");
        assert!(
            check(None, [0.0, 0.0, 1.0]).unwrap_err().to_string().ends_with("one of: ads, search")
        );
    }

    #[test]
    fn a_group_over_its_limit_may_shrink() {
        check(Some("search"), [9.0, 4.0, 2.0]).unwrap();
    }

    #[test]
    fn a_mistake_in_the_file_is_reported_with_its_line() {
        for text in ["[a]\nMEM=lots", "[a]\nRAM=1", "\nCPU=1"] {
            assert!(Quotas::parse(text).unwrap_err().to_string().starts_with("line 2"), "{text}");
        }
    }
}
