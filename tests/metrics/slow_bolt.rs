//! A Rust topology with one slow bolt. Load can only make things slower, so times have lower bounds.

use std::time::Duration;

use jstorm::{LocalCluster, Result, TopologyBuilder, bolt, spout};
use jstorm_testkit::{wait_for, wait_until};
use serde_json::Value;

use crate::web::{Web, figures};

const PAUSE_MS: f64 = 4.0;
/// A bucket's middle may be this far below its values.
const PRECISION: f64 = 0.9375;

#[test]
fn the_slow_bolt_is_named_and_those_above_it_are_blocked() -> Result<()> {
    let mut builder = TopologyBuilder::new("sluggish");
    builder.workers(2).max_spout_pending(100_000);
    builder.set_spout("numbers", |_| Ok(spout::from_iter((0_u64..).map(|n| [n])))).fields(["n"]);
    let pass_on = |pause_ms: f64| {
        bolt::from_fn(move |input, out| {
            std::thread::sleep(Duration::from_secs_f64(pause_ms / 1000.0));
            out.emit([input.get::<u64>(0)?]);
            Ok(())
        })
    };
    builder.set_bolt("relay", move |_| Ok(pass_on(0.0))).fields(["n"]).shuffle_grouping("numbers");
    builder
        .set_bolt("slow", move |_| Ok(pass_on(PAUSE_MS)))
        .fields(["n"])
        .shuffle_grouping("relay");
    let keeper = builder.set_bolt("keeper", |_| {
        let mut last = None;
        Ok(bolt::from_fn(move |_, out| {
            last.replace(out.hold()).into_iter().for_each(|held| out.ack(held));
            Ok(())
        }))
    });
    keeper.shuffle_grouping("slow");
    let cluster = LocalCluster::start()?;
    let _running = cluster.submit(&builder.build()?)?;
    let web = Web(cluster.web_ui_url().split('/').nth(2).unwrap().to_owned());

    let number = |topology: &Value, component, path| {
        figures(topology, component).pointer(path).and_then(Value::as_f64).unwrap_or(f64::NAN)
    };
    let topology = wait_for("the backpressure to show", || {
        let topology = web.topology("sluggish");
        let shows = topology["bottleneck"]["component"] == "slow"
            && number(&topology, "relay", "/blocked") > 0.5
            && number(&topology, "slow", "/queue_fill") > 0.2
            && number(&topology, "keeper", "/busy") < 0.5
            && number(&topology, "numbers", "/complete_ms/p50") > 0.0;
        shows.then_some(topology)
    });
    let number = |component, path| number(&topology, component, path);
    assert!(number("slow", "/execute_ms/p50") >= PAUSE_MS * PRECISION, "{topology}");
    assert!(number("numbers", "/complete_ms/p50") >= PAUSE_MS * PRECISION, "{topology}");
    assert!(
        number("keeper", "/process_ms/p50") > number("keeper", "/execute_ms/p50"),
        "{topology}"
    );
    assert!(number("numbers", "/open_trees") > 0.0, "{topology}");
    let explanation = topology["bottleneck"]["explanation"].as_str().unwrap();
    assert!(
        explanation.contains("ms a tuple") && explanation.contains("held back"),
        "{explanation}"
    );

    wait_until("a chart of it", || {
        web.topology("sluggish/history?component=slow")["columns"]["busy"].is_array()
    });
    let scrape = web.scrape();
    assert_eq!(scrape.values("worker_resident_memory_bytes", "sluggish").len(), 2);
    assert_eq!(scrape.values("execute_latency_seconds", r#""slow",quantile="0.5""#).len(), 1);
    scrape.assert_valid();
    Ok(())
}
