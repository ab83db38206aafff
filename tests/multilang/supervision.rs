//! Children that freeze, dawdle, babble, crash or will not end.

use jstorm_testkit::{Cluster, Signal, is_running, signal, wait_until};
use serde_json::Value;

use crate::fixture::{Run, numbers, shared_cluster};

/// Far beyond the tests' deadlines, so that a replay cannot be the work of a timeout.
const NO_TIMEOUTS: &str = "topology.message.timeout.secs: 3600";

fn pid(value: &Value) -> u32 {
    value.as_u64().unwrap() as u32
}

#[test]
fn a_frozen_child_is_replaced_and_a_busy_one_is_not() {
    let cluster = shared_cluster();
    let wiring = "
        spouts:
        - {id: numbers, run: Numbers, fields: [n, padding]}
        - {id: steady, run: Numbers, fields: [n, padding]}
        - {id: hanging, run: HangingNumbers, fields: [n, padding]}
        - {id: flood, run: Numbers, fields: [n, padding], config: {padding: 100000}}
        bolts:
        - {id: freezes, run: Freezes, inputs: numbers}
        - {id: plods, run: Plods, inputs: steady, config: {pause: 0.1}}
        - {id: computes, run: Computes, inputs: [numbers, hanging]}
        - {id: held-up, run: Relay, inputs: flood, fields: [n, padding]}
        - {id: holds-up, run: Waits, inputs: held-up, config: {pause: 7, topology.subprocess.timeout.secs: 600}}";
    let config = format!("count: 70, topology.subprocess.timeout.secs: 4, {NO_TIMEOUTS}");
    let run = Run::submit(&cluster, "frozen", &config, wiring);
    for spout in ["numbers", "steady", "hanging", "flood"] {
        run.await_acks(spout, 70);
    }
    for frozen in ["freezes", "hanging"] {
        let starts = run.events(frozen, "start");
        assert_eq!(starts.len(), 2, "{frozen}");
        assert!(!is_running(pid(&starts[0]["pid"])));
        run.await_error(frozen, "has not answered");
    }
    for busy in ["numbers", "flood", "plods", "computes", "held-up", "holds-up"] {
        assert_eq!((run.starts(busy), run.errors(busy)), (1, Vec::new()), "{busy}");
    }
}

