//! Mistakes are found before anything is submitted.

use std::time::Duration;

use jstorm::{TopologyBuilder, Windows};

use crate::windows::Collect;
use crate::{silent, sink};

fn mistakes(builder: TopologyBuilder) -> Vec<String> {
    builder.build().unwrap_err().mistakes().map(String::from).collect()
}

#[test]
fn every_mistake_is_reported_with_its_name_and_the_nearest_match() {
    let mut builder = TopologyBuilder::new("miswired");
    builder.set_spout("lines", silent).fields(["line", "number"]).stream("errors", ["cause"]);
    builder.set_bolt("split", sink).shuffle_grouping("lnies");
    builder.set_bolt("alarm", sink).shuffle_grouping(("lines", "erors"));
    builder.set_bolt("count", sink).fields_grouping("lines", ["Line"]).all_grouping("split");
    builder.set_bolt("split", sink).parallelism(0);
    builder.set_bolt("total", sink).fields_grouping("lines", [""; 0]);
    assert_eq!(
        mistakes(builder),
        [
            r#"bolt "split" reads unknown component "lnies"; did you mean "lines"?"#,
            r#"bolt "alarm" reads unknown stream "erors" of "lines"; did you mean "errors"?"#,
            r#"bolt "count" groups by unknown field "Line" of stream "default" of "lines"; did you mean "line"?"#,
            r#"bolt "count" reads unknown stream "default" of "split"; declare the fields that "split" emits"#,
            r#"bolt "split" has a duplicate id; rename one of the two"#,
            r#"bolt "split" needs a parallelism from 1 to 30000"#,
            r#"bolt "total" groups by no field; name one, or use global_grouping"#,
            r#"bolt "split" would never be called; give it a grouping or tick_every"#,
        ]
    );
}

#[test]
fn windows_that_could_not_work_are_refused() {
    let secs = Duration::from_secs;
    let cases = [
        (Windows::tumbling_count(0), "slide is from 1 to its length"),
        (Windows::tumbling_time(Duration::ZERO), "multiple of its slide"),
        (Windows::sliding_time(secs(5), secs(2)), "multiple of its slide"),
        (Windows::tumbling_time(secs(10)), "outlasts the message timeout"),
        (Windows::tumbling_count(2).split_by("kye"), r#"did you mean "key"?"#),
    ];
    for (windows, expected) in cases {
        let mut builder = TopologyBuilder::new("windows");
        builder.message_timeout(secs(10)).set_spout("in", silent).fields(["key"]);
        builder.set_windowed_bolt("window", windows, |_| Ok(Collect)).shuffle_grouping("in");
        assert!(matches!(&mistakes(builder)[..], [only] if only.contains(expected)), "{expected}");
    }
}

#[test]
fn time_windows_must_fit_the_timeout_together_only_when_they_are_in_a_row() {
    let second_reads = |source| {
        let mut builder = TopologyBuilder::new("two-windows");
        builder.message_timeout(Duration::from_secs(10)).set_spout("in", silent).fields(["n"]);
        for (id, source) in [("second", source), ("first", "in")] {
            let windows = Windows::tumbling_time(Duration::from_secs(6));
            builder
                .set_windowed_bolt(id, windows, |_| Ok(Collect))
                .fields(["n"])
                .all_grouping(source);
        }
        builder
    };
    assert!(second_reads("in").build().is_ok());
    assert!(mistakes(second_reads("first"))[0].contains("the 12s that windows hold"));
}
