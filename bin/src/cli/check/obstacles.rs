//! What would break if our daemons joined this cluster, or replaced stock's.

use std::collections::BTreeMap;

use jstorm_common::address::{self, AllowedNetworks};
use jstorm_common::conf::Conf;

use super::survey::{Survey, Workers};
use super::{Finding, Level, listed};

/// A key that makes a stock daemon load a class.
struct Plugin {
    key: &'static str,
    /// The classes whose work our daemons do too.
    built_in: &'static [&'static str],
    level: Level,
    outcome: &'static str,
}

const NO_OTHER_STORE: &str = "our daemons cannot reach the topologies' code there; \
    move the cluster to the local blob store first, or start a new one and submit them again";
const PLUGINS: [Plugin; 7] = [
    Plugin {
        key: "nimbus.blobstore.class",
        built_in: &["LocalFsBlobStore"],
        level: Level::Fail,
        outcome: NO_OTHER_STORE,
    },
    Plugin {
        key: "supervisor.blobstore.class",
        built_in: &["NimbusBlobStore"],
        level: Level::Fail,
        outcome: NO_OTHER_STORE,
    },
    Plugin {
        key: "storm.thrift.transport",
        built_in: &["SimpleTransportPlugin"],
        level: Level::Fail,
        outcome: "our nimbus speaks only plain Thrift, so clients with this setting cannot call it",
    },
    Plugin {
        key: "nimbus.metric.uploader.class",
        built_in: &["DefaultMetricUploader"],
        level: Level::Warn,
        outcome: "our nimbus has no JVM, so the uploads end; collect the metrics from it instead",
    },
    Plugin {
        key: "nimbus.metric.query.client.class",
        built_in: &["DefaultMetricQueryClient"],
        level: Level::Warn,
        outcome: "our nimbus has no JVM, so it shows no metrics from that store",
    },
    Plugin {
        key: "nimbus.topology.action.notifier.plugin.class",
        built_in: &[],
        level: Level::Warn,
        outcome: "our nimbus has no JVM, so the notices of submits and kills end",
    },
    Plugin {
        key: "nimbus.config.update.handler.class",
        built_in: &["DefaultConfigUpdateHandler"],
        level: Level::Warn,
        outcome: "our nimbus has no JVM, and reads its settings only from storm.yaml",
    },
];
const AUTH_SCHEME_KEY: &str = "storm.zookeeper.auth.scheme";
const JAAS_KEY: &str = "java.security.auth.login.config";

/// `conf` is this host's. It is judged even when ZooKeeper could not be read.
pub(super) fn examine(survey: &Survey, conf: &Conf) -> Vec<Finding> {
    let mut confs = vec![("this host", conf)];
    confs.extend(survey.leader().map(|leader| (leader.host(), &survey.stock_leader_conf)));
    confs.extend(survey.stock_supervisors().map(|it| (it.host.as_str(), &it.conf)));
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for (place, conf) in confs {
        for finding in unsupported(conf) {
            places.entry(finding).or_default().push(place);
        }
    }
    let placed = |((level, text), places): (Finding, Vec<&str>)| {
        (level, format!("on {}, {text}", listed(places)))
    };
    let unreadable = survey.unreadable.iter().map(|text| (Level::Fail, text.clone()));
    let mut findings: Vec<_> = unreadable.chain(places.into_iter().map(placed)).collect();
    findings.extend(shut_out(survey, conf));
    findings.extend(stock_nimbuses(survey));
    findings
}

fn unsupported(conf: &Conf) -> Vec<Finding> {
    let text = |key: &str| conf.string(key).ok().flatten().filter(|text| !text.trim().is_empty());
    let mut findings = Vec::new();
    for Plugin { key, built_in, level, outcome } in PLUGINS {
        let is_built_in = |class: &String| {
            class.trim().rsplit('.').next().is_some_and(|name| built_in.contains(&name))
        };
        if let Some(class) = text(key).filter(|class| !is_built_in(class)) {
            findings.push((level, format!("{key} is {class}: {outcome}")));
        }
    }
    let by_flag = ["nimbus.childopts", "supervisor.childopts"]
        .into_iter()
        .find(|key| text(key).is_some_and(|options| options.contains(JAAS_KEY)));
    let by_scheme = text(AUTH_SCHEME_KEY).filter(|it| it != "digest").map(|_| AUTH_SCHEME_KEY);
    if let Some(key) = by_scheme.or(text(JAAS_KEY).map(|_| JAAS_KEY)).or(by_flag) {
        let text = format!(
            "{key} asks for a login, such as SASL or Kerberos, that our daemons lack; \
             ZooKeeper must admit them with the digest scheme or with none"
        );
        findings.push((Level::Fail, text));
    }
    findings
}

/// Stock serves anyone, so a cluster may never have noticed that its hosts have public addresses.
fn shut_out(survey: &Survey, conf: &Conf) -> Option<Finding> {
    let allowed = AllowedNetworks::from_conf(conf).ok()?;
    let nimbuses = survey.nimbuses.iter().map(|nimbus| nimbus.host());
    let hosts = nimbuses.chain(survey.supervisors.iter().map(|it| it.host.as_str()));
    let is_outside = |host: &&str| address::resolve(host).is_ok_and(|it| !allowed.contains(it));
    let outside: Vec<_> = hosts.filter(is_outside).collect();
    (!outside.is_empty()).then(|| {
        let text = format!(
            "our daemons would refuse the live hosts {}; add them to storm.allowed.networks",
            listed(outside)
        );
        (Level::Fail, text)
    })
}

fn stock_nimbuses(survey: &Survey) -> Vec<Finding> {
    let mut findings = Vec::new();
    let native = [survey.running(Workers::Native), survey.running(Workers::Rust)].concat();
    for stock in survey.stock_nimbuses() {
        let address = &stock.address;
        let beside = |it: &&super::survey::Nimbus| !it.is_stock() && it.host() == stock.host();
        if let Some(other) = survey.nimbuses.iter().find(beside) {
            let text = format!(
                "the stock nimbus {address} acts as the leader whenever {} leads, since they \
                 share a host; stop one of them",
                other.address
            );
            findings.push((Level::Fail, text));
        }
        if !stock.leads && stock.missing_blobs != Some(0) && survey.has_blobs {
            let text = format!(
                "the stock nimbus {address} lacks blobs, and as the leader it would delete their \
                 topologies; do not stop the leader until it has copied them"
            );
            findings.push((Level::Warn, text));
        }
        if !native.is_empty() {
            let text = format!(
                "the stock nimbus {address} cannot lead the native topologies {}; \
                 stop it, or restart them with --runtime jstorm",
                listed(native.iter().copied())
            );
            findings.push((Level::Fail, text));
        }
    }
    findings
}
