"""The child process of the Shell scenario, as a spout or as a bolt."""

import json
import os
import sys
import time
from pathlib import Path

# Commands that arrived while the child waited for task ids.
backlog = []


def read():
    lines = []
    for line in sys.stdin.buffer:
        if line == b"end\n":
            return json.loads(b"".join(lines))
        lines.append(line)
    sys.exit()


def send(**message):
    print(json.dumps(message), "end", sep="\n", flush=True)


def note(fact):
    with Path(setup["conf"]["model.journal"]).open("a", encoding="utf-8") as journal:
        journal.write(f"shell-{sys.argv[1]}: {fact}\n")


def emit(values, **options):
    send(command="emit", tuple=values, **options)
    while not isinstance(reply := read(), list):
        backlog.append(reply)
    components = setup["context"]["task->component"]
    note(f"{values[0]} went to {[components[str(task)] for task in reply]}")


def spout(message):
    if message["command"] != "next":
        note(f"{message['command']} {message['id']}")
    elif sentences:
        sentence = sentences.pop()
        emit([sentence], id=sentence)
    else:
        time.sleep(0.02)
    send(command="sync")


def bolt(message):
    if message["stream"] == "__heartbeat":
        send(command="sync")
    elif message["tuple"] == ["refused"]:
        time.sleep(0.3)
        send(command="fail", id=message["id"])
    else:
        for word in message["tuple"][0].split():
            emit([word, len(word)], anchors=[message["id"]])
        send(command="ack", id=message["id"])


sentences = ["the nature of 词语", "refused"]
setup = read()
Path(setup["pidDir"], str(os.getpid())).touch()
send(pid=os.getpid())
note(f"context has {sorted(setup['context'])}")
handle = spout if sys.argv[1] == "spout" else bolt
while True:
    handle(backlog.pop(0) if backlog else read())
