//! What an operator sees and does in the browser. Each step starts where the last one ended.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use jstorm_testkit::{Cluster, Role, Signal, signal};
use serde_json::json;

use crate::browser::Browser;
use crate::cluster::{NAME, SECRET, SLOW};
use crate::openapi::Api;

/// As `Shop` writes it, but with its escapes made visible.
const MARKUP: &str = "<img src=x onerror=\"document.title='ran'\"> \\u{1b}[31mred\\u{1b}[0m";

#[track_caller]
fn assert_only_text_and_no_secret(browser: &mut Browser) {
    assert_eq!(browser.count("main img"), 0);
    let shown = browser.evaluate("document.documentElement.outerHTML");
    let shown = shown.as_str().unwrap();
    assert!(![SLOW, SECRET, "\x1b"].iter().any(|it| shown.contains(it)), "{shown}");
}

pub fn a_follower_leads_to_the_leader(browser: &mut Browser, cluster: &Cluster) {
    let [leader, follower] = [0, 1].map(|index| cluster.nimbuses[index].http_address());
    browser.open(&format!("http://{follower}/#/topology/{NAME}"));
    browser.click(".notice a", &format!("Open the leader at {leader}"));
    browser.see("main h1", NAME);
}

pub fn the_cause_of_a_death_is_two_clicks_away(browser: &mut Browser) {
    browser.click(".brand", "");
    browser.click("td a", NAME);
    browser.see(".callout", "exited with status");
    browser.click(".callout a", "See why");
    browser.see("main h1", "Worker ");
    browser.see("details pre", "at web.Shop$Step.refuse(Shop.java:");
}

pub fn the_slow_bolt_is_marked_and_explained(browser: &mut Browser) {
    browser.click(".brand", "");
    browser.see("td", &format!("slow: {SLOW}"));
    browser.click("td a", NAME);
    browser.see(".node.bottleneck .name", SLOW);
    assert_eq!((browser.count(".node"), browser.count(".node.bottleneck")), (3, 1));
    browser.see(".callout.warn", SLOW);
    browser.see(".graph .rate", "/s");
    browser.see(".chart", "Throughput");
    assert_only_text_and_no_secret(browser);

    browser.focus(".node", SLOW);
    browser.press_enter();
    browser.see("main h1", SLOW);
    browser.see("[data-tile='Execute latency'] .value", " ms");
    browser.see("[aria-label='User metrics'] td", "handled");
    assert_eq!(browser.count("[aria-label=Tasks] tbody tr"), 2);
    assert_only_text_and_no_secret(browser);
    browser.click(".trail a", NAME);
}

pub fn an_error_leads_to_its_place_in_the_log(browser: &mut Browser) {
    browser.see(".callout", MARKUP);
    browser.click(".callout a", "Details");
    let trace = browser.see("details pre", "at web.Shop$Step.execute(Shop.java:");
    assert!(trace.contains(MARKUP), "{trace}");
    assert_only_text_and_no_secret(browser);

    browser.click("details a", "Show in the log");
    browser.see("main h1", "Worker ");
    browser.see(".line.found", &format!("IllegalStateException: {MARKUP}"));
    assert_only_text_and_no_secret(browser);

    browser.click(".tabs a", "Log");
    browser.see(".line", &format!("about to refuse: {MARKUP}"));
    browser.see("button", "Following");
    browser.fill("input[name=find]", "ABOUT to refuse");
    browser.press_enter();
    browser.click("a.line", "about to refuse");
    browser.see(".line.found", "about to refuse");
}

