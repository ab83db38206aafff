//! Groupings, anchors and errors, on the test kit.

use std::time::Duration;

use jstorm::testing::Simulation;
use jstorm::{BoltDeclarer, Held, Next, Output, Result, TopologyBuilder, Tuple, bolt, spout};

use crate::{silent, sink, spout_from_fn};

/// The indexes, among twelve tasks, that each key reaches.
fn targets(keys: &[&str], group: fn(BoltDeclarer) -> BoltDeclarer) -> Result<Vec<Vec<usize>>> {
    let mut builder = TopologyBuilder::new("groupings");
    builder.set_spout("in", silent).fields(["key", "other"]);
    let report = builder.set_bolt("report", |context| {
        let index = context.task_index();
        Ok(bolt::from_fn(move |input, out| {
            out.emit((input.get::<&str>(0)?, index));
            Ok(())
        }))
    });
    group(report.parallelism(12).fields(["key", "index"]));
    let mut test = builder.build()?.simulate()?;
    keys.iter().try_for_each(|key| test.send("in", (key, "z")))?;
    assert_eq!(test.acked(), keys.len() as u64);
    let seen = test.emitted::<(&str, usize)>("report");
    let of =
        |key: &&str| seen.iter().filter(|(seen, _)| seen == key).map(|(_, index)| *index).collect();
    Ok(keys.iter().map(of).collect())
}

#[test]
fn each_grouping_reaches_its_tasks() -> Result<()> {
    let keys = ["the", "nature"];
    // The indexes that JStorm 2.2.1 picks.
    assert_eq!(targets(&keys, |bolt| bolt.fields_grouping("in", ["key"]))?, [[9], [9]]);
    assert_eq!(targets(&keys, |bolt| bolt.fields_grouping("in", ["key", "other"]))?, [[6], [8]]);
    assert_eq!(targets(&keys, |bolt| bolt.global_grouping("in"))?, [[0], [0]]);
    assert_eq!(targets(&keys, |bolt| bolt.all_grouping("in"))?[1], Vec::from_iter(0..12));
    let custom = targets(&keys, |bolt| {
        bolt.custom_grouping("in", |tuple, tasks| {
            [tuple.get::<&str>("key").unwrap().len(), tasks - 1]
        })
    });
    assert_eq!(custom?, [[3, 11], [6, 11]]);
    let spread: [fn(BoltDeclarer) -> BoltDeclarer; 4] = [
        |bolt| bolt.shuffle_grouping("in"),
        |bolt| bolt.local_or_shuffle_grouping("in"),
        |bolt| bolt.local_first_grouping("in"),
        |bolt| bolt.none_grouping("in"),
    ];
    for group in spread {
        let mut indexes = targets(&["a"; 12], group)?.remove(0);
        indexes.sort();
        assert_eq!(indexes, Vec::from_iter(0..12));
    }
    Ok(())
}

/// `in -> bolt -> out`, with only `bolt` running. It also has a direct stream to `picked`.
fn around(
    execute: impl FnMut(&Tuple, &mut Output) -> Result<()> + Clone + Send + Sync + 'static,
) -> Simulation {
    let mut builder = TopologyBuilder::new("one-bolt");
    builder.set_spout("in", silent).fields(["n"]);
    let bolt = builder.set_bolt("bolt", move |_| Ok(bolt::from_fn(execute.clone())));
    bolt.fields(["n"]).stream("picks", ["n"]).shuffle_grouping("in");
    builder.set_bolt("out", sink).shuffle_grouping("bolt");
    builder.set_bolt("picked", sink).parallelism(2).direct_grouping(("bolt", "picks"));
    builder.build().unwrap().simulate_only("bolt").unwrap()
}

#[test]
fn a_tree_ends_with_its_anchored_tuples_alone() -> Result<()> {
    let mut test = around(|input, out| {
        match input.get::<i32>("n")? {
            0 => out.without_anchors(|out| out.emit([0])),
            1 => out.fail_input(),
            2 => out.emit(input.list()?),
            n => {
                let task = out.tasks_of("picked")[1];
                out.stream("picks").direct(task).emit([n]);
            }
        }
        Ok(())
    });
    (0..4).try_for_each(|n| test.send("in", [n]))?;
    assert_eq!((test.acked(), test.failed()), (1, 1));
    assert_eq!(test.emitted::<(i32,)>("bolt"), [(0,), (2,)]);
    assert_eq!(test.emitted_on::<(i32,)>("bolt", "picks"), [(3,)]);
    test.advance(Duration::from_secs(29))?;
    assert_eq!(test.failed(), 1);
    test.advance(Duration::from_secs(1))?;
    assert_eq!((test.acked(), test.failed()), (1, 3));
    Ok(())
}

