//! Which keys are valid, and which topology a key belongs to.

use anyhow::{Result, ensure};
use jstorm_common::cluster::blob_key;
use jstorm_common::conf::Conf;

/// A key is part of a file name, which may have 255 bytes.
const KEY_BYTES_MAX: usize = 250;
const BACKUP_SUFFIX: &str = ".bak";
pub const LIB_NAMES_KEY: &str = "topology.lib.name";

pub fn check(key: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_.:- ".contains(c);
    ensure!(
        !matches!(key, "" | "." | "..") && key.len() <= KEY_BYTES_MAX && key.chars().all(allowed),
        "{key:?} cannot name a blob; use up to {KEY_BYTES_MAX} letters, digits, spaces and _ . : -"
    );
    Ok(())
}

pub fn backup(key: &str) -> String {
    format!("{key}{BACKUP_SUFFIX}")
}

pub fn is_backup(key: &str) -> bool {
    key.ends_with(BACKUP_SUFFIX)
}

/// Every blob that a supervisor downloads for a topology with this conf.
pub fn of_topology(id: &str, conf: &Conf) -> Result<Vec<String>> {
    let libs = conf.strings(LIB_NAMES_KEY)?.into_iter().map(|name| blob_key::lib(id, &name));
    Ok(libs.chain([blob_key::jar(id), blob_key::conf(id), blob_key::code(id)]).collect())
}

/// The topology ids that `key` may belong to; none for a user's own blob.
/// There can be several, since names of topologies and of libraries may contain `-lib-`.
pub fn owners(key: &str) -> Vec<&str> {
    let key = key.strip_suffix(BACKUP_SUFFIX).unwrap_or(key);
    let suffixes = [blob_key::jar(""), blob_key::conf(""), blob_key::code("")];
    let main = suffixes.iter().filter_map(|suffix| key.strip_suffix(suffix));
    let libs = key
        .match_indices("-lib")
        .filter(|(at, _)| key[*at..].starts_with("-lib-"))
        .map(|(at, _)| &key[..at]);
    main.chain(libs).filter(|id| is_topology_id(id)).collect()
}

/// `<name>-<counter>-<seconds since 1970>`
pub fn is_topology_id(id: &str) -> bool {
    let is_number =
        |part: &str, digits| part.len() >= digits && part.bytes().all(|byte| byte.is_ascii_digit());
    matches!(id.rsplitn(3, '-').collect::<Vec<_>>()[..], [secs, counter, _] if is_number(secs, 10) && is_number(counter, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_traced_to_its_topology_and_a_users_key_to_none() {
        for id in ["wc-1-1700000000", "my-lib-12-1700000000"] {
            for key in
                [blob_key::jar(id), backup(&blob_key::code(id)), blob_key::lib(id, "a-lib-1.jar")]
            {
                assert_eq!(owners(&key), [id], "{key}");
            }
        }
        for key in ["dictionary", "geo-1-2-lib-x", "my-stormjar.jar"] {
            assert!(owners(key).is_empty(), "{key}");
        }
    }
}
