//! The real engine and daemons, inside the test's process.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;
use std::time::Duration;

use jstorm::drpc::ReturnResults;
use jstorm::{
    LocalCluster, Next, Output, Result, TopologyBuilder, Tuple, Window, Windows, bolt, spout,
};
use jstorm_testkit::{wait_for, wait_until};

use crate::{silent, sink, spout_from_fn};

const DEADLINE: Duration = Duration::from_secs(120);

/// Adds a bolt that sends the first field of each input to the test.
fn tap(builder: &mut TopologyBuilder, source: &str) -> mpsc::Receiver<u64> {
    let (sender, receiver) = mpsc::channel();
    let tap = builder.set_bolt("tap", move |_| {
        let sender = sender.clone();
        Ok(bolt::from_fn(move |input, _| Ok(sender.send(input.get(0)?)?)))
    });
    tap.parallelism(2).none_grouping(source);
    receiver
}

#[test]
fn a_panic_is_stored_with_its_location_and_its_tree_is_replayed() -> Result<()> {
    static BOLT_PANICKED: AtomicBool = AtomicBool::new(false);
    static SPOUT_PANICKED: AtomicBool = AtomicBool::new(false);
    let mut builder = TopologyBuilder::new("panics");
    let numbers = builder.workers(2).set_spout("numbers", |_| {
        let first = std::iter::once_with(|| {
            assert!(SPOUT_PANICKED.swap(true, SeqCst), "no source");
            [0]
        });
        Ok(spout::from_iter(first.chain((1..2000_u64).map(|n| [n]))))
    });
    numbers.fields(["n"]);
    let line = line!() + 4;
    let fragile = builder.set_bolt("fragile", |_| {
        Ok(bolt::from_fn(|input, out| {
            let n: u64 = input.get("n")?;
            assert!(n != 700 || BOLT_PANICKED.swap(true, SeqCst), "cannot bear {n}");
            out.emit([n]);
            Ok(())
        }))
    });
    fragile.fields(["n"]).shuffle_grouping("numbers");
    let seen = tap(&mut builder, "fragile");

    let cluster = LocalCluster::start()?;
    let topology = cluster.submit(&builder.build()?)?;
    topology.wait()?;
    let mut seen = Vec::from_iter(seen.try_iter());
    seen.sort();
    assert_eq!(seen, Vec::from_iter(0..2000));
    let mut errors =
        wait_for("both errors", || topology.errors().ok().filter(|errors| errors.len() == 2));
    errors.sort();
    assert!(
        errors[0].starts_with("fragile panicked at ") && errors[0].ends_with(": cannot bear 700"),
        "{errors:?}"
    );
    assert!(errors[0].contains(&format!("rust_api/local_cluster.rs:{line}:")), "{errors:?}");
    assert!(
        errors[1].starts_with("numbers panicked at ") && errors[1].ends_with(": no source"),
        "{errors:?}"
    );
    Ok(())
}

#[test]
fn a_waiting_spout_is_left_alone_until_it_is_woken() -> Result<()> {
    static POLLS: AtomicU64 = AtomicU64::new(0);
    static TICKS: AtomicU64 = AtomicU64::new(0);
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    let receiver = Arc::new(Mutex::new(receiver));
    let mut builder = TopologyBuilder::new("waiting");
    let inbox = builder.set_spout("inbox", move |context| {
        let receiver = receiver.clone();
        Ok(spout::from_poll(context, move |cx| -> Poll<Option<[u64; 1]>> {
            POLLS.fetch_add(1, SeqCst);
            receiver.lock().unwrap().poll_recv(cx)
        }))
    });
    inbox.fields(["n"]);
    builder.set_bolt("clock", |_| Ok(Ticker)).tick_every(Duration::from_millis(10));
    struct Ticker;
    impl jstorm::Bolt for Ticker {
        fn execute(&mut self, _: &jstorm::Tuple, _: &mut jstorm::Output) -> Result<()> {
            Ok(())
        }
        fn tick(&mut self, _: &mut jstorm::Output) -> Result<()> {
            TICKS.fetch_add(1, SeqCst);
            Ok(())
        }
    }
    let seen = tap(&mut builder, "inbox");

    let cluster = LocalCluster::start()?;
    let topology = cluster.submit(&builder.build()?)?;
    wait_until("thirty ticks", || TICKS.load(SeqCst) >= 30 && POLLS.load(SeqCst) > 0);
    assert!(POLLS.load(SeqCst) <= 2, "{POLLS:?} polls");
    for n in 0..100 {
        sender.send([n])?;
        assert_eq!(seen.recv_timeout(DEADLINE)?, n);
    }
    drop(sender);
    topology.wait()
}

