//! Rust topologies that are overloaded, or built to deadlock, keep moving with a bounded backlog.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use jstorm::{Bolt, LocalCluster, Next, Output, Result, TopologyBuilder, Tuple, bolt, spout};
use jstorm_testkit::wait_until;

use crate::spout_from_fn;

#[derive(Default)]
struct Gauges {
    emitted: AtomicU64,
    executed: AtomicU64,
    backlog_max: AtomicU64,
    ticks: AtomicU64,
    hurried: AtomicBool,
}

struct Drain(Arc<Gauges>);

impl Bolt for Drain {
    fn execute(&mut self, _: &Tuple, _: &mut Output) -> Result<()> {
        let backlog = self.0.emitted.load(SeqCst) - self.0.executed.fetch_add(1, SeqCst);
        if !self.0.hurried.load(SeqCst) {
            self.0.backlog_max.fetch_max(backlog, SeqCst);
            sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn tick(&mut self, _: &mut Output) -> Result<()> {
        self.0.ticks.fetch_add(1, SeqCst);
        Ok(())
    }
}

#[test]
fn a_slow_bolt_is_sent_only_what_it_can_do_in_time_and_then_speeds_up() -> Result<()> {
    let cluster = LocalCluster::start()?;
    for (acking, bytes, backlog_max) in [(true, 8, 1000), (false, 8, 1000), (false, 1 << 20, 10)] {
        let gauges = Arc::new(Gauges::default());
        let (for_spout, for_bolt) = (gauges.clone(), gauges.clone());
        let mut builder = TopologyBuilder::new(format!("flood-{acking}-{bytes}"));
        let source = builder.workers(2).acking(acking).set_spout("source", move |_| {
            let (gauges, value) = (for_spout.clone(), vec![0_u8; bytes]);
            Ok(spout_from_fn(move |out| {
                gauges.emitted.fetch_add(1, SeqCst);
                out.emit_with_id([&value], ());
                Ok(Next::Continue)
            }))
        });
        source.fields(["value"]);
        let drain = builder.set_bolt("drain", move |_| Ok(Drain(for_bolt.clone())));
        drain.tick_every(Duration::from_millis(100)).global_grouping("source");
        let topology = cluster.submit(&builder.build()?)?;

        wait_until("tuples and ticks", || {
            gauges.executed.load(SeqCst) >= 100 && gauges.ticks.load(SeqCst) >= 10
        });
        gauges.hurried.store(true, SeqCst);
        let backlog = gauges.backlog_max.load(SeqCst);
        assert!(backlog < backlog_max, "{backlog} tuples of {bytes} bytes were queued");
        wait_until("the full rate", || gauges.executed.load(SeqCst) >= 100 * backlog_max / 2);
        topology.kill()?;
    }
    Ok(())
}

#[test]
fn tiny_queues_a_cycle_and_a_blocking_spout_do_not_stall() -> Result<()> {
    static FINISHED: AtomicU64 = AtomicU64::new(0);
    let mut builder = TopologyBuilder::new("knot");
    builder.workers(2).set("topology.executor.receive.buffer.size", 1);
    let source = builder.set_spout("source", |_| {
        let pause =
            |id: &u64| sleep(Duration::from_millis(if id.is_multiple_of(100) { 20 } else { 0 }));
        Ok(spout::from_iter((0..1000).inspect(pause).map(|id| [id, 6])))
    });
    source.fields(["id", "hops"]);
    let lap = |input: &Tuple, out: &mut Output| {
        match input.values::<[u64; 2]>()? {
            [_, 0] => _ = FINISHED.fetch_add(1, SeqCst),
            [id, hops] => out.emit([id, hops - 1]),
        }
        Ok(())
    };
    let out = builder.set_bolt("out", move |_| Ok(bolt::from_fn(lap))).parallelism(2);
    out.fields(["id", "hops"]).shuffle_grouping("source").fields_grouping("back", ["id"]);
    let back = builder.set_bolt("back", move |_| Ok(bolt::from_fn(lap))).parallelism(2);
    back.fields(["id", "hops"]).all_grouping("out");
    LocalCluster::start()?.submit(&builder.build()?)?.wait()?;
    assert_eq!(FINISHED.load(SeqCst), 1000 << 3);
    Ok(())
}
