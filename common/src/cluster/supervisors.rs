//! The supervisors that are up, and the hosts that get no work.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::paths::{self, BLACKLIST, SUPERVISORS};
use super::{ClusterState, Error, Result, Watch};
use crate::conf::Conf;
use crate::java_serial::{self, FromJava, Java, ToJava, classes};

/// In `supervisorConf`: the newest launch contract that the supervisor writes.
const NATIVE_KEY: &str = "supervisor.native.launch.version";
/// In `supervisorConf`: whether its native worker can host Java components.
const NATIVE_JAVA_KEY: &str = "supervisor.native.java";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SupervisorInfo {
    pub id: String,
    pub host: String,
    pub ports: BTreeSet<u16>,
    pub http_port: Option<u16>,
    /// When this heartbeat was written.
    pub time_secs: i32,
    pub uptime_secs: i32,
    pub version: Option<String>,
    pub build_time: Option<String>,
    /// Why the host is unhealthy.
    pub error_message: Option<String>,
    pub conf: Conf,
}

impl SupervisorInfo {
    /// Whether this is one of our supervisors, which can start native workers.
    pub fn runs_native(&self) -> bool {
        self.conf.get(NATIVE_KEY).is_some()
    }

    pub fn runs_native_java(&self) -> bool {
        self.runs_native() && self.conf.bool_or(NATIVE_JAVA_KEY, false).unwrap_or(false)
    }

    pub fn advertise_native(&mut self, java: bool) {
        self.conf.set(NATIVE_KEY, crate::launch::Launch::VERSION);
        self.conf.set(NATIVE_JAVA_KEY, java);
    }
}

impl ClusterState {
    pub async fn supervisor_ids(&self) -> Result<Vec<String>> {
        self.store.children(SUPERVISORS).await
    }

    pub async fn supervisor(&self, id: &str) -> Result<Option<SupervisorInfo>> {
        self.read(&paths::child(SUPERVISORS, id)?).await
    }

    /// Every supervisor by id. One that is unreadable does not hide the others.
    pub async fn supervisors(&self) -> Result<Vec<(String, Result<SupervisorInfo>)>> {
        let ids = self.supervisor_ids().await?;
        let reads = join_all(ids.iter().map(|id| self.supervisor(id))).await;
        let mut supervisors = Vec::new();
        for (id, read) in ids.into_iter().zip(reads) {
            match read.transpose() {
                Some(Err(error @ (Error::Unavailable { .. } | Error::Fenced))) => {
                    return Err(error);
                }
                Some(info) => supervisors.push((id, info)),
                None => {}
            }
        }
        Ok(supervisors)
    }

    /// Watches the list of ids.
    pub fn watch_supervisors(&self) -> Watch {
        self.store.watch_children(SUPERVISORS)
    }

    pub fn watch_supervisor(&self, id: &str) -> Watch {
        self.watch_child(SUPERVISORS, id)
    }

    pub async fn register_supervisor(&self, info: &SupervisorInfo) -> Result<()> {
        self.hold(SUPERVISORS, &info.id, &java_serial::to_bytes(info)).await
    }

    pub async fn unregister_supervisor(&self, id: &str) -> Result<()> {
        self.remove(SUPERVISORS, id).await
    }

    pub async fn blacklist(&self) -> Result<Vec<String>> {
        Ok(self.read::<Option<_>>(BLACKLIST).await?.flatten().unwrap_or_default())
    }

    pub async fn set_blacklist(&self, hosts: &[String]) -> Result<()> {
        self.write(BLACKLIST, hosts).await
    }
}

impl ToJava for SupervisorInfo {
    fn to_java(&self) -> Java {
        let fields = [
            ("buildTs", self.build_time.to_java()),
            ("errorMessage", self.error_message.to_java()),
            ("hostName", self.host.to_java()),
            // Stock's nimbus unboxes the port without a check.
            ("port", self.http_port.unwrap_or(0).to_java()),
            ("supervisorConf", self.conf.to_java()),
            ("supervisorId", self.id.to_java()),
            ("timeSecs", self.time_secs.to_java()),
            ("uptimeSecs", self.uptime_secs.to_java()),
            ("version", self.version.to_java()),
            ("workerPorts", self.ports.to_java()),
        ];
        Java::object(&classes::SUPERVISOR_INFO, fields)
    }
}

impl FromJava for SupervisorInfo {
    fn from_java(java: &Java) -> java_serial::Result<SupervisorInfo> {
        let object = java.as_object(&classes::SUPERVISOR_INFO)?;
        Ok(SupervisorInfo {
            id: object.get("supervisorId")?,
            host: object.get("hostName")?,
            ports: object.get("workerPorts")?,
            http_port: object.get::<Option<u16>>("port")?.filter(|port| *port != 0),
            time_secs: object.get("timeSecs")?,
            uptime_secs: object.get("uptimeSecs")?,
            version: object.get("version")?,
            build_time: object.get("buildTs")?,
            error_message: object.get("errorMessage")?,
            conf: object.get_or_default("supervisorConf")?,
        })
    }
}
