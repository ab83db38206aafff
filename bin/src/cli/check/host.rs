//! What the daemons need of this host: folders, ports and Java.

use std::net::{IpAddr, TcpListener};

use anyhow::{Context, Result, ensure};
use jstorm_common::address;
use jstorm_common::conf::Conf;
use jstorm_common::java_home::Java;

use super::survey::Survey;
use super::{Daemon, Finding, Level, succession};

/// Tries the nearest folder that exists, since a check should create nothing.
pub(super) fn writable_folder(conf: &Conf, key: &str) -> Result<String> {
    let folder = conf.require(key, Conf::path)?;
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(&folder);
    tempfile::tempfile_in(nearest).with_context(|| {
        format!("cannot write in {}; allow it or change {key}", nearest.display())
    })?;
    Ok(format!("{key} is {}", folder.display()))
}

/// A daemon that runs here already holds the ports, and hands them on when it is replaced.
pub(super) fn start_of(daemon: Daemon, survey: &Survey, conf: &Conf) -> Result<Finding> {
    let host = address::advertised_by(daemon.name(), conf)?;
    match succession::examine(daemon, &host, survey, conf)? {
        Some(finding) => Ok(finding),
        None => Ok((Level::Ok, ports(daemon, &host, conf)?)),
    }
}

fn ports(daemon: Daemon, host: &str, conf: &Conf) -> Result<String> {
    let keys = match daemon {
        Daemon::Nimbus => ["nimbus.thrift.port", "nimbus.deamon.logview.port"],
        Daemon::Supervisor => ["supervisor.slots.ports", "supervisor.deamon.logview.port"],
        Daemon::Drpc => ["drpc.port", "drpc.invocations.port"],
    };
    let interface: IpAddr = address::bind(conf, host)?;
    // Each stays bound to the end, so that a port given twice is found too.
    let (mut listeners, mut free) = (Vec::new(), Vec::new());
    for key in keys {
        let ports = match key {
            "supervisor.slots.ports" => Vec::from_iter(jstorm_supervisor::slot_ports(conf)?),
            _ => conf.ints(key)?,
        };
        for port in ports {
            listeners.push(TcpListener::bind((interface, port)).with_context(|| {
                format!("cannot listen on {interface}:{port}; stop what uses it or change {key}")
            })?);
            free.push(port.to_string());
        }
    }
    Ok(format!("{} will be {host}; its ports are free: {}", daemon.name(), free.join(", ")))
}

pub(super) fn java(conf: &Conf) -> Result<String> {
    let java = Java::find(conf)?;
    ensure!(java.major >= 8, "Java {} is too old; set storm.java.home to 8 or later", java.major);
    java.libjvm()?;
    Ok(format!("Java {} is at {}", java.major, java.home.display()))
}
