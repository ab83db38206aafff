//! The web UI of a `LocalCluster`, opened at the address that it prints.

use jstorm::{LocalCluster, Topology, TopologyBuilder, bolt, spout};
use jstorm_testkit::wait_until;
use serde_json::json;

use crate::browser::Browser;
use crate::openapi::Api;

const ORDERS: u64 = 1234;
const COMPONENTS: usize = 60;

/// How many boxes overlap another, how many edges cross a box, and the smallest text in pixels.
const MEASURE_GRAPH: &str = "(() => {
    const boxes = [...document.querySelectorAll('.node .box')].map((it) => it.getBoundingClientRect());
    const inside = (box, x, y) => box.left + 2 < x && x < box.right - 2 && box.top + 2 < y && y < box.bottom - 2;
    const overlaps = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const crosses = (edge) => Array.from({ length: 40 }, (_, step) => edge.getTotalLength() * step / 40)
        .map((length) => edge.getPointAtLength(length).matrixTransform(edge.getScreenCTM()))
        .some(({ x, y }) => boxes.some((box) => inside(box, x, y)));
    const name = document.querySelector('.node .name');
    return [boxes.filter((a) => boxes.some((b) => overlaps(a, b))).length,
        [...document.querySelectorAll('.edge')].filter(crosses).length,
        parseFloat(getComputedStyle(name).fontSize) * name.getScreenCTM().a];
})()";

/// Every order goes to the first bolt, and no further. The other edges, two of which close cycles,
/// are only there to be drawn.
fn maze() -> Topology {
    let mut builder = TopologyBuilder::new("maze");
    let name = |index: usize| format!("step-{index}");
    builder
        .set_spout(&name(0), |_| Ok(spout::from_iter((0..ORDERS).map(|it| [it]))))
        .fields(["it"]);
    let mut random = fastrand::Rng::with_seed(7);
    for index in 1..COMPONENTS {
        let mut sources = vec![if index == 1 { 0 } else { random.usize(index / 2..index) }];
        sources.extend((index > 4 && index % 3 == 0).then(|| random.usize(1..index / 2)));
        sources.extend(match index {
            1 => Some(40),
            20 => Some(20),
            _ => None,
        });
        let bolt =
            builder.set_bolt(&name(index), |_| Ok(bolt::from_fn(|_, _| Ok(())))).fields(["it"]);
        sources.into_iter().fold(bolt, |bolt, source| bolt.shuffle_grouping(name(source).as_str()));
    }
    builder.build().unwrap()
}

#[test]
fn sixty_components_with_cycles_stay_readable_and_counts_are_exact() {
    let cluster = LocalCluster::start().unwrap();
    cluster.submit(&maze()).unwrap().wait().unwrap();
    let browser = &mut Browser::start();
    browser.open(cluster.web_ui_url());
    browser.click("td a", "maze");
    for tile in ["Emitted", "Acked"] {
        browser.see(&format!("[data-tile={tile}] .note"), "1,234 in all");
    }
    assert_eq!(browser.see("[data-tile=Failed] .note", ""), "0 in all");
    assert_eq!((browser.count(".node"), browser.count(".edge.back")), (COMPONENTS as u64, 2));
    let measured = browser.evaluate(MEASURE_GRAPH);
    assert_eq!((&measured[0], &measured[1]), (&json!(0), &json!(0)));
    assert!(measured[2].as_f64().unwrap() >= 9.5, "{measured}");

    // The address carried the token, so nothing asks for it.
    browser.click(".heading button", "Deactivate");
    browser.click("dialog button", "Deactivate");
    browser.see(".title .pill", "inactive");
    browser.click(".heading button", "Rebalance");
    browser.fill("dialog input[name='tasks:step-7']", "3");
    browser.fill("dialog input[name=wait]", "0");
    browser.press_enter();
    browser.see(".node", "step-7, bolt with 3 tasks");

    let (address, token) = cluster.web_ui_url()["http://".len()..].split_once("/#token=").unwrap();
    assert!(!browser.evaluate("location.href").as_str().unwrap().contains(token));
    let (mut api, header) = (Api::at(address), [("authorization", &*format!("Bearer {token}"))]);
    let (_, killed) = api.call("POST", "/topologies/maze/kill", &header, r#"{"wait_secs": 0}"#);
    assert_eq!(killed["status"], "killed");
    wait_until("the topology to go", || api.get("/cluster")["topologies"] == json!([]));
    browser.see(".notice", "No topology maze is running");
    assert_eq!(browser.faults, [""; 0]);
}
