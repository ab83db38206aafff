//! What windows hold, and when their tuples are acked.

use std::time::Duration;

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

fn start(windows: Windows) -> Simulation {
    let mut builder = TopologyBuilder::new("windows");
    builder.set_spout("in", silent).fields(["n", "parity"]);
    builder
        .set_windowed_bolt("window", windows, |_| Ok(Collect))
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
fn a_slow_count_window_keeps_its_tuples_and_has_none_replayed() -> Result<()> {
    let mut test = start(Windows::tumbling_count(3));
    send(&mut test, [1, 2])?;
    test.advance(60 * SECOND)?;
    send(&mut test, [3])?;
    test.ack_pending()?;
    assert_eq!((windows(&test), test.acked(), test.failed()), (vec![vec![1, 2, 3]], 3, 0));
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
