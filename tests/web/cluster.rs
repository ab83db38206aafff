//! An operator's day, on one cluster of real processes: a leader, a follower and a supervisor.

use jstorm_testkit::{Cluster, Jdk, run, topology_jar};

use crate::browser::Browser;
use crate::openapi::Api;
use crate::{api, pages};

pub const NAME: &str = "shop";
pub const SLOW: &str = "<b>slow</b>";
/// In the topology's conf, the daemons' conf and an error.
pub const SECRET: &str = "hunter2";

/// As an operator gets it.
pub fn token(cluster: &Cluster, nimbus: usize) -> String {
    let mut command = cluster.client(&cluster.sandbox().binary());
    command.env("JSTORM_CONF_DIR", cluster.nimbuses[nimbus].home.join("live"));
    run(command.arg("token")).ok().trim().to_owned()
}

/// Its one worker dies of an exception, once.
fn submit(cluster: &Cluster) {
    let arguments = [NAME, "markup", "1", &cluster.sandbox().write("fuse", "")];
    cluster.submit(&topology_jar("tests/web/java"), "web.Shop", &arguments).ok();
}

#[test]
fn an_operator_finds_the_slow_bolt_follows_an_error_to_the_log_and_kills_the_topology() {
    let starting = std::thread::spawn(Browser::start);
    let mut cluster = Cluster::builder().nimbuses(2).conf("site.password", SECRET).start();
    submit(&cluster);
    let browser = &mut starting.join().unwrap();
    let api = &mut Api::at(&cluster.nimbuses[0].http_address());
    let token = &token(&cluster, 0);

    pages::a_follower_leads_to_the_leader(browser, &cluster);
    pages::the_cause_of_a_death_is_two_clicks_away(browser);
    pages::the_slow_bolt_is_marked_and_explained(browser);
    pages::an_error_leads_to_its_place_in_the_log(browser);
    pages::every_other_page_shows_its_facts_and_no_secret(browser);
    api::every_read_fits_the_document_and_holds_no_secret(api);
    api::bad_requests_are_told_why(api, &cluster);
    api::the_token_is_private_and_nothing_changes_without_it(api, &cluster);
    pages::another_site_changes_nothing(browser, api, token);
    pages::a_frozen_worker_shows_no_rates(browser, &cluster);
    api::changes_take_effect(api, token);
    pages::a_kill_asks_for_the_token(browser, token);
    assert_eq!(Vec::from_iter(&api.untried), ["/topologies/{name}/kill"]);
    pages::an_unreachable_daemon_is_named_and_nothing_looks_live(browser, &mut cluster);
    assert_eq!(&self::token(&cluster, 0), token, "the token outlasts a restart");
    assert_eq!(browser.faults, [""; 0]);
}

#[test]
#[ignore = "stock's worker reports once a minute"]
fn a_topology_on_stocks_worker_has_the_same_pages() {
    let builder = Cluster::builder().jdk(Jdk::oldest());
    let cluster = builder.conf("topology.worker.runtime", "jstorm").start();
    submit(&cluster);
    let (browser, address) = (&mut Browser::start(), cluster.nimbuses[0].http_address());
    browser.open(&format!("http://{address}/#/topology/{NAME}"));
    browser.see(".callout", "JStorm's own worker");
    browser.see(".node", SLOW);
    pages::an_error_leads_to_its_place_in_the_log(browser);
    browser.click(".trail a", NAME);
    browser.see("[data-tile=Emitted] .value", "/s");
    api::every_read_fits_the_document_and_holds_no_secret(&mut Api::at(&address));
}