pub fn every_other_page_shows_its_facts_and_no_secret(browser: &mut Browser) {
    let stops = [
        (".tabs a", "Threads", ".line", "java.lang.Thread.State"),
        (".tabs a", "Overview", "[aria-label=Tasks] td", SLOW),
        (".facts a", "127.", "[aria-label=Workers] td", NAME),
        (".tabs a", "Conf", "tr", "site.password******"),
        (".tabs a", "Log", ".line", NAME),
        (".brand", "", "[aria-label=Nimbus] td", "follower"),
        (".tabs a", "Conf", "tr", "site.password******"),
        (".tabs a", "Nimbus log", ".line", NAME),
        (".tabs a", "Timeline", ".event", NAME),
        (".event a", NAME, ".node", SLOW),
        (".tabs a", "Conf", "tr", MARKUP),
    ];
    for (link, label, place, fact) in stops {
        browser.click(link, label);
        browser.see(place, fact);
        assert_only_text_and_no_secret(browser);
    }
    browser.see("tr", "shop.password******");
}

/// Even a page that has somehow learnt the token.
pub fn another_site_changes_nothing(browser: &mut Browser, api: &mut Api, token: &str) {
    let site = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", site.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in site.incoming().map_while(Result::ok) {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>other");
        }
    });
    browser.open(&url);
    browser.see("p", "other");
    let outcomes = browser.evaluate(&format!(
        "const url = 'http://{}/api/v1/topologies/{NAME}';
         const headers = {{ Authorization: 'Bearer {token}' }};
         Promise.allSettled([
           fetch(url + '/deactivate', {{ method: 'POST', headers }}),
           fetch(url + '/deactivate', {{ method: 'POST', headers, mode: 'no-cors' }}),
           fetch(url),
         ]).then((all) => all.map((it) => it.value?.type ?? 'blocked'))",
        api.address
    ));
    assert_eq!(outcomes, json!(["blocked", "opaque", "blocked"]));
    assert_eq!(api.get(&format!("/topologies/{NAME}"))["status"], "active");
    browser.open(&format!("http://{}/#/topology/{NAME}", api.address));
}

pub fn a_frozen_worker_shows_no_rates(browser: &mut Browser, cluster: &Cluster) {
    browser.see("[data-tile=Emitted] .value", "/s");
    signal(cluster.workers()[0], Signal::SIGSTOP);
    browser.see(".callout", "has stopped reporting");
    browser.see("[data-tile=Emitted] .value", "–");
    browser.see(".chart .legend li", "emitted –");
    browser.see("[data-tile=Emitted] .note", "in all");
    assert_eq!(browser.count(".node.bottleneck, .graph .rate"), 0);
    signal(cluster.workers()[0], Signal::SIGCONT);
}

pub fn a_kill_asks_for_the_token(browser: &mut Browser, token: &str) {
    browser.click(".heading button", "Kill");
    browser.fill("dialog input[name=wait]", "0");
    browser.fill("dialog input[name=token]", "not-it");
    browser.press_enter();
    browser.see("dialog [role=alert]", "not the token");
    browser.fill("dialog input[name=token]", token);
    browser.click("dialog button", "Kill");
    browser.see(".empty", "No topology is running");
}

pub fn an_unreachable_daemon_is_named_and_nothing_looks_live(
    browser: &mut Browser,
    cluster: &mut Cluster,
) {
    browser.click("[aria-label=Supervisors] td a", "127.");
    browser.click(".tabs a", "Log");
    browser.see(".line", NAME);
    signal(cluster.supervisors[0].pid(), Signal::SIGSTOP);
    browser.see(".callout, .notice", "supervisor");
    cluster.supervisors[0].stop(Signal::SIGKILL);
    browser.see(".log.stale, .notice", "");
    browser.click(".brand", "");
    browser.see("[data-tile=Topologies]", "0");

    cluster.nimbuses[1].stop(Signal::SIGTERM);
    signal(cluster.nimbuses[0].pid(), Signal::SIGSTOP);
    browser.see(".banner", "is not answering");
    cluster.nimbuses[0].stop(Signal::SIGKILL);
    let banner = browser.see(".banner", "is unreachable");
    assert!(banner.contains("What you see is from"), "{banner}");
    browser.see(".pulse", "Not live");
    assert_eq!((browser.count("main.stale .tiles"), browser.count(".pulse.live")), (1, 0));

    cluster.start(Role::Nimbus, 0);
    browser.see(".pulse.live", "Live");
    assert_eq!(browser.count(".banner, main.stale"), 0);
}
