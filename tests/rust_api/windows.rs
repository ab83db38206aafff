//! What windows hold, and when their tuples are acked.

use std::time::{Duration, SystemTime};

use jstorm::testing::Simulation;
use jstorm::{Output, Result, TopologyBuilder, Window, WindowedBolt, Windows};

use crate::{silent, sink};

const SECOND: Duration = Duration::from_secs(1);

/// Emits the numbers of each window, and fails one that has a negative number.
pub struct Collect;

impl WindowedBolt for Collect {
    fn execute(&mut self, window: &Window, out: &mut Output) -> Result<()> {
        out.emit([window.iter().map(|tuple| tuple.get("n")).collect::<Result<Vec<u32>, _>>()?]);
        Ok(())
    }
}

/// A windowed bolt that is one function.
#[derive(Clone, Copy)]
struct Execute(fn(&Window, &mut Output) -> Result<()>);

impl WindowedBolt for Execute {
    fn execute(&mut self, window: &Window, out: &mut Output) -> Result<()> {
        self.0(window, out)
    }
}

fn start(windows: Windows) -> Simulation {
    start_with(windows, Execute(|window, out| Collect.execute(window, out)))
}

fn start_with(windows: Windows, execute: Execute) -> Simulation {
    let mut builder = TopologyBuilder::new("windows");
    builder.set_spout("in", silent).fields(["n", "parity"]);
    builder
        .set_windowed_bolt("window", windows, move |_| Ok(execute))
        .fields(["all"])
        .shuffle_grouping("in");
    builder.set_bolt("out", sink).shuffle_grouping("window");
    builder.build().unwrap().simulate_only("window").unwrap()
}

fn send(test: &mut Simulation, numbers: impl IntoIterator<Item = i32>) -> Result<()> {
    numbers.into_iter().try_for_each(|n| test.send("in", (n, n & 1)))
}

fn windows(test: &Simulation) -> Vec<Vec<u32>> {
    test.emitted("window").into_iter().map(|(numbers,)| numbers).collect()
}

#[test]
fn count_windows_slide_and_ack_what_has_left_once_its_results_are_acked() -> Result<()> {
    let mut test = start(Windows::sliding_count(3, 2));
    send(&mut test, 1..=7)?;
    assert_eq!(windows(&test), [vec![1, 2], vec![2, 3, 4], vec![4, 5, 6]]);
    assert_eq!(test.acked(), 0);
    test.ack_pending()?;
    assert_eq!(test.acked(), 5);
    Ok(())
}

#[test]
fn a_slow_count_window_is_executed_short_and_acks_nothing_before() -> Result<()> {
    for (slide, second) in [(3, vec![3, 4, 5]), (2, vec![1, 3, 4])] {
        let mut test = start(Windows::sliding_count(3, slide));
        send(&mut test, [1])?;
        test.advance(14 * SECOND)?;
        assert_eq!((windows(&test).len(), test.acked()), (0, 0));
        test.advance(SECOND)?;
        assert_eq!((windows(&test), test.acked()), (vec![vec![1]], 0));
        test.ack_pending()?;
        test.advance(60 * SECOND)?;
        assert_eq!((test.acked(), test.failed()), (1, 0));
        send(&mut test, 3..=5)?;
        assert_eq!(windows(&test)[1..], [second]);
    }
    Ok(())
}

#[test]
fn windows_in_a_row_share_the_timeout() -> Result<()> {
    let mut builder = TopologyBuilder::new("in-a-row");
    builder.set_spout("in", silent).fields(["n", "parity"]);
    let count = Execute(|window, out| Ok(out.try_emit([window.len()])?));
    for (id, windows, source) in [
        ("minute", Windows::tumbling_time(60 * SECOND), "in"),
        ("ten", Windows::tumbling_count(10), "minute"),
        ("hundred", Windows::tumbling_count(10), "ten"),
    ] {
        builder
            .set_windowed_bolt(id, windows, move |_| Ok(count))
            .fields(["n"])
            .all_grouping(source);
    }
    let mut test = builder.build()?.simulate()?;
    send(&mut test, [1])?;
    test.advance(100 * SECOND)?;
    assert_eq!(
        (test.emitted::<[u64; 1]>("hundred"), test.acked(), test.failed()),
        (vec![[1]], 1, 0)
    );
    Ok(())
}

#[test]
fn fail_input_fails_the_whole_window() -> Result<()> {
    for windows in [Windows::sliding_count(3, 2), Windows::tumbling_time(SECOND)] {
        let fail = Execute(|_, out| {
            out.fail_input();
            Ok(())
        });
        let mut test = start_with(windows, fail);
        send(&mut test, [1, 2])?;
        test.advance(SECOND)?;
        assert_eq!((test.acked(), test.failed()), (0, 2));
    }
    Ok(())
}

#[test]
fn a_window_tells_its_key_its_times_and_what_is_new() -> Result<()> {
    let describe = Execute(|window, out| {
        let secs =
            |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
        let added = window.added().len() as u64;
        out.emit([[window.key()?, secs(window.start()), secs(window.end()), added]]);
        Ok(())
    });
    let mut test =
        start_with(Windows::sliding_time(2 * SECOND, SECOND).split_by("parity"), describe);
    send(&mut test, [1, 3])?;
    test.advance(SECOND)?;
    send(&mut test, [5])?;
    test.advance(3 * SECOND)?;
    assert_eq!(windows(&test), [[1, 0, 1, 2], [1, 0, 2, 1], [1, 1, 3, 0]]);
    Ok(())
}

#[test]
fn a_time_window_may_outlast_the_default_timeout() -> Result<()> {
    let mut test = start(Windows::tumbling_time(300 * SECOND));
    send(&mut test, [1, 2])?;
    test.advance(299 * SECOND)?;
    assert_eq!(windows(&test).len(), 0);
    test.advance(SECOND)?;
    test.ack_pending()?;
    test.advance(600 * SECOND)?;
    assert_eq!((windows(&test), test.acked(), test.failed()), (vec![vec![1, 2]], 2, 0));
    Ok(())
}

#[test]
fn a_part_that_fails_takes_only_its_own_tuples_out_of_the_window() -> Result<()> {
    let mut test = start(Windows::sliding_time(2 * SECOND, SECOND).split_by("parity"));
    send(&mut test, [1, 2, -3, 4])?;
    assert!(test.advance(SECOND).unwrap_err().to_string().contains("it is -3"));
    test.advance(SECOND)?;
    assert_eq!((windows(&test), test.failed()), (vec![vec![2, 4], vec![2, 4]], 2));
    test.fail_pending()?;
    assert_eq!((test.acked(), test.failed()), (0, 4));
    Ok(())
}
