//! The reference: the same jar and the same checks on stock's daemons.

use jstorm_testkit::{Cluster, WordCount};

#[test]
fn the_same_jar_gives_the_same_counts_on_stock() {
    let cluster = Cluster::builder().stock().patient_supervisors().supervisors(2).slots(1).start();
    let run = WordCount::new(&cluster, "words", 5000);
    run.submit(&cluster, &["workers=2"]);
    run.finish_and_check(&cluster, true);
    assert_eq!(run.total("emitted"), 5000);
}
