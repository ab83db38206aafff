//! `blobstore`: brings code from before the blob store into it, and clears leftover records.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use jstorm_common::cluster::{ClusterState, blob_key};
use jstorm_common::conf::Conf;
use jstorm_common::local::LocalDir;
use jstorm_common::{java_serial, nimbus_client};
use jstorm_thrift::types::SettableBlobMeta;
use jstorm_thrift::{Exception, NimbusClient};

use crate::cli::{session, terminal};

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Action {
    /// Upload the topologies in this host's nimbus/stormdist to the leader
    #[arg(short, long)]
    migrate: bool,
    /// Delete the ZooKeeper records of blobs whose topology is gone
    #[arg(long, value_name = "ID|all", num_args = 0..=1, default_missing_value = "all")]
    cleanup: Option<String>,
}

pub async fn run(action: &Action, conf: &Conf) -> Result<()> {
    match &action.cleanup {
        Some(id) => session::with_cluster(conf, async |cluster| clean_up(cluster, id).await).await,
        None => migrate(conf).await,
    }
}

/// A nimbus deletes the blobs that ZooKeeper does not list, so those of live topologies stay.
async fn clean_up(cluster: &ClusterState, id: &str) -> Result<()> {
    let belongs =
        |key: &str, id: &str| key.strip_prefix(id).is_some_and(|rest| rest.starts_with('-'));
    let keys = cluster.blob_keys().await?;
    let live = cluster.known_ids().await?;
    ensure!(!live.contains(id), "{id} is still there and needs its blobs; kill it first");
    for key in keys {
        let asked = id.eq_ignore_ascii_case("all") || belongs(&key, id);
        if asked && !live.iter().any(|id| belongs(&key, id)) {
            cluster.remove_blob(&key).await?;
            terminal::print(format_args!("Removed {}", terminal::harmless(&key)))?;
        }
    }
    Ok(())
}

async fn migrate(conf: &Conf) -> Result<()> {
    let old = LocalDir::from_conf(conf)?.nimbus().join("stormdist");
    let folders = fs::read_dir(&old).map_err(|error| {
        anyhow!("cannot list {}: {error}; check storm.local.dir", old.display())
    })?;
    let mut nimbus = session::leader(conf).await?;
    for folder in folders {
        let folder = folder?;
        let (id, folder) = (folder.file_name().to_string_lossy().into_owned(), folder.path());
        migrate_topology(&mut nimbus, &id, &folder)
            .await
            .with_context(|| format!("cannot migrate {}", folder.display()))?;
        terminal::print(format_args!("Successfully create blobstore for topology {id}"))?;
    }
    Ok(())
}

async fn migrate_topology(nimbus: &mut NimbusClient, id: &str, folder: &Path) -> Result<()> {
    let stored: Conf = java_serial::from_bytes(&fs::read(folder.join("stormconf.ser"))?)?;
    for name in stored.strings("topology.lib.name")? {
        ensure!(!name.contains('/'), "the library name {name:?} is a path");
        create_blob(nimbus, &blob_key::lib(id, &name), &folder.join("lib").join(&name)).await?;
    }
    create_blob(nimbus, &blob_key::jar(id), &folder.join("stormjar.jar")).await?;
    create_blob(nimbus, &blob_key::conf(id), &folder.join("stormconf.ser")).await?;
    create_blob(nimbus, &blob_key::code(id), &folder.join("stormcode.ser")).await
}

async fn create_blob(nimbus: &mut NimbusClient, key: &str, path: &Path) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let session = match nimbus.begin_create_blob(key, Some(&SettableBlobMeta::default())).await {
        Err(error) if error.is(Exception::KeyAlreadyExists) => return Ok(()),
        session => session?,
    };
    let bar = terminal::upload_bar(file.metadata()?.len());
    let chunk_bytes = nimbus_client::chunk_bytes(nimbus.options_mut()) as u64;
    let mut chunk = Vec::new();
    while (&file).take(chunk_bytes).read_to_end(&mut chunk)? > 0 {
        nimbus.upload_blob_chunk(&session, &chunk).await?;
        bar.inc(chunk.len() as u64);
        chunk.clear();
    }
    nimbus.finish_blob_upload(&session).await?;
    Ok(nimbus.create_state_in_zookeeper(key).await?)
}
