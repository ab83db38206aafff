//! Submits a topology that is no jar: its files are packed into one, under `resources/`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jstorm_thrift::codec;
use jstorm_thrift::types::StormTopology;
use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::cluster::ClusterState;
use crate::conf::Conf;
use crate::nimbus_client;

/// Names the file in which `jstorm submit` wants a program to describe its topology.
pub const DESCRIPTION_VARIABLE: &str = "JSTORM_SUBMIT_DESCRIPTION";
/// A program keeps the library it was built with, so this grows only when an older verb must
/// not read a description. Fields are added with defaults.
const DESCRIPTION_VERSION: u32 = 1;
/// Hidden entries often hold credentials, but packages keep their code in these.
const PACKAGE_FOLDERS: [&str; 4] = [".libs", ".dylibs", ".bin", ".pnpm"];

#[derive(Debug, Clone)]
pub struct Submission {
    pub name: String,
    pub topology: StormTopology,
    pub conf: Conf,
    /// Paths under `resources/`, each with the file to put there.
    pub resources: Vec<(String, PathBuf)>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    name: String,
    graph: Vec<u8>,
    conf: String,
    resources: Vec<(String, PathBuf)>,
}

impl Submission {
    /// Adds every file below `folder`, following links. Hidden entries, which may hold secrets,
    /// and Python's caches and virtual environments are left out.
    pub fn add_folder(&mut self, folder: &Path) -> Result<()> {
        self.add_below(folder, "", &mut Vec::new())
    }

    pub fn describe(&self, file: &Path) -> Result<()> {
        let description = Description {
            version: DESCRIPTION_VERSION,
            name: self.name.clone(),
            graph: codec::to_binary(&self.topology),
            conf: self.conf.to_json(),
            resources: self.resources.clone(),
        };
        let json = serde_json::to_vec(&description)?;
        fs::write(file, json).with_context(|| format!("cannot write {}", file.display()))
    }

    pub fn from_description(json: &[u8]) -> Result<Submission> {
        let json: serde_json::Value = serde_json::from_slice(json)?;
        ensure!(
            json["version"].as_u64() <= Some(DESCRIPTION_VERSION.into()),
            "the program was built with a newer jstorm library than this command knows; upgrade jstorm"
        );
        let Description { name, graph, conf, resources, .. } = serde_json::from_value(json)?;
        Ok(Submission {
            name,
            topology: codec::from_binary(&graph)?,
            conf: Conf::from_json(&conf)?,
            resources,
        })
    }

    /// The jar, as a file without a name.
    pub fn pack(&self) -> Result<File> {
        let jar = tempfile::tempfile().context("cannot make a temporary file")?;
        let mut jar = ZipWriter::new(BufWriter::new(jar));
        for (name, path) in &self.resources {
            let mut add = || -> Result<u64> {
                let mut file = File::open(path)?;
                let metadata = file.metadata()?;
                // Stored: a cluster's network is quicker than deflate.
                let options = SimpleFileOptions::default()
                    .compression_method(CompressionMethod::Stored)
                    .large_file(metadata.len() >= u32::MAX.into())
                    .unix_permissions(metadata.permissions().mode());
                jar.start_file(format!("resources/{name}"), options)?;
                Ok(io::copy(&mut file, &mut jar)?)
            };
            add().with_context(|| format!("cannot pack {}", path.display()))?;
        }
        let mut jar = jar.finish()?.into_inner()?;
        jar.rewind()?;
        Ok(jar)
    }

    fn add_below(&mut self, folder: &Path, prefix: &str, above: &mut Vec<PathBuf>) -> Result<()> {
        let unreadable = |path: &Path| format!("cannot read {}", path.display());
        let real = folder.canonicalize().with_context(|| unreadable(folder))?;
        ensure!(
            !above.contains(&real),
            "{} links to a folder above it; remove the link",
            folder.display()
        );
        let entries = fs::read_dir(&real).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut entries = entries.with_context(|| unreadable(folder))?;
        entries.sort_by_key(fs::DirEntry::file_name);
        above.push(real);
        for entry in entries {
            let path = entry.path();
            let Ok(name) = entry.file_name().into_string() else {
                bail!("the name of {} is not UTF-8; rename it", path.display());
            };
            let hidden = name.starts_with('.') && !PACKAGE_FOLDERS.contains(&name.as_str());
            if hidden || name == "__pycache__" || path.join("pyvenv.cfg").exists() {
                continue;
            }
            // A dangling link, such as an editor's lock, is neither a file nor a folder.
            if path.is_file() {
                self.resources.push((format!("{prefix}{name}"), path));
            } else if path.is_dir() {
                self.add_below(&path, &format!("{prefix}{name}/"), above)?;
            }
        }
        above.pop();
        Ok(())
    }
}

/// Uploads and submits, and returns the topology's id.
pub async fn submit(
    cluster: &ClusterState,
    conf: &Conf,
    submission: &Submission,
) -> Result<String> {
    submit_packed(cluster, conf, submission, submission.pack()?, |_| {}).await
}

/// As [`submit`], with the result of [`Submission::pack`]. `progress` hears of each chunk sent.
pub async fn submit_packed(
    cluster: &ClusterState,
    conf: &Conf,
    submission: &Submission,
    jar: File,
    progress: impl FnMut(u64),
) -> Result<String> {
    let mut nimbus = nimbus_client::connect(cluster, conf).await?;
    nimbus_client::ensure_suits(&mut nimbus, &submission.conf).await?;
    let location =
        nimbus_client::upload(&mut nimbus, tokio::fs::File::from_std(jar), &[], progress).await?;
    let Submission { name, topology, conf, .. } = submission;
    Ok(nimbus.submit_topology(name, Some(&location), &conf.to_json(), topology).await?)
}
