//! Limits on what the topologies of one `user.group` may hold together.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use jstorm_common::cluster::WorkerSlot;
use jstorm_common::conf::read_settings_file;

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
        let quotas = read_settings_file(path)
            .map_err(anyhow::Error::from)
            .and_then(|bytes| Self::parse(&String::from_utf8_lossy(&bytes)));
        quotas.with_context(|| format!("cannot read nimbus.groupfile.path, {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let mut groups = Vec::<(String, [Option<f64>; 3])>::new();
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        for (line, number) in lines.zip(1..) {
            let line = line.split(['#', ';']).next().unwrap_or_default().trim();
            if line.is_empty() {
                continue;
            }
            if line.contains([char::REPLACEMENT_CHARACTER, '\0']) {
                bail!("line {number} is not UTF-8 text; save the file as UTF-8");
            }
            if let Some(section) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                groups.push((section.trim().to_owned(), [None; 3]));
                continue;
            }
            let (Some((name, limits)), Some((key, value))) =
                (groups.last_mut(), line.split_once(['=', ':']))
            else {
                bail!("line {number} must be [group], or KEY=value below one");
            };
            let (key, value) = (key.trim().to_uppercase(), value.trim().trim_matches(['"', '\'']));
            match RESOURCES.iter().position(|(resource, _)| *resource == key) {
                _ if value.is_empty() => {}
                Some(index) => {
                    let limit = value.parse().ok().filter(|limit: &f64| !limit.is_nan());
                    let limit = limit.with_context(|| {
                        format!("line {number}: {key} must be a plain number, such as 1200 or 1.5")
                    })?;
                    limits[index] = Some(if limit < 0.0 { f64::INFINITY } else { limit });
                }
                None if key == "NAME" => *name = value.to_owned(),
                // Workers have held no disk slots since JStorm 0.9.5.
                None if key == "DISK" => {}
                None => bail!("line {number}: {key} is not one of NAME, CPU, MEM, DISK and NET"),
            }
        }
        // A group that is given twice keeps the limits that its later section does not set.
        let mut merged = BTreeMap::<_, [Option<f64>; 3]>::new();
        for (name, limits) in groups {
            let earlier = merged.entry(name).or_default();
            *earlier = std::array::from_fn(|index| limits[index].or(earlier[index]));
        }
        let usage = |limits: [Option<f64>; 3]| Usage(limits.map(|it| it.unwrap_or(f64::INFINITY)));
        Ok(Self(merged.into_iter().map(|(name, limits)| (name, usage(limits))).collect()))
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

/// `ads (no limit), search (MEM 8)`
impl fmt::Display for Quotas {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let group = |(name, limits): (&String, &Usage)| {
            let set = RESOURCES.iter().zip(limits.0).filter(|(_, limit)| limit.is_finite());
            let set: Vec<_> = set.map(|((key, _), limit)| format!("{key} {limit}")).collect();
            format!("{name} ({})", if set.is_empty() { "no limit".into() } else { set.join(", ") })
        };
        let groups: Vec<_> = self.0.iter().map(group).collect();
        out.write_str(&if groups.is_empty() { "none".into() } else { groups.join(", ") })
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
    fn a_repeated_section_and_a_comment_in_another_encoding_lose_no_limit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"; \xc5\xe4\r[a]\nCPU=1\nNET=5\n[b]\n[a]\nMEM='2'\nNET=-1\n")
            .unwrap();
        assert_eq!(
            Quotas::read(file.path()).unwrap().to_string(),
            "a (CPU 1, MEM 2), b (no limit)"
        );
    }

    #[test]
    fn a_group_over_its_limit_may_shrink() {
        check(Some("search"), [9.0, 4.0, 2.0]).unwrap();
    }

    #[test]
    fn a_mistake_in_the_file_is_reported_with_its_line() {
        for text in ["[a]\nMEM=lots", "[a]\nMEM=NaN", "[a]\nRAM=1", "\nCPU=1"] {
            assert!(Quotas::parse(text).unwrap_err().to_string().starts_with("line 2"), "{text}");
        }
    }
}
