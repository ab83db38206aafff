//! Which daemon is whose, what to replace next, and what stands in the way back to stock.

use std::collections::BTreeMap;

use jstorm_common::cluster::{ROOT_KEY, STOCK_ROOT, Status, SupervisorInfo, has_login};
use jstorm_common::conf::Conf;

use super::survey::{Survey, Workers};
use super::{Finding, Level, listed};

const LOCAL_DIR_KEY: &str = "storm.local.dir";

pub(super) fn members(survey: &Survey) -> Vec<Finding> {
    let mut lines = Vec::new();
    for nimbus in &survey.nimbuses {
        let kind = match (nimbus.is_stock, &nimbus.version) {
            (Some(true), Some(version)) => format!("stock {version}"),
            (Some(true), None) => "stock".to_owned(),
            (Some(false), version) => version.clone().unwrap_or("jstorm-rs".to_owned()),
            (None, _) => "silent".to_owned(),
        };
        let role = match nimbus.missing_blobs {
            _ if nimbus.leads => "leads".to_owned(),
            Some(0) => "follows, and holds every blob".to_owned(),
            Some(missing) => format!("follows, and lacks {missing} blobs"),
            None => "follows, and has not counted its blobs".to_owned(),
        };
        lines.push(format!("nimbus {} is {kind} and {role}", nimbus.address));
    }
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    for supervisor in &survey.supervisors {
        let version = supervisor.version.as_deref().unwrap_or("of no known version");
        let kind = if supervisor.runs_native() { "" } else { "stock " };
        by_kind.entry(format!("{kind}{version}")).or_default().push(supervisor.host.as_str());
    }
    // In full, since this is the operator's list of hosts to visit.
    let line = |(kind, hosts): (String, Vec<&str>)| {
        format!("supervisors that are {kind}: {}", hosts.join(", "))
    };
    lines.extend(by_kind.into_iter().map(line));
    for topology in &survey.topologies {
        let runs = match &topology.workers {
            Some(Workers::Native | Workers::Rust) => "runs on native workers".to_owned(),
            Some(Workers::Jstorm) => "runs on stock's workers".to_owned(),
            Some(Workers::JstormOnly(why)) => format!("must stay on stock's workers: {why}"),
            None => "has a runtime that only a leader can tell".to_owned(),
        };
        lines.push(format!("topology {} {runs}", topology.name));
    }
    lines.into_iter().map(|line| (Level::Note, line)).collect()
}

/// `file` is this host's `storm.yaml` as written.
pub(super) fn next_steps(survey: &Survey, file: &Conf) -> Vec<Finding> {
    let supervisors: Vec<_> = survey.stock_supervisors().map(|it| it.host.as_str()).collect();
    let followers: Vec<_> = survey.stock_nimbuses().filter(|nimbus| !nimbus.leads).collect();
    let stock_leader = survey.leader().filter(|leader| leader.is_stock());
    let fragile = survey.stock_supervisors().filter(|it| loses_its_folder(it, survey, file));
    let fragile: Vec<_> = fragile.map(|supervisor| supervisor.host.as_str()).collect();

    let mut findings = Vec::new();
    let mut next = |text: String| findings.push((Level::Next, text));
    if !supervisors.is_empty() {
        next(format!("replace the stock supervisors, one at a time: {}", listed(supervisors)));
    }
    if !followers.is_empty() {
        let addresses = followers.iter().map(|nimbus| nimbus.address.as_str());
        next(format!("replace the stock followers: {}", listed(addresses)));
    } else if let Some(leader) = stock_leader.filter(|_| fragile.is_empty()) {
        let lagging = survey.nimbuses.iter().find(|it| !it.leads && it.missing_blobs != Some(0));
        next(match lagging {
            Some(nimbus) => format!("wait until {} has copied every blob", nimbus.address),
            None => format!("replace the leading nimbus, {}", leader.address),
        });
    } else if survey.nimbuses.is_empty() && !survey.topologies.is_empty() {
        next("start a nimbus on the directory of the last leader".to_owned());
    }
    let convertible = survey.running(Workers::Jstorm);
    let all_ours = survey.stock_nimbuses().count() + survey.stock_supervisors().count() == 0;
    if all_ours && !convertible.is_empty() {
        next(format!(
            "when ready, `jstorm restart NAME --runtime native`: {}",
            listed(convertible)
        ));
    }
    if !fragile.is_empty() {
        let text = format!(
            "do not stop the leading nimbus yet: after a change of leader, a 2.2 supervisor takes \
             %JSTORM_HOME% in {LOCAL_DIR_KEY} literally and restarts its workers; first replace {}",
            listed(fragile)
        );
        findings.push((Level::Warn, text));
    }
    findings
}

/// A supervisor's node shows its folder mostly expanded, so the files that it may have count too.
fn loses_its_folder(supervisor: &SupervisorInfo, survey: &Survey, file: &Conf) -> bool {
    let is_fixed = supervisor.version.as_ref().is_some_and(|it| it.starts_with("2.4"));
    !is_fixed
        && [&supervisor.conf, &survey.stock_leader_file, file].into_iter().any(has_placeholder)
}

fn has_placeholder(conf: &Conf) -> bool {
    conf.string(LOCAL_DIR_KEY).ok().flatten().is_some_and(|it| it.contains("%JSTORM_HOME%"))
}

/// Nothing while no daemon is ours.
pub(super) fn way_back(survey: &Survey, file: &Conf) -> Vec<Finding> {
    let has_our_nimbus = survey.nimbuses.iter().any(|nimbus| nimbus.is_stock == Some(false));
    let has_our_supervisor = survey.supervisors.iter().any(SupervisorInfo::runs_native);
    if !has_our_nimbus && !has_our_supervisor {
        return Vec::new();
    }
    let in_upgrade = survey
        .topologies
        .iter()
        .filter(|it| matches!(it.status, Some(Status::Upgrading | Status::Rollback)));
    let unknown = survey.topologies.iter().filter(|it| it.workers.is_none());
    let by_topology = [
        ("first `jstorm restart NAME --runtime jstorm`", survey.running(Workers::Native)),
        ("first kill the Rust topologies, which stock cannot run", survey.running(Workers::Rust)),
        (
            "first end the upgrades, whose status 2.2 cannot read",
            in_upgrade.map(|it| it.name.as_str()).collect(),
        ),
        ("first learn the runtime of", unknown.map(|it| it.name.as_str()).collect()),
    ];
    let by_topology = by_topology.into_iter().filter(|(_, names)| !names.is_empty());
    let mut steps: Vec<_> =
        by_topology.map(|(step, names)| format!("{step}: {}", listed(names))).collect();
    if survey.root != STOCK_ROOT && file.get(ROOT_KEY).is_none() {
        steps.push(format!("first set {ROOT_KEY} to {} in every storm.yaml", survey.root));
    }
    if has_our_nimbus && has_login(file) {
        steps.push(format!(
            "first stop our nimbuses and run `jstorm zktool unprotect {}`, since stock's daemons \
             do not log in to ZooKeeper",
            survey.root
        ));
    }
    if has_our_supervisor && has_placeholder(file) {
        steps.push(format!(
            "first write {LOCAL_DIR_KEY} without %JSTORM_HOME%, or a 2.2 supervisor restarts the \
             workers that it should adopt"
        ));
    }
    if steps.is_empty() {
        steps
            .push("nothing needs converting; put back nimbus, and then the supervisors".to_owned());
    }
    steps.into_iter().map(|step| (Level::Back, format!("to return to stock, {step}"))).collect()
}