#[test]
fn two_anchors_in_one_tree_do_not_cancel_out() -> Result<()> {
    let mut test = around(|_, out| {
        let mut held = [out.hold(), out.hold()];
        out.with_anchors(&mut held, |out| out.emit([1]));
        held.into_iter().for_each(|held| out.ack(held));
        Ok(())
    });
    test.send("in", [1])?;
    assert_eq!(test.acked(), 0);
    test.ack_pending()?;
    assert_eq!(test.acked(), 1);
    Ok(())
}

#[test]
fn a_bad_read_or_emit_fails_the_input_and_names_the_cause() {
    type Execute = fn(&Tuple, &mut Output) -> Result<()>;
    fn done(emit: impl FnOnce()) -> Result<()> {
        emit();
        Ok(())
    }
    let cases: [(Execute, &str); 8] = [
        (|input, _| Ok(input.get::<i32>("m").map(drop)?), r#"has no field "m"; did you mean "n"?"#),
        (
            |input, _| Ok(input.get::<&str>("n").map(drop)?),
            r#"field "n" of stream "default" of "in" as &str: it is -1"#,
        ),
        (|input, _| Ok(input.values::<(i32, i32)>().map(drop)?), "as (i32, i32): it is [-1]"),
        (|_, out| done(|| out.emit((1, 2))), "has 2 fields but the stream declares 1"),
        (|_, out| done(|| out.emit([u64::MAX])), "above i64::MAX"),
        (|_, out| done(|| out.stream("pick").emit([1])), r#"did you mean "picks"?"#),
        (|_, out| done(|| out.stream("picks").emit([1])), "must name its task"),
        (
            |_, out| done(|| out.stream("picks").direct(99).emit([1])),
            "task 99 has no direct grouping",
        ),
    ];
    for (execute, expected) in cases {
        let mut test = around(execute);
        let error = test.send("in", [-1]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        test.drain().unwrap();
        assert_eq!((test.failed(), test.emitted::<(i32,)>("bolt").len()), (1, 0), "{expected}");
    }
}

#[test]
fn a_panic_has_what_the_bolt_held_replayed_at_once() -> Result<()> {
    let mut builder = TopologyBuilder::new("holder");
    builder.set_spout("in", silent).fields(["n"]);
    let holder = builder.set_bolt("holder", |_| {
        let mut held = Vec::<Held>::new();
        Ok(bolt::from_fn(move |_, out| {
            assert!(held.len() < 2, "full");
            held.push(out.hold());
            Ok(())
        }))
    });
    holder.shuffle_grouping("in");
    let mut test = builder.build()?.simulate()?;
    assert!(
        (0..3).try_for_each(|n| test.send("in", [n])).unwrap_err().to_string().ends_with(": full")
    );
    test.send("in", [3])?;
    assert_eq!(test.failed(), 3);
    Ok(())
}

#[test]
fn a_spout_obeys_its_pending_limit_and_its_pauses() -> Result<()> {
    let mut builder = TopologyBuilder::new("spouts");
    builder
        .max_spout_pending(2)
        .set_spout("eager", |_| Ok(spout::from_iter((0..).map(|n: i32| [n]))))
        .fields(["n"]);
    let paced = builder.set_spout("paced", |context| {
        let (clock, start) = (context.clock(), context.clock().now());
        Ok(spout_from_fn(move |out| {
            out.emit([(clock.now() - start).as_millis() as u64]);
            Ok(Next::After(Duration::from_millis(400)))
        }))
    });
    paced.fields(["millis"]);
    builder.set_bolt("out", sink).shuffle_grouping("eager");
    let topology = builder.build()?;

    let mut test = topology.simulate_only("eager")?;
    test.drain()?;
    test.fail_pending()?;
    test.ack_pending()?;
    assert_eq!(test.emitted::<(i32,)>("eager"), [0, 1, 0, 1, 2, 3].map(|n| (n,)));

    let mut test = topology.simulate_only("paced")?;
    test.advance(Duration::from_secs(1))?;
    assert_eq!(test.emitted::<(u64,)>("paced"), [(0,), (400,), (800,)]);
    Ok(())
}
