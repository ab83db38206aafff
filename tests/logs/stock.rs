//! Our `/logview` beside a stock supervisor's.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use axum::http::Request;
use jstorm_testkit::{Cluster, Flavor, Node, Role, wait_until};
use serde_json::Value;

use crate::rig::{get, json, send, supervisor_id, texts};

const LOG: &str = "t/t-worker-1.log";

fn write_log(node: &Node) {
    let line = |n| format!("{} {n} <b>\n", if n % 40 == 5 { "A needle" } else { "straw" });
    let folder = node.log_dir().join("t");
    fs::create_dir_all(folder.join("inner")).unwrap();
    fs::write(node.log_dir().join(LOG), (0..100).map(line).collect::<String>()).unwrap();
    fs::write(folder.join("long.txt"), (0..30_000).map(line).collect::<String>()).unwrap();
    fs::write(folder.join("conf.txt"), "词语 db.password=hunter2\nnext\n").unwrap();
    for entry in fs::read_dir(folder).unwrap() {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_500_000_000);
        File::open(entry.unwrap().path()).unwrap().set_modified(time).unwrap();
    }
}

#[test]
fn logview_answers_as_stocks_does_and_nimbus_reads_a_stock_supervisor_through_it() {
    let mut cluster = Cluster::builder().conf("db.password", "hunter2").prepare();
    cluster.add(Role::Supervisor, Flavor::Stock);
    cluster.supervisors[1].conf.set("storm.zookeeper.root", "/storm");
    cluster.start_all();
    let (nimbus, ours, stock) =
        (&cluster.nimbuses[0], &cluster.supervisors[0], &cluster.supervisors[1]);
    [nimbus, ours, stock].into_iter().for_each(write_log);
    wait_until("stock's port", || send(stock, Request::get("/logview?cmd=listDir")).is_ok());

    let search = format!("cmd=searchLog&file={LOG}");
    let queries = [
        format!("cmd=showLog&log={LOG}"),
        format!("cmd=showLog&log=/{LOG}&pos=7&size=50"),
        format!("cmd=showLog&log={LOG}&pos=-1&size=50"),
        format!("cmd=showLog&log={LOG}&pos=x&size=50"),
        format!("cmd=download&log={LOG}&size=30"),
        "cmd=showLog&log=t/long.txt".to_owned(),
        "cmd=download&log=t/long.txt&pos=3&size=10000000".to_owned(),
        "cmd=showLog&log=absent.log".to_owned(),
        "cmd=showLog".to_owned(),
        "cmd=listDir&dir=t".to_owned(),
        "cmd=listDir&dir=absent".to_owned(),
        "cmd=listDir&dir=../..".to_owned(),
        format!("{search}&key=needle"),
        format!("{search}&key=a%20NEEDLE&case_ignore=true&search_from=head"),
        format!("{search}&key=needle&search_from=head&max_match=2&look_back=1&look_ahead=3"),
        format!("{search}&key=NEEDLE"),
        format!("{search}&key=%20"),
        format!("{search}&key=needle&offset=99999"),
        "cmd=jstack&workerPort=1".to_owned(),
        "cmd=jstat".to_owned(),
        "cmd=other".to_owned(),
        "x=y".to_owned(),
    ];
    for query in queries {
        let reply = |node: &Node| {
            let reply = get(node, &format!("/logview?{query}"));
            let text =
                reply.text().replace(r"\/", "/").replace(node.log_dir().to_str().unwrap(), "LOGS");
            // Stock takes the folder from its logback file, which ends it in a dot.
            let text = text.replace("LOGS/./", "LOGS/");
            (reply.status, comparable(&text))
        };
        let expected = reply(stock);
        assert_eq!(reply(ours), expected, "{query}");
        assert_eq!(reply(nimbus), expected, "{query}");
    }
    let confs = [ours, stock].map(|node| json(node, "/logview?cmd=showConf"));
    assert_eq!(confs[0]["storm.zookeeper.port"], confs[1]["storm.zookeeper.port"]);
    assert_eq!(confs.map(|conf| conf["db.password"].clone()), ["******", "hunter2"]);
    assert_eq!(get(ours, "/logview?cmd=showLog&log=../live/storm.yaml").status, 400);

    let through_nimbus = |node: &Node, call: &str| {
        get(nimbus, &format!("/api/v1/logs/{call}&supervisor={}", supervisor_id(node)))
    };
    let calls = [
        "files?topology=t&port=1".to_owned(),
        "page?file=t/long.txt".to_owned(),
        format!("page?file={LOG}&from=12&bytes=100"),
        "search?file=t/long.txt&text=needle%2029&limit=3".to_owned(),
        "locate?topology=t&port=1&text=needle%2045".to_owned(),
    ];
    for call in calls {
        let [ours, stocks] = [ours, stock].map(|node| {
            let mut reply: Value = through_nimbus(node, &call).json().unwrap();
            reply["generation"].take();
            reply
        });
        assert_eq!(ours, stocks, "{call}");
    }
    let page: Value = through_nimbus(stock, "page?file=t/conf.txt").json().unwrap();
    let lines = texts(&page["lines"]);
    assert!(lines[0].ends_with(" db.password=*******") && lines[1] == "next", "{page}");
    assert_eq!(page["end"], page["size"]);
    for (file, status) in
        [("../live/storm.yaml", 403), ("a%26cmd%3DshowConf", 400), ("absent", 404)]
    {
        assert_eq!(through_nimbus(stock, &format!("page?file={file}")).status, status);
    }
}

/// Stock leaves line breaks out of a search's offsets, so only the order of the matches counts.
fn comparable(reply: &str) -> Value {
    let Ok(mut json @ Value::Object(_)) = serde_json::from_str(reply) else { return reply.into() };
    if let Some(Value::Object(results)) = json.get("match_results").cloned() {
        let mut results = Vec::from_iter(results);
        results.sort_by_key(|(offset, _)| offset.parse::<u64>().unwrap());
        json["match_results"] = results.into_iter().map(|(_, text)| text).collect();
        json["next_offset"] = json["next_offset"].is_u64().into();
    }
    json
}
