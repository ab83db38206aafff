//! What a script sees of the JSON API.

use std::os::unix::fs::PermissionsExt;

use jstorm_testkit::{Cluster, wait_until};
use serde_json::{Value, json};

use crate::cluster::{NAME, SECRET, token};
use crate::openapi::Api;

const SLOW_ESCAPED: &str = "%3Cb%3Eslow%3C%2Fb%3E";

fn of_shop(rest: &str) -> String {
    format!("/topologies/{NAME}{rest}")
}

pub fn every_read_fits_the_document_and_holds_no_secret(api: &mut Api) {
    let worker = api.get(&of_shop(""))["workers"][0].take();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (supervisor, address) = (text(&worker["supervisor"]), text(&worker["address"]));
    let slot = format!("supervisor={supervisor}&port={}", worker["port"]);
    let files = api.get(&format!("/logs/files?{slot}&topology={NAME}"));
    let file = format!("supervisor={supervisor}&file={}", text(&files["files"][0]["path"]));
    // Each with a part of the reply that must be there, so that no schema is met by an empty list.
    let reads = [
        ("/cluster".to_owned(), "/topologies/0/figures/emitted"),
        ("/conf".to_owned(), "/settings/0"),
        (format!("/supervisors/{supervisor}"), "/workers/0"),
        (format!("/supervisors/{supervisor}/conf"), "/settings/0"),
        (of_shop(""), "/edges/1/grouping"),
        (of_shop(&format!("/tasks?component={SLOW_ESCAPED}")), "/tasks/1/figures/emitted"),
        (of_shop(&format!("/tasks?worker={address}")), "/tasks/4"),
        (of_shop("/history"), "/columns/emitted/0"),
        (of_shop("/history?component=store&span=24h"), "/step_secs"),
        (of_shop(&format!("/history?worker={address}")), "/times_ms/0"),
        (of_shop("/user-metrics?component=store&limit=5"), "/metrics/0/value/total"),
        (of_shop(&format!("/errors?component=store&worker={address}")), "/errors/0/tasks/0"),
        (of_shop("/conf"), "/settings/0"),
        (format!("/timeline?topology={NAME}&limit=50"), "/events/0"),
        (format!("/logs/page?{file}&from=0"), "/lines/0"),
        (format!("/logs/search?{file}&text=refuse&ignore_case=true"), "/matches/0"),
        (format!("/logs/locate?{slot}&topology={NAME}&text=about+to+refuse"), "/offset"),
        (format!("/threads?{slot}"), "/text"),
    ];
    for (path, part) in reads {
        let reply = api.get(&path);
        assert!(reply.pointer(part).is_some_and(|it| !it.is_null()), "{path} {part}: {reply}");
        assert!(!reply.to_string().contains(SECRET), "{path}: {reply}");
    }
}

pub fn bad_requests_are_told_why(api: &mut Api, cluster: &Cluster) {
    let reads = [
        ("/topologies/shpo".to_owned(), 404, "no topology shpo"),
        ("/supervisors/none".to_owned(), 404, "no supervisor none"),
        ("/supervisors/..%2F/conf".to_owned(), 404, "no supervisor"),
        (of_shop("/tasks?component=stor"), 404, "no component stor"),
        (of_shop("/tasks?compnent=store"), 400, "expected `component`"),
        (of_shop("/history?worker=nowhere:1"), 404, "no worker at nowhere:1"),
        (of_shop("/history?span=week"), 400, "24h"),
    ];
    for (path, status, why) in reads {
        assert_refused(api.call("GET", &path, &[], ""), status, why);
    }
    let bearer = format!("Bearer {}", token(cluster, 0));
    let changes = [
        ("/kill", r#"{"wait": 5}"#, 400, "wait_secs"),
        ("/kill", r#"{"wait_secs": -1}"#, 400, "-1"),
        ("/rebalance", r#"{"parallelism": {"stor": 3}}"#, 422, "names stor"),
    ];
    for (verb, body, status, why) in changes {
        let outcome = api.call("POST", &of_shop(verb), &[("authorization", &bearer)], body);
        assert_refused(outcome, status, why);
    }
    let mut follower = Api::at(&cluster.nimbuses[1].http_address());
    let (status, referral) = follower.call("GET", "/cluster", &[], "");
    assert_eq!(
        (status, &referral["leader_url"]),
        (503, &json!(format!("http://{}/", api.address)))
    );
}

pub fn the_token_is_private_and_nothing_changes_without_it(api: &mut Api, cluster: &Cluster) {
    let (own, followers) = (token(cluster, 0), token(cluster, 1));
    let file = cluster.nimbuses[0].local_dir().join("nimbus/http.token");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!cluster.nimbuses[0].logs().contains(&own));
    assert!(cluster.jstorm(&["token"]).failed().contains("run this on its host"));

    for verb in ["/deactivate", "/activate", "/rebalance", "/kill"] {
        assert_refused(api.call("POST", &of_shop(verb), &[], ""), 401, "jstorm token");
    }
    for wrong in [&followers, &own[1..], &own[..own.len() - 1], &format!("{own}0"), ""] {
        let header = [("authorization", &*format!("Bearer {wrong}"))];
        assert_refused(api.call("POST", &of_shop("/kill"), &header, ""), 401, "jstorm token");
    }
    let foreign = [("authorization", &*format!("Bearer {own}")), ("origin", "http://other.test")];
    assert_refused(api.call("POST", &of_shop("/kill"), &foreign, ""), 403, "other sites");
    assert_eq!(api.get(&of_shop(""))["status"], "active");
}

pub fn changes_take_effect(api: &mut Api, token: &str) {
    let header = [("authorization", &*format!("Bearer {token}"))];
    for (verb, status) in [("/deactivate", "inactive"), ("/activate", "active")] {
        assert_eq!(api.call("POST", &of_shop(verb), &header, "").1["status"], status);
        assert_eq!(api.get(&of_shop(""))["status"], status);
    }
    let rescale = r#"{"wait_secs": 0, "parallelism": {"store": 3, "orders": 2}}"#;
    assert_eq!(api.call("POST", &of_shop("/rebalance"), &header, rescale).0, 200);
    wait_until("the new tasks", || {
        let mut count = |name: &str| {
            api.get(&of_shop(&format!("/tasks?component={name}")))["tasks"]
                .as_array()
                .unwrap()
                .len()
        };
        (count("store"), count("orders")) == (3, 2)
    });
    api.call("POST", &of_shop("/rebalance"), &header, r#"{"wait_secs": 600}"#);
    assert_refused(api.call("POST", &of_shop("/activate"), &header, ""), 409, "rebalancing");
}

#[track_caller]
fn assert_refused((status, reply): (u16, Value), expected: u16, why: &str) {
    assert!(
        status == expected && reply["error"].as_str().unwrap().contains(why),
        "{status} {reply}"
    );
}
