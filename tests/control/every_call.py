"""Makes every call of the IDL, metrics aside, and prints the replies as JSON: IDL HOST PORT.

The cluster has the one supervisor s0. What differs from run to run is replaced by a mark.
"""

import json
import re
import sys
import time

import thriftpy2
from thriftpy2.rpc import make_client
from thriftpy2.thrift import TException, TPayload
from thriftpy2.transport import TFramedTransportFactory

api = thriftpy2.load(sys.argv[1], module_name="storm_thrift")
HOST = "127.0.9.0"
VOLATILE = {
    "uptimeSecs",
    "version",
    "session",
    "metrics",
    "workerMetric",
    "nimbusMaster",
}
ADDED = {"runtime", "runtimeReason"}
UNORDERED = {"components", "tasks", "taskIds", "keys"}
uncalled = {name for name in api.Nimbus.thrift_services if "Metric" not in name}
replies = {}

# It is a map key, and Python's structs cannot be hashed.
api.GlobalStreamId.__hash__ = lambda self: hash((self.componentId, self.streamId))


def plain(value, field=None):
    if field in VOLATILE and value is not None:
        return "*"
    if field == "json_conf" and value:
        return json.loads(value)
    if isinstance(value, TPayload):
        fields = vars(value).items()
        return {k: plain(v, k) for k, v in fields if v is not None and k not in ADDED}
    if isinstance(value, dict):
        return {str(plain(k)): plain(v) for k, v in value.items()}
    if isinstance(value, list):
        items = [plain(item) for item in value]
        return sorted(items, key=str) if field in UNORDERED else items
    if isinstance(value, bytes):
        # Of a Java stream, the class and its serialVersionUID.
        java = value.startswith(b"\xac\xed")
        return (value[: 16 + value[7]] if java else value).decode("latin-1")
    if isinstance(value, str):
        return re.sub(r"-\d+-\d{10}", "-ID", value)
    return value


def call(method, *arguments):
    """Dials anew, because stock hangs up after some failures."""
    uncalled.discard(method)
    framed = TFramedTransportFactory()
    client = make_client(
        api.Nimbus, sys.argv[2], int(sys.argv[3]), trans_factory=framed, timeout=120_000
    )
    try:
        return getattr(client, method)(*arguments)
    finally:
        client.close()


def record(note, method, *arguments, view=lambda reply: reply):
    label = f"{method} {note}".strip()
    assert label not in replies, label
    try:
        reply = call(method, *arguments)
    except TException as error:
        replies[label] = type(error).__name__
        return None
    replies[label] = plain(view(reply))
    return reply


def status(note):
    record(note, "getTopologyInfoByName", "py", view=lambda info: info.topology)


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def statuses():
    return [topology.status for topology in call("getClusterInfo").topologies]


def graph():
    def common(source, tasks):
        grouping = api.Grouping(fields=["word"])
        inputs = {api.GlobalStreamId(source, "default"): grouping} if source else {}
        streams = {"default": api.StreamInfo(["word"], False)}
        conf = '{"topology.kryo.register": ["a.B"], "n": 1.5}' if tasks == 3 else None
        return api.ComponentCommon(inputs, streams, tasks, conf)

    code = api.ComponentObject(shell=api.ShellComponent("python", "x.py"))
    spouts = {name: api.SpoutSpec(code, common(None, 1)) for name in ["words", "clock"]}
    tasks = {"split": 3, "count": 2, "report": 1, "archive": 1}
    return api.StormTopology(
        spouts,
        {name: api.Bolt(code, common("words", n)) for name, n in tasks.items()},
        {},
    )


def upload():
    folder = call("beginFileUpload")
    jar = f"{folder}/stormjar-{folder.rsplit('/')[-1]}.jar"
    call("uploadChunk", jar, b"jar")
    call("finishFileUpload", jar)
    return folder


def cluster():
    record("", "getVersion")
    record("", "getStormRawConf", view=bool)
    record(
        "", "getNimbusConf", view=lambda text: json.loads(text)["worker.memory.size"]
    )
    record("", "getSupervisorConf", "s0", view=lambda text: json.loads(text)["rack"])
    record("", "setHostInBlackList", HOST)
    record("with a blacklist", "getClusterInfo")
    record("", "removeHostOutBlackList", HOST)
    record("of no host", "drainHost", "127.0.9.9")
    record("of no host", "getSupervisorWorkers", "127.0.9.9")


def files():
    lib = call("beginFileUpload") + "/lib/a.jar"
    record("", "beginLibUpload", lib)
    record("", "uploadChunk", lib, b"lib")
    record("", "finishFileUpload", lib)
    record("when finished", "uploadChunk", lib, b"more")
    session = call("beginFileDownload", lib)
    record("", "downloadChunk", session)
    record("at the end", "downloadChunk", session)
    record("", "finishFileDownload", session)


