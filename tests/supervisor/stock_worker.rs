//! The `jstorm` runtime: stock's Java worker under our supervisor.

use std::fs;

use jstorm_common::local::{LocalDir, files};
use jstorm_testkit::{
    Cluster, Flavor, Role, Signal, WordCount, is_running, run, signal, wait_for, wait_until,
};

fn swap_supervisor(cluster: &mut Cluster, flavor: Flavor) {
    let registered = |cluster: &Cluster| {
        cluster.zookeeper.paths().into_iter().find(|path| path.contains("/supervisors/"))
    };
    let node = registered(cluster);
    cluster.supervisors[0].stop(Signal::SIGTERM);
    wait_until("the old supervisor's node to go", || registered(cluster).is_none());
    cluster.supervisors[0].flavor = flavor;
    cluster.start(Role::Supervisor, 0);
    assert_eq!(registered(cluster), node, "the id stays");
}

fn wait_for_acks(words: &WordCount) {
    let mut last = words.total("acked");
    wait_until("acks to flow", || {
        let now = words.total("acked");
        std::mem::replace(&mut last, now) < now
    });
}

#[test]
fn stocks_worker_is_adopted_relaunched_updated_handed_back_and_stopped() {
    let mut cluster = Cluster::builder().stock().conf("task.cleanup.timeout.sec", 3).start();
    let words = WordCount::new(&cluster, "words", 100);
    // Without a file the spout sends ten lines a second.
    let mut arguments = words.arguments(&[]);
    arguments.retain(|argument| !argument.starts_with("file="));
    let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
    cluster.submit(&WordCount::jar(), WordCount::CLASS, &arguments).ok();
    wait_for_acks(&words);
    let [stocks] = cluster.workers()[..] else { panic!("{:?}", cluster.workers()) };

    swap_supervisor(&mut cluster, Flavor::Ours);
    let logs = |cluster: &Cluster| cluster.supervisors[0].logs();
    wait_until("the adoption", || logs(&cluster).contains("adopting the worker of words-"));
    wait_for_acks(&words);
    assert_eq!((cluster.workers(), words.total("failed")), (vec![stocks], 0));

    signal(stocks, Signal::SIGKILL);
    let ours =
        wait_for("a new worker", || cluster.workers().into_iter().find(|pid| *pid != stocks));
    wait_for_acks(&words);

    let local = LocalDir::new(cluster.supervisors[0].local_dir());
    let topology = local.topology(&files::names(&local.topologies()).unwrap()[0]);
    let update = cluster.sandbox().write("update.yaml", "greeting: hello\n");
    let mut client = cluster.java_command(None);
    client.args(["backtype.storm.command.update_topology", "words", "-conf", &update, "-jar"]);
    run(client.arg(WordCount::jar())).ok();
    wait_until("the new conf", || topology.read_conf().unwrap().contains_key("greeting"));
    assert_eq!(fs::read(topology.jar()).unwrap(), fs::read(WordCount::jar()).unwrap());

    swap_supervisor(&mut cluster, Flavor::Stock);
    let versions = || files::numbers::<i64>(&local.supervisor().join("localstate")).unwrap();
    let before = versions();
    wait_until("stock to have synced", || versions()[0] > before[before.len() - 1] + 2000);
    wait_for_acks(&words);
    assert_eq!(cluster.workers(), [ours]);

    swap_supervisor(&mut cluster, Flavor::Ours);
    cluster.kill("words");
    wait_until("the worker to end", || !is_running(ours));
    assert_eq!(words.total("closed"), 3);
    let is_empty = |folder| files::names(folder).unwrap().is_empty();
    let folders = [local.topologies(), local.workers()];
    wait_until("the files to go", || folders.iter().all(|folder| is_empty(folder)));
}

/// The workers' only source for the root and the local directory is the conf that we hand them.
#[test]
fn stocks_workers_count_words_under_our_daemons() {
    let cluster = Cluster::builder().conf("task.cleanup.timeout.sec", 5).start();
    let words = WordCount::new(&cluster, "words", 2000);
    let (jar, arguments) = (WordCount::jar(), words.arguments(&["workers=2"]));
    let mut submit = vec!["-c", "topology.worker.runtime=jstorm", "jar", jar.to_str().unwrap()];
    submit.push(WordCount::CLASS);
    submit.extend(arguments.iter().map(String::as_str));
    cluster.jstorm(&submit).ok();
    let is_stocks = |(_, arguments): &(u32, Vec<String>)| {
        arguments.iter().any(|it| it == "com.alibaba.jstorm.daemon.worker.Worker")
    };
    let running = || cluster.sandbox().processes().into_iter().filter(is_stocks).count();
    wait_until("two of stock's workers", || running() == 2);
    words.finish_and_check(&cluster, true);
    wait_until("both to end", || running() == 0);
}
