//! What Java tasks see when their topology grows.

use jstorm_testkit::wait_until;

use crate::api::{self, Scenarios};
use crate::run::{Run, our_cluster};

#[test]
fn a_spout_that_stays_in_next_tuple_reaches_new_tasks_and_is_closed() {
    let cluster = our_cluster().start();
    let jar = Scenarios::compile(&api::jars());
    let run = Run::start(&cluster, &jar, "looping", &["Looping"], &[]);
    run.wait_for("looping-sink[1]: reached");
    cluster.jstorm(&["rebalance", "looping", "0", "-e", "looping-sink=3"]).ok();
    run.wait_for("looping-sink[2]: reached");
    cluster.kill("looping");
    wait_until("the worker to exit", || cluster.workers().is_empty());
    assert_eq!(run.lines()[3..], ["looping-source: close", "looping-source: started"]);
}
