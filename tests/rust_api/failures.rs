//! Whatever goes wrong, the trees concerned are replayed, and no others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use jstorm::testing::Simulation;
use jstorm::{
    Bolt, Held, Next, Output, Result, Spout, SpoutOutput, TopologyBuilder, Tuple, bolt, spout,
};

use crate::{silent, sink};

const SECOND: Duration = Duration::from_secs(1);

type Tick = fn(&mut Vec<Held>, &mut Output);

/// Holds two inputs until `tick`. A third tree stays open in another branch.
fn holding(tick: Tick) -> Result<Simulation> {
    struct Holder(Vec<Held>, Tick);
    impl Bolt for Holder {
        fn execute(&mut self, _: &Tuple, out: &mut Output) -> Result<()> {
            self.0.push(out.hold());
            Ok(())
        }
        fn tick(&mut self, out: &mut Output) -> Result<()> {
            self.1(&mut self.0, out);
            Ok(())
        }
    }
    let mut builder = TopologyBuilder::new("holding");
    builder.set_spout("in", silent).fields(["n"]).stream("aside", ["n"]);
    builder
        .set_bolt("holder", move |_| Ok(Box::new(Holder(Vec::new(), tick)) as Box<dyn Bolt>))
        .fields(["n"])
        .tick_every(SECOND)
        .shuffle_grouping("in");
    builder.set_bolt("other", sink).shuffle_grouping(("in", "aside"));
    let mut test = builder.build()?.simulate_only("holder")?;
    test.send_on("in", "aside", [0])?;
    (1..=2).try_for_each(|n| test.send("in", [n]))?;
    Ok(test)
}

fn ack_all(held: &mut Vec<Held>, out: &mut Output) {
    held.drain(..).for_each(|held| out.ack(held));
}

#[test]
fn held_trees_fail_when_their_result_is_not_sent() -> Result<()> {
    let cases: [(Tick, &str); 4] = [
        (|held, out| out.with_anchors(held, |out| out.emit([u64::MAX])), "above i64::MAX"),
        (
            |held, out| {
                out.emit((1, 2));
                ack_all(held, out);
            },
            "has 2 fields",
        ),
        (|held, _| held.clear(), "a Held was dropped"),
        (|held, out| out.with_anchors(held, |_| panic!("broken")), "broken"),
    ];
    for (tick, expected) in cases {
        let mut test = holding(tick)?;
        let error = test.advance(SECOND).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        test.drain()?;
        assert_eq!((test.acked(), test.failed()), (0, 2), "{expected}");
    }
    Ok(())
}

#[test]
fn a_refusal_that_the_bolt_handles_fails_nothing() -> Result<()> {
    let mut test = holding(|held, out| {
        assert!(out.stream("none").try_emit([1]).is_err());
        let refusal = out.with_anchors(&mut *held, |out| out.try_emit([u64::MAX])).unwrap_err();
        out.emit([refusal.to_string()]);
        ack_all(held, out);
    })?;
    test.advance(SECOND)?;
    assert_eq!((test.acked(), test.failed()), (2, 0));
    assert!(test.emitted::<[&str; 1]>("holder")[0][0].contains("above i64::MAX"));
    Ok(())
}

#[test]
fn a_panic_without_anchors_still_fails_the_input() -> Result<()> {
    let mut builder = TopologyBuilder::new("unanchored");
    builder.set_spout("in", silent).fields(["n"]);
    builder
        .set_bolt("bolt", |_| Ok(bolt::from_fn(|_, out| out.without_anchors(|_| panic!("broken")))))
        .shuffle_grouping("in");
    let mut test = builder.build()?.simulate()?;
    assert!(test.send("in", [1]).is_err());
    test.drain()?;
    assert_eq!(test.failed(), 1);
    Ok(())
}

#[test]
fn bad_items_do_not_hold_up_a_ready_made_spout() -> Result<()> {
    let mut builder = TopologyBuilder::new("bad-items");
    let items = |_: &_| {
        let unreadable = std::iter::repeat_with(|| "x".parse()).take(100);
        Ok(spout::from_results(unreadable.chain([Ok(u64::MAX), Ok(7)]).map(|n| n.map(|n| [n]))))
    };
    builder.set_spout("items", items).fields(["n"]);
    let mut test = builder.build()?.simulate()?;
    assert!(test.drain().unwrap_err().to_string().contains("invalid digit"));
    test.advance(Duration::from_millis(1))?;
    assert_eq!((test.emitted::<[u64; 1]>("items"), test.acked()), (vec![[7]], 1));
    Ok(())
}

#[test]
fn the_successor_of_a_spout_that_panicked_replays_its_trees() -> Result<()> {
    struct Once(Arc<AtomicBool>, Vec<i32>);
    impl Spout for Once {
        type Id = i32;
        fn next_tuple(&mut self, out: &mut SpoutOutput<i32>) -> Result<Next> {
            if !self.0.swap(true, SeqCst) {
                out.emit_with_id([7], 7);
                panic!("broken");
            }
            self.1.drain(..).for_each(|n| out.emit_with_id([n], n));
            Ok(Next::Done)
        }
        fn fail(&mut self, n: i32) -> Result<()> {
            self.1.push(n);
            Ok(())
        }
    }
    let (mut builder, read) = (TopologyBuilder::new("successor"), Arc::default());
    builder.set_spout("once", move |_| Ok(Once(Arc::clone(&read), Vec::new()))).fields(["n"]);
    builder.set_bolt("out", sink).shuffle_grouping("once");
    let mut test = builder.build()?.simulate_only("once")?;
    assert!(test.drain().is_err());
    test.drain()?;
    test.fail_pending()?;
    assert_eq!(test.emitted::<[i32; 1]>("once"), [[7], [7]]);
    Ok(())
}