#[test]
fn what_a_blocked_task_has_emitted_still_leaves() -> Result<()> {
    let (release, released) = mpsc::channel::<()>();
    let released = Arc::new(Mutex::new(released));
    let mut builder = TopologyBuilder::new("blocked");
    let blocker = builder.set_spout("blocker", move |_| {
        let released = released.clone();
        Ok(spout_from_fn(move |out| {
            out.emit([7]);
            released.lock().unwrap().recv_timeout(DEADLINE)?;
            Ok(Next::Done)
        }))
    });
    blocker.fields(["n"]);
    let seen = tap(&mut builder, "blocker");
    let cluster = LocalCluster::start()?;
    let topology = cluster.submit(&builder.build()?)?;
    assert_eq!(seen.recv_timeout(DEADLINE)?, 7);
    release.send(())?;
    topology.wait()
}

#[test]
fn without_acking_the_end_is_seen_only_after_the_last_tuple() -> Result<()> {
    let cluster = LocalCluster::start()?;
    // The second run takes the first one's name and slots.
    for _ in 0..2 {
        let mut builder = TopologyBuilder::new("unacked");
        builder.workers(2).acking(false);
        builder
            .set_spout("numbers", |_| Ok(spout::from_iter((0..10_000).map(|n| [n]))))
            .parallelism(2)
            .fields(["n"]);
        let relay = builder.set_bolt("relay", |_| {
            Ok(bolt::from_fn(|input, out| {
                out.emit(input.list()?);
                Ok(())
            }))
        });
        relay.parallelism(2).fields(["n"]).all_grouping("numbers");
        let seen = tap(&mut builder, "relay");
        let topology = cluster.submit(&builder.build()?)?;
        topology.wait()?;
        assert_eq!(seen.try_iter().count(), 40_000);
        topology.kill()?;
    }
    Ok(())
}

#[tokio::test]
async fn a_component_that_cannot_start_ends_a_local_run_even_inside_tokio() -> Result<()> {
    let mut builder = TopologyBuilder::new("unset");
    builder.set_spout("in", silent).fields(["n"]);
    let store = builder.set_bolt("store", |context| {
        context.config().require::<String>("store.url")?;
        sink(context)
    });
    store.shuffle_grouping("in");
    let error = builder.build()?.run().unwrap_err().to_string();
    assert!(
        error.starts_with("store could not start: the setting store.url is missing"),
        "{error}"
    );
    Ok(())
}

#[test]
fn drpc_calls_are_answered_or_failed() -> Result<()> {
    let mut builder = TopologyBuilder::new("functions");
    builder
        .workers(2)
        .set_drpc_function("double", |_| Ok(|n: &str| Ok((2 * n.parse::<i64>()?).to_string())));
    builder.set_drpc_spout("calls", "halve");
    let halve = builder.set_bolt("halve", |_| {
        Ok(bolt::from_fn(|input, out| {
            let (n, info): (&str, &str) = input.values()?;
            out.emit(((n.parse::<i64>()? / 2).to_string(), info));
            Ok(())
        }))
    });
    halve.fields(["answer", "return-info"]).shuffle_grouping("calls");
    builder.set_bolt("return", ReturnResults::new).shuffle_grouping("halve");

    let cluster = LocalCluster::start()?;
    let topology = cluster.submit(&builder.build()?)?;
    let mut client = cluster.drpc_client()?;
    client.set_timeout(DEADLINE);
    for (function, answer) in [("double", "84"), ("halve", "21")] {
        assert!(
            format!("{:#}", client.execute(function, "many").unwrap_err())
                .contains("Request failed")
        );
        assert_eq!(client.execute(function, "42")?, answer);
    }
    wait_until("both causes to be stored", || {
        topology.errors().unwrap().iter().filter(|error| error.contains("invalid digit")).count()
            == 2
    });
    Ok(())
}

#[test]
fn a_spout_hears_of_pauses_and_is_closed_by_a_kill() -> Result<()> {
    struct Diary(mpsc::Sender<&'static str>);
    impl jstorm::Spout for Diary {
        type Id = ();
        fn next_tuple(&mut self, _: &mut jstorm::SpoutOutput<()>) -> Result<Next> {
            Ok(Next::Wait)
        }
        fn activate(&mut self) -> Result<()> {
            Ok(self.0.send("activate")?)
        }
        fn deactivate(&mut self) -> Result<()> {
            Ok(self.0.send("deactivate")?)
        }
        fn close(&mut self) -> Result<()> {
            Ok(self.0.send("close")?)
        }
    }
    let (sender, calls) = mpsc::channel();
    let mut builder = TopologyBuilder::new("paused");
    builder.set_spout("diary", move |_| Ok(Diary(sender.clone())));
    let cluster = LocalCluster::start()?;
    let topology = cluster.submit(&builder.build()?)?;
    // A worker that starts before the topology is active says so first.
    while calls.recv_timeout(DEADLINE)? != "activate" {}
    topology.deactivate()?;
    assert_eq!(calls.recv_timeout(DEADLINE)?, "deactivate");
    topology.activate()?;
    assert_eq!(calls.recv_timeout(DEADLINE)?, "activate");
    topology.kill()?;
    assert_eq!(calls.try_iter().last(), Some("close"));
    Ok(())
}

#[test]
fn a_python_bolt_runs_between_rust_components() -> Result<()> {
    const SQUARE: &str = r#"
import json, os, sys
def send(message): print(json.dumps(message), "end", sep="\n", flush=True)
for message in (json.loads(line) for line in sys.stdin if line.strip() not in ("", "end")):
    if "pidDir" in message:
        send({"pid": os.getpid()})
    elif message["stream"] == "__heartbeat":
        send({"command": "sync"})
    else:
        square = [message["tuple"][0] ** 2]
        send({"command": "emit", "tuple": square, "anchors": [message["id"]], "need_task_ids": False})
        send({"command": "ack", "id": message["id"]})
"#;
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("square.py"), SQUARE)?;
    let mut builder = TopologyBuilder::new("mixed");
    // With one tree open at a time, the next number proves that the last was acked.
    builder.resources(folder.path()).max_spout_pending(1);
    builder.set_spout("numbers", |_| Ok(spout::from_iter([[2], [3], [4]]))).fields(["n"]);
    builder
        .set_shell_bolt("square", ["python3", "-B", "square.py"])
        .fields(["n"])
        .shuffle_grouping("numbers");
    let seen = tap(&mut builder, "square");
    let cluster = LocalCluster::start()?;
    cluster.submit(&builder.build()?)?;
    for square in [4, 9, 16] {
        assert_eq!(seen.recv_timeout(DEADLINE)?, square);
    }
    Ok(())
}