def blobs():
    session = call("beginCreateBlob", "key", api.SettableBlobMeta(3))
    record("", "uploadBlobChunk", session, b"one")
    record("", "finishBlobUpload", session)
    record("", "createStateInZookeeper", "key")
    record("again", "beginCreateBlob", "key", api.SettableBlobMeta())
    record("", "getBlobMeta", "key")
    record("", "cancelBlobUpload", call("beginUpdateBlob", "key"))
    session = call("beginUpdateBlob", "key")
    call("uploadBlobChunk", session, b"second")
    call("finishBlobUpload", session)
    call("createStateInZookeeper", "key")
    session = record("", "beginBlobDownload", "key").session
    record("", "downloadBlobChunk", session)
    record("at the end", "downloadBlobChunk", session)
    record("", "setBlobMeta", "key", api.SettableBlobMeta(2))
    record("when set", "getBlobMeta", "key")
    record("", "getBlobReplication", "key")
    record("", "updateBlobReplication", "key", 2)
    record("at the end", "listBlobs", record("", "listBlobs", "").session)
    record("", "deleteBlob", "key")
    for method in [
        "getBlobMeta",
        "beginUpdateBlob",
        "beginBlobDownload",
        "deleteBlob",
        "getBlobReplication",
    ]:
        record("of no blob", method, "key")


def missing_topology():
    by_name = [
        "killTopology",
        "activate",
        "deactivate",
        "getTopologyId",
        "getTopologyInfoByName",
    ]
    by_id = [
        "getTopologyInfo",
        "getTopologyConf",
        "getTopology",
        "getTopologyTasksToSupervisorIds",
    ]
    for method in by_name + by_id:
        record("of nothing", method, "none-1-1700000000")
    record("of nothing", "rebalance", "none", api.RebalanceOptions())
    record("of nothing", "restart", "none", None)
    record("of nothing", "updateTopology", "none", None, "{}")


def topology():
    conf = {
        "topology.message.timeout.secs": 1,
        "topology.workers": 1,
        "list": [1, "a", None],
    }
    conf["topology.bolt.parallelism"] = {"count": 4}
    conf = json.dumps(conf)
    record("with a bad name", "submitTopology", "a b", upload(), conf, graph())
    record("with bad JSON", "submitTopology", "py", upload(), "null{", graph())
    inactive = api.SubmitOptions(api.TopologyInitialStatus.INACTIVE)
    id = record("", "submitTopologyWithOpts", "py", upload(), conf, graph(), inactive)
    record("again", "submitTopology", "py", upload(), conf, graph())
    record("", "getTopologyId", "py")
    record("", "getClusterInfo")
    record("", "getTopologyInfo", id)
    ours = "topology.worker."
    record(
        "",
        "getTopologyConf",
        id,
        view=lambda text: {k: v for k, v in json.loads(text).items() if ours not in k},
    )
    record("", "getTopology", id)
    record(
        "",
        "getUserTopology",
        id,
        view=lambda code: {k: v.common.parallelism_hint for k, v in code.bolts.items()},
    )
    record("", "getTopologyTasksToSupervisorIds", "py")
    record("", "getTopologyWorkersToSupervisorIds", "py")

    def ageless(reply):
        for worker in reply.workers:
            worker.uptime = 0
        return reply

    record("", "getSupervisorWorkers", HOST, view=ageless)
    record("", "getSupervisorWorkersById", "s0", view=ageless)
    for task in [1, 2]:
        beats = {task: api.TaskHeartbeat(int(time.time()) + 1, 7)}
        record(str(task), "updateTaskHeartbeat", api.TopologyTaskHbInfo(id, 1, beats))
    record("after two beats", "getTopologyInfo", id, view=lambda info: info.tasks[:3])
    record("", "activate", "py")
    record("again", "activate", "py")
    status("after activate")
    record("", "metricMonitor", "py", api.MonitorOptions(False))
    record("", "updateTopology", "py", upload(), '{"colour": "red"}')
    record(
        "",
        "rebalance",
        "py",
        api.RebalanceOptions(0, False, '{"topology.spout.parallelism": {"words": 2}}'),
    )
    wait_until(lambda: statuses() == ["ACTIVE"])
    record(
        "after rebalance",
        "getTopologyInfo",
        id,
        view=lambda info: sorted(plain(info.components), key=str),
    )
    record("", "deactivate", "py")
    status("after deactivate")
    record("", "restart", "py", None)
    status("after restart")
    id = call("getTopologyId", "py")
    record(
        "after restart",
        "getTopologyConf",
        id,
        view=lambda text: json.loads(text)["colour"],
    )
    record("", "notifyThisTopologyTasksIsDead", id)
    record("of no upgrade", "grayUpgrade", "py", None, None, 1)
    record("of no upgrade", "rollbackTopology", "py")
    record("of no upgrade", "completeUpgrade", "py")
    record(
        "too wide",
        "submitTopology",
        "other",
        upload(),
        '{"topology.workers": 9}',
        graph(),
    )
    record("", "killTopologyWithOpts", "py", api.KillOptions(600))
    status("after kill")
    record("when killed", "activate", "py")
    record("", "killTopology", "py")
    wait_until(lambda: statuses() == [])


for part in [cluster, files, blobs, missing_topology, topology]:
    part()
assert not uncalled, uncalled
print(json.dumps(replies))
