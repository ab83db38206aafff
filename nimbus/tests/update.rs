//! `update_topology` on one nimbus, over an in-memory store.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jstorm_common::cluster::{ClusterState, MemoryStore, SupervisorInfo, blob_key};
use jstorm_common::conf::Conf;
use jstorm_common::nimbus_client::{connect_to, receive_blob, upload};
use jstorm_nimbus::NimbusServer;
use jstorm_thrift::NimbusClient;
use jstorm_thrift::types::*;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

const CONF: &str = r#"{"topology.lib.name": ["a.jar"]}"#;

/// With a supervisor that starts nothing.
async fn start_nimbus(cluster: &ClusterState, folder: &Path) -> Result<NimbusClient> {
    let conf = Conf::defaults()
        .with("storm.local.dir", folder)
        .with("storm.local.hostname", "127.0.0.1")
        .with("storm.bind.address", "127.0.0.1")
        .with("nimbus.thrift.port", 0)
        .with("nimbus.deamon.logview.port", 0);
    let (id, host, ports) = ("one".into(), "127.0.0.1".into(), [6900].into());
    cluster.register_supervisor(&SupervisorInfo { id, host, ports, ..Default::default() }).await?;
    let server = NimbusServer::start(conf.clone(), cluster.clone()).await?;
    let address = server.address().to_owned();
    tokio::spawn(server.run(CancellationToken::new()));
    connect_to(&address, &conf).await
}

/// The jar and each library hold just `version`.
async fn send(nimbus: &mut NimbusClient, version: &str, libs: &[&str]) -> Result<String> {
    let lib = tempfile::NamedTempFile::new()?;
    std::fs::write(&lib, version)?;
    let libs = Vec::from_iter(libs.iter().map(|name| (name.to_string(), lib.path().to_owned())));
    upload(nimbus, version.as_bytes(), &libs, |_| {}).await
}

/// Those of the jar and of the library, once nimbus has dropped its backups.
async fn versions(
    nimbus: &mut NimbusClient,
    cluster: &ClusterState,
    id: &str,
) -> Result<Vec<String>> {
    let settled = async {
        while cluster.blob_keys().await?.iter().any(|key| key.ends_with(".bak")) {
            sleep(Duration::from_millis(5)).await;
        }
        anyhow::Ok(())
    };
    timeout(Duration::from_secs(60), settled).await??;
    let (file, mut versions) = (tempfile::NamedTempFile::new()?, Vec::new());
    for key in [blob_key::jar(id), blob_key::lib(id, "a.jar")] {
        receive_blob(nimbus, &key, file.path()).await?;
        versions.push(std::fs::read_to_string(&file)?);
    }
    Ok(versions)
}

#[tokio::test]
async fn an_update_that_fails_half_way_is_undone() -> Result<()> {
    let (folder, cluster) = (tempfile::tempdir()?, ClusterState::in_memory(&MemoryStore::new()));
    let nimbus = &mut start_nimbus(&cluster, folder.path()).await?;
    let common = ComponentCommon::new([].into(), [].into(), 1, None);
    let spout = SpoutSpec::new(ComponentObject::SerializedJava(Vec::new()), common);
    let code = StormTopology::new([("words".into(), spout)].into(), [].into(), [].into());
    let location = send(nimbus, "old", &["a.jar"]).await?;
    let id = nimbus.submit_topology("t", Some(&location), CONF, &code).await?;

    // The second library's key is too long, which shows only after the first is stored.
    let location = send(nimbus, "new", &["a.jar", &"z".repeat(249)]).await?;
    let failure = nimbus.update_topology("t", Some(&location), None).await.unwrap_err();
    assert!(failure.to_string().contains("cannot name a blob"), "{failure}");
    assert_eq!(versions(nimbus, &cluster, &id).await?, ["old", "old"]);

    let location = send(nimbus, "new", &["a.jar"]).await?;
    nimbus.update_topology("t", Some(&location), None).await?;
    assert_eq!(versions(nimbus, &cluster, &id).await?, ["new", "new"]);
    Ok(())
}