#[test]
fn a_tuple_that_panics_on_every_replay_ends_a_local_run() -> Result<()> {
    let mut builder = TopologyBuilder::new("poisoned");
    builder.set_spout("numbers", |_| Ok(spout::from_iter((0..100).map(|n| [n])))).fields(["n"]);
    let fragile = builder.set_bolt("fragile", |_| {
        Ok(bolt::from_fn(|input, _| {
            assert!(input.get::<i32>("n")? != 13, "unlucky");
            Ok(())
        }))
    });
    fragile.shuffle_grouping("numbers");
    let error = builder.build()?.run().unwrap_err().to_string();
    assert!(
        error.contains("10 panics: fragile panicked at") && error.ends_with("unlucky"),
        "{error}"
    );
    // Another test's run may be catching signals for now.
    wait_until("Ctrl-C and SIGTERM to be let go", || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(mask.trim(), 16).unwrap() & (1 << 1 | 1 << 14) == 0
    });
    Ok(())
}

#[test]
fn a_local_run_ends_with_a_last_tick_for_each_bolt_in_turn() -> Result<()> {
    struct Sum(u64);
    impl jstorm::Bolt for Sum {
        fn execute(&mut self, input: &Tuple, _: &mut Output) -> Result<()> {
            self.0 += input.get::<u64>(0)?;
            Ok(())
        }
        fn tick(&mut self, out: &mut Output) -> Result<()> {
            Ok(out.try_emit([std::mem::take(&mut self.0)])?)
        }
    }
    let mut builder = TopologyBuilder::new("last-tick");
    builder.set_spout("numbers", |_| Ok(spout::from_iter((1..=100).map(|n| [n])))).fields(["n"]);
    for (id, source) in [("part", "numbers"), ("whole", "part")] {
        let sum = builder.set_bolt(id, |_| Ok(Sum(0))).parallelism(2).fields(["sum"]);
        sum.tick_every(10 * DEADLINE).none_grouping(source);
    }
    let seen = tap(&mut builder, "whole");
    let cluster = LocalCluster::start()?;
    cluster.submit(&builder.build()?)?.wait_timeout(DEADLINE)?;
    assert_eq!(seen.try_iter().sum::<u64>(), 5050);
    Ok(())
}

#[test]
fn a_time_window_that_misses_ticks_still_moves_with_the_clock() -> Result<()> {
    const LENGTH: Duration = Duration::from_millis(200);
    struct Slow;
    impl jstorm::WindowedBolt for Slow {
        fn execute(&mut self, window: &Window, out: &mut Output) -> Result<()> {
            std::thread::sleep(2 * LENGTH);
            Ok(out.try_emit([window.len()])?)
        }
    }
    let mut builder = TopologyBuilder::new("slow-window");
    builder.set_spout("one", |_| Ok(spout::from_iter([[1]]))).fields(["n"]);
    builder
        .set_windowed_bolt("slow", Windows::sliding_time(LENGTH, LENGTH / 10), |_| Ok(Slow))
        .fields(["count"])
        .shuffle_grouping("one");
    let seen = tap(&mut builder, "slow");
    let cluster = LocalCluster::start()?;
    cluster.submit(&builder.build()?)?.wait_timeout(DEADLINE)?;
    assert_eq!(Vec::from_iter(seen.try_iter()), [1]);
    Ok(())
}

#[test]
fn a_wait_can_time_out() -> Result<()> {
    let mut builder = TopologyBuilder::new("endless");
    builder.set_spout("idle", |_| Ok(spout_from_fn(|_| Ok(Next::Wait))));
    let cluster = LocalCluster::start()?;
    let waited = cluster.submit(&builder.build()?)?.wait_timeout(Duration::from_millis(10));
    assert!(waited.unwrap_err().to_string().starts_with("endless has not ended"));
    Ok(())
}
