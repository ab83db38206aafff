//! Finds a nimbus through ZooKeeper, and moves files to and from it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jstorm_thrift::{ClientOptions, FRAME_BYTES_DEFAULT, NimbusClient};
use tokio::fs::File;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};

use crate::cluster::ClusterState;
use crate::conf::Conf;
use crate::launch::{PROGRAM_KEY, Runtime};

/// Long enough for a standby to follow a leader that stopped cleanly.
const LEADER_WAIT: Duration = Duration::from_secs(3);
const LEADER_POLL: Duration = Duration::from_millis(100);
/// A holder that takes this long over one chunk is passed over for the next.
const CHUNK_TIMEOUT: Duration = Duration::from_secs(60);
const CHUNK_BYTES_MAX: usize = 1 << 20;

pub fn options(conf: &Conf) -> Result<ClientOptions> {
    let frame_bytes_max = conf.int_or("nimbus.thrift.max_buffer_size", FRAME_BYTES_DEFAULT)?;
    Ok(ClientOptions { frame_bytes_max, ..ClientOptions::default() })
}

/// The size of a file chunk. A whole one has to fit in a frame, with room for the call around it.
pub fn chunk_bytes(options: &ClientOptions) -> usize {
    (options.frame_bytes_max / 2).clamp(1, CHUNK_BYTES_MAX)
}

/// Connects to the leader, waiting a moment if one is being elected.
pub async fn connect(cluster: &ClusterState, conf: &Conf) -> Result<NimbusClient> {
    let options = options(conf)?;
    let deadline = Instant::now() + LEADER_WAIT;
    loop {
        let error = match cluster.leader().await? {
            Some(address) => match NimbusClient::connect(&address, options).await {
                Ok(client) => return Ok(client),
                Err(error) => {
                    anyhow!("cannot reach the leading nimbus, {error}; check that it runs")
                }
            },
            None => anyhow!(
                "no nimbus leads the cluster under {} in ZooKeeper; start `jstorm nimbus`, \
                 or check storm.zookeeper.root",
                cluster.root()
            ),
        };
        if Instant::now() >= deadline {
            return Err(error);
        }
        sleep(LEADER_POLL).await;
    }
}

/// Connects to the nimbus at `host:port`, leader or not.
pub async fn connect_to(address: &str, conf: &Conf) -> Result<NimbusClient> {
    Ok(NimbusClient::connect(address, options(conf)?).await?)
}

/// Whether `version`, the answer to `getVersion`, is that of a stock nimbus.
pub fn is_stock_version(version: &str) -> bool {
    !version.starts_with("jstorm-rs")
}

/// A stock nimbus would accept a topology that needs native workers, and then misplace them.
pub async fn ensure_suits(nimbus: &mut NimbusClient, topology_conf: &Conf) -> Result<()> {
    if topology_conf.get(PROGRAM_KEY).is_some() || Runtime::of(topology_conf)? == Runtime::Native {
        let version = nimbus.get_version().await?;
        ensure!(
            !is_stock_version(&version),
            "the leading nimbus is stock JStorm {version}, which cannot run native workers; \
             replace it first, as `jstorm check` explains"
        );
    }
    Ok(())
}

/// Uploads a jar and its named libraries, and returns the location to submit.
/// `progress` is told the size of each chunk sent.
pub async fn upload(
    nimbus: &mut NimbusClient,
    jar: impl AsyncRead + Unpin,
    libs: &[(String, PathBuf)],
    mut progress: impl FnMut(u64),
) -> Result<String> {
    let mut files = Vec::new();
    for (name, path) in libs {
        let file = File::open(path).await;
        files.push((name, file.with_context(|| format!("cannot read {}", path.display()))?));
    }
    let location = nimbus.begin_file_upload().await?;
    for (name, file) in files {
        let target = format!("{location}/lib/{name}");
        nimbus.begin_lib_upload(&target).await?;
        send(nimbus, &target, file, &mut progress).await?;
    }
    let token = location.rsplit('/').next().unwrap_or_default();
    send(nimbus, &format!("{location}/stormjar-{token}.jar"), jar, &mut progress).await?;
    Ok(location)
}

async fn send(
    nimbus: &mut NimbusClient,
    target: &str,
    mut source: impl AsyncRead + Unpin,
    progress: &mut impl FnMut(u64),
) -> Result<()> {
    let chunk_bytes = chunk_bytes(nimbus.options_mut());
    let mut chunk = Vec::with_capacity(chunk_bytes);
    while (&mut source).take(chunk_bytes as u64).read_to_end(&mut chunk).await? > 0 {
        nimbus.upload_chunk(target, &chunk).await?;
        progress(chunk.len() as u64);
        chunk.clear();
    }
    Ok(nimbus.finish_file_upload(target).await?)
}

/// Writes this nimbus's copy of a blob to `target` and returns its size.
pub async fn receive_blob(nimbus: &mut NimbusClient, key: &str, target: &Path) -> Result<u64> {
    nimbus.options_mut().call_timeout = CHUNK_TIMEOUT;
    let unwritable = || format!("cannot write {}", target.display());
    let mut file = File::create(target).await.with_context(unwritable)?;
    let download = nimbus.begin_blob_download(key).await?;
    let expected = download.data_size.context("nimbus did not state the size")? as u64;
    let mut received = 0;
    while received <= expected {
        let chunk = nimbus.download_blob_chunk(&download.session).await?;
        if chunk.is_empty() {
            break;
        }
        file.write_all(&chunk).await.with_context(unwritable)?;
        received += chunk.len() as u64;
    }
    file.flush().await.with_context(unwritable)?;
    ensure!(received == expected, "{} sent {received} of {expected} bytes", nimbus.address());
    Ok(received)
}
