"""pystorm components for the tests. The argument names the class to run."""

import json
import os
import signal
import subprocess
import sys
import time

from pystorm import BatchingBolt, Bolt, ReliableSpout, Spout


class Journal:
    """Notes events as lines of JSON, in a file for each component."""

    def initialize(self, conf, context):
        self.note("start", pid=os.getpid(), conf=conf, context=context)

    def note(self, event, **details):
        line = json.dumps({"event": event, "task": self.task_id, **details}) + "\n"
        with open(
            os.path.join(self.storm_conf["out"], self.component_name), "ab", 0
        ) as file:
            file.write(line.encode())

    def is_first_time(self):
        """True for only one call in the life of the topology, across replaced children."""
        try:
            os.mkdir(
                os.path.join(self.storm_conf["out"], self.component_name + ".once")
            )
        except FileExistsError:
            return False
        return True


class Numbers(Journal, ReliableSpout):
    max_fails = 1000
    sent = 0

    def next_tuple(self):
        if self.sent < self.storm_conf["count"]:
            self.sent += 1
            self.emit(
                [self.sent, "x" * self.storm_conf.get("padding", 0)], tup_id=self.sent
            )

    def ack(self, tup_id):
        super().ack(tup_id)
        self.note("ack", id=tup_id, sent=self.sent)

    def fail(self, tup_id):
        self.note("fail", id=tup_id)
        super().fail(tup_id)

    def activate(self):
        self.note("activate")

    def deactivate(self):
        self.note("deactivate")


class Given(Journal, Spout):
    """Emits each value of a JSON list, with the value inside its id."""

    def initialize(self, conf, context):
        super().initialize(conf, context)
        self.values = json.loads(conf["values"])

    def next_tuple(self):
        if self.values:
            value = self.values.pop(0)
            self.note(
                "emit", to=self.emit([value], tup_id=[value, 2**70], need_task_ids=True)
            )

    def ack(self, tup_id):
        self.note("ack", id=tup_id[0], intact=tup_id[1] == 2**70)


class Sink(Journal, Bolt):
    def process(self, tup):
        self.note(
            "tuple",
            source=tup.component,
            stream=tup.stream,
            values=tup.values._asdict(),
        )


class Relay(Journal, Bolt):
    def process(self, tup):
        self.emit(list(tup.values))


class Pairs(Journal, Bolt):
    def process(self, tup):
        self.emit([tup.values[0], "second"])


class Router(Journal, Bolt):
    def process(self, tup):
        n = tup.values.n
        self.note("emit", n=n, to=self.emit([n], need_task_ids=True))
        self.note("unheard", to=self.emit([n], stream="unheard", need_task_ids=True))
        tasks = [
            int(t)
            for t, name in self.context["task->component"].items()
            if name == "picked"
        ]
        self.emit([n], stream="picks", direct_task=sorted(tasks)[n % 2])


class Batcher(Journal, BatchingBolt):
    def process_batch(self, key, tups):
        self.emit([[tup.values.n for tup in tups]])


class FailsOnce(Journal, Bolt):
    auto_ack = False

    def process(self, tup):
        if self.is_first_time():
            self.note("failed", values=tup.values)
            self.fail(tup)
        else:
            self.ack(tup)


class Complains(Journal, Bolt):
    exit_on_exception = False

    def process(self, tup):
        if self.is_first_time():
            self.log("a plain remark")
            print("a line on standard error", file=sys.stderr)
            self.report_metric("complaints", 41)
            self.report_metric("complaints", {"counter": 1})
            raise ValueError("a passing problem")


class RaisingNumbers(Numbers):
    """Reports an error in mid-command, for which pystorm sends a sync too many."""

    def next_tuple(self):
        if self.sent < 10:
            self.raise_exception(ValueError("still here"))
        super().next_tuple()


class ErrsWithoutSync(Journal, Bolt):
    """Like storm.py, so the sync after its error is a heartbeat's answer."""

    auto_ack = False

    def process(self, tup):
        self.ack(tup)
        if tup.values.n <= 10:
            self.send_message({"command": "error", "msg": "no sync of its own"})


class Crashes(Journal, Bolt):
    def process(self, tup):
        if self.is_first_time():
            print("last words", file=sys.stderr, flush=True)
            os._exit(7)


class Freezes(Journal, Bolt):
    def process(self, tup):
        if self.is_first_time():
            os.kill(os.getpid(), signal.SIGSTOP)


class HangingNumbers(Numbers):
    def next_tuple(self):
        if self.is_first_time():
            time.sleep(3600)
        super().next_tuple()


class Plods(Journal, Bolt):
    """Says nothing of its own accord until it has worked through all its input."""

    auto_ack = False
    held = ()

    def process(self, tup):
        time.sleep(self.storm_conf["pause"])
        self.held += (tup,)
        if len(self.held) == self.storm_conf["count"]:
            for held in self.held:
                self.ack(held)


class Computes(Journal, Bolt):
    def process(self, tup):
        if self.is_first_time():
            deadline = (
                time.monotonic()
                + 1.5 * self.storm_conf["topology.subprocess.timeout.secs"]
            )
            while time.monotonic() < deadline:
                pass


class Waits(Journal, Bolt):
    """Holds up its senders, by being slow to start on its first tuple."""

    def process(self, tup):
        if self.is_first_time():
            time.sleep(self.storm_conf["pause"])


class Stubborn(Journal, Bolt):
    """Neither it nor its own child ends for a closed pipe or a SIGTERM."""

    def process(self, tup):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        helper = subprocess.Popen(["sleep", "3600"])
        signal.signal(signal.SIGTERM, lambda *_: self.note("terminated"))
        self.note("stuck", pids=[os.getppid(), os.getpid(), helper.pid])
        time.sleep(3600)


class CannotStart(Bolt):
    def initialize(self, conf, context):
        raise OSError("the model file is missing")


class CannotOpen(Spout):
    def initialize(self, conf, context):
        time.sleep(1)
        raise OSError("the queue is unreachable")


class Babbles(Journal, Bolt):
    """Writes the conf's text past the library, once."""

    def process(self, tup):
        if self.is_first_time():
            text = self.storm_conf["text"].replace("LONG", "y" * 100_000)
            sys.__stdout__.buffer.write(text.encode("latin-1"))
            sys.__stdout__.buffer.flush()


globals()[sys.argv[1]]().run()