#[test]
fn malformed_output_is_stored_with_its_text_and_the_tuples_are_replayed() {
    let cases = [
        (r"loading the model\n", "print to standard error): loading the model"),
        (r"{'command': 'ack'}\nend\n", "{'command': 'ack'}"),
        (r#"{\"command\": \"emit\", \"tuple\": [NaN, \"LONG\"]}\nend\n"#, r#"[NaN, "yyyy"#),
        (r#"{\"command\": \"emit\", \"tuple\": \"LONG\"}\nend\n"#, "more bytes"),
        (r#"{\"command\": \"emit\", \"tuple\": [\"\xff\e[2J\"]}\nend\n"#, "\u{fffd}\\u{1b}[2J"),
        (r#"{\"command\": \"emit\"}\nend\n"#, "an emit needs a tuple"),
        (
            r#"{\"command\": \"emit\", \"tuple\": [], \"anchors\": [\"999\"]}\nend\n"#,
            "an anchor is unknown",
        ),
    ];
    let mut wiring =
        "spouts: [{id: numbers, run: Numbers, fields: [n, padding]}]\nbolts:\n".to_owned();
    wiring += "- {id: crashes, run: Crashes, inputs: numbers}\n";
    for (index, (text, _)) in cases.iter().enumerate() {
        wiring += &format!(
            "- {{id: b{index}, run: Babbles, inputs: numbers, config: {{text: \"{text}\"}}}}\n"
        );
    }
    let cluster = shared_cluster();
    let run = Run::submit(&cluster, "babble", &format!("count: 10, {NO_TIMEOUTS}"), &wiring);
    run.await_acks("numbers", 10);

    for (index, (_, expected)) in cases.iter().enumerate() {
        let error = run.await_error(&format!("b{index}"), expected);
        assert!(
            error.len() < 1200 && error.contains("`python3 components.py` is replaced"),
            "{error}"
        );
    }
    let error = run.await_error("crashes", "exit status: 7");
    assert!(error.ends_with("last words"), "{error}");
    assert_eq!(run.starts("numbers"), 1);
}

#[test]
fn a_child_that_cannot_start_fails_the_submit_with_its_own_words() {
    let cluster = shared_cluster();
    for (name, spout, bolt, expected) in [
        ("no-queue", "run: CannotOpen", "run: Sink", "OSError: the queue is unreachable"),
        ("no-model", "run: Numbers", "run: CannotStart", "OSError: the model file is missing"),
        ("no-python", "run: Numbers", "command: python9", "install it on every supervisor's PATH"),
    ] {
        let wiring = format!(
            "spouts: [{{id: numbers, {spout}, fields: [n, padding]}}]\n\
             bolts: [{{id: sink, {bolt}, inputs: numbers}}]"
        );
        let run = Run::new(&cluster, name);
        let error =
            cluster.jstorm(&["submit", "--wait", &run.write_file("count: 1", &wiring)]).failed();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_rebalance_keeps_the_children_that_stay_and_ends_the_others() {
    let cluster = shared_cluster();
    let wiring = "
        spouts: [{id: numbers, run: Numbers, fields: [n, padding]}]
        bolts:
        - {id: relay, run: Relay, inputs: numbers, fields: [n, padding]}
        - {id: sink, run: Sink, parallelism: 2, inputs: {from: relay, fields: n}}";
    let config = "count: 1000000000, topology.max.spout.pending: 20";
    let run = Run::submit(&cluster, "rescaled", config, wiring);
    run.await_events("numbers", "ack", 100);
    cluster.jstorm(&["rebalance", "rescaled", "0", "-e", "relay=2", "-e", "sink=1"]).ok();

    run.await_events("relay", "start", 2);
    let sinks = run.events("sink", "start");
    wait_until("one sink to end", || {
        sinks.iter().filter(|s| is_running(pid(&s["pid"]))).count() == 1
    });
    let highest = *numbers(&run.events("numbers", "ack"), "id").last().unwrap() as usize + 100;
    wait_until("every id so far and some new ones to be acked", || {
        let acked = numbers(&run.events("numbers", "ack"), "id");
        acked.len() >= highest && acked[..highest].iter().copied().eq(1..=highest as i64)
    });
    assert_eq!(["numbers", "relay", "sink"].map(|component| run.starts(component)), [1, 2, 2]);

    cluster.jstorm(&["rebalance", "rescaled", "0", "-e", "numbers=2"]).ok();
    for start in &run.await_events("numbers", "start", 3)[1..] {
        let tasks = start["context"]["task->component"].as_object().unwrap();
        assert_eq!(tasks.values().filter(|component| *component == "numbers").count(), 2);
    }
    assert_eq!(run.errors("numbers"), [""; 0]);
}

#[test]
fn no_child_outlives_its_worker() {
    let mut cluster = Cluster::builder().start();
    let wiring = "
        spouts: [{id: numbers, run: Numbers, fields: [n, padding]}]
        bolts:
        - id: stubborn
          command: [sh, -c, 'trap : TERM; python3 components.py Stubborn; :']
          inputs: numbers";
    let stuck_processes = |run: &Run<'_>| -> Vec<u32> {
        let stuck = run.await_events("stubborn", "stuck", 1);
        let mut pids: Vec<_> = stuck[0]["pids"].as_array().unwrap().iter().map(pid).collect();
        pids.push(pid(&run.events("numbers", "start")[0]["pid"]));
        assert!(pids.iter().all(|&pid| is_running(pid)));
        pids
    };

    let run = Run::submit(&cluster, "stopped", "count: 1", wiring);
    let pids = stuck_processes(&run);
    cluster.kill("stopped");
    wait_until("the children of a stopped worker to end", || {
        !pids.iter().any(|&pid| is_running(pid))
    });
    assert_eq!(run.events("stubborn", "terminated").len(), 1);
    wait_until("the worker to end", || cluster.workers().is_empty());
    drop(run);

    let run = Run::submit(&cluster, "shot", "count: 1", wiring);
    let pids = stuck_processes(&run);
    std::mem::forget(run);
    // With no supervisor to sweep up, the worker's own precautions are all there is.
    let worker = cluster.workers()[0];
    cluster.supervisors[0].stop(Signal::SIGKILL);
    signal(pids[1], Signal::SIGSTOP);
    signal(worker, Signal::SIGKILL);
    wait_until("the children of a killed worker to end", || {
        !pids.iter().any(|&pid| is_running(pid))
    });
    let is_guard = |words: &Vec<String>| words.iter().any(|word| word == "jstorm-guard");
    wait_until("the guards to end", || {
        !cluster.sandbox().processes().iter().any(|(_, words)| is_guard(words))
    });
}
