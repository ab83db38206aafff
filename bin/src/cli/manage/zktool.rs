//! `zktool`: looks at ZooKeeper directly, for when nimbus cannot help.

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use jstorm_common::cluster::{Access, ClusterState};
use jstorm_common::conf::Conf;
use jstorm_common::java_serial::{self, Java};

use crate::cli::{session, terminal};

const JAVA_STREAM_MAGIC: [u8; 2] = [0xac, 0xed];

#[derive(Clone, Copy, ValueEnum)]
pub enum Action {
    /// Print the node at a path, root included
    Read,
    /// Print the children of a path, root included
    List,
    /// Delete the backup assignment of a topology name
    Rm,
    /// Delete the state of a topology id, which also stops its workers
    Clean,
    /// Let anyone change the cluster at a root again, as it was before storm.zookeeper.auth.*
    Unprotect,
}

pub async fn run(action: Action, target: &str, conf: &Conf) -> Result<()> {
    let result = session::with_cluster(conf, async |cluster| act(action, target, cluster).await);
    terminal::print(terminal::harmless(&result.await?))
}

async fn act(action: Action, target: &str, cluster: &ClusterState) -> Result<String> {
    let path = &format!("/{}", target.trim_matches('/'));
    let zookeeper = cluster.store().unrooted();
    let node = async || {
        let root = cluster.root();
        zookeeper
            .get(path)
            .await?
            .with_context(|| format!("there is no {path}; the root is {root}"))
    };
    Ok(match action {
        Action::Read => format!("Zk node {path}\nReadable data:{}", readable(&node().await?.data)?),
        Action::List => {
            node().await?;
            let mut children = zookeeper.children(path).await?;
            children.sort();
            match children.iter().map(|child| format!(" {child},")).collect::<String>() {
                none if none.is_empty() => format!("No children of {path}"),
                children => format!("Zk node children of {path}\n{children}"),
            }
        }
        Action::Rm => {
            let backups = cluster.store().children("/assignments_bak").await?;
            ensure!(backups.iter().any(|name| name == target), "{target} has no backup assignment");
            cluster.remove_assignment_backup(target).await?;
            format!("Successfully delete topology {target} backup Assignment")
        }
        Action::Clean => {
            let known = cluster.known_ids().await?.contains(target);
            ensure!(known, "ZooKeeper holds no topology with the id {target}; see `jstorm list`");
            cluster.remove_topology(target).await?;
            format!("Successfully clean topology {target}")
        }
        Action::Unprotect => {
            ensure!(path == cluster.root(), "the cluster's root is {}; name that", cluster.root());
            cluster.set_access(Access::Open, &[]).await?;
            format!("Anyone may now change the cluster at {path}")
        }
    })
}

fn readable(bytes: &[u8]) -> Result<String> {
    Ok(match bytes {
        [] => "null".to_owned(),
        _ if bytes.starts_with(&JAVA_STREAM_MAGIC) => {
            java_serial::from_bytes::<Java>(bytes)?.to_string()
        }
        _ => String::from_utf8_lossy(bytes).into_owned(),
    })
}
