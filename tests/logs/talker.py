"""A spout that copies each new line of the file `say` to standard error."""

import json
import os
import sys
import time


def read():
    lines = iter(sys.stdin.readline, "end\n")
    return json.loads("".join(line or sys.exit() for line in lines))


def write(message):
    print(json.dumps(message), "end", sep="\n", flush=True)


handshake = read()
open(os.path.join(handshake["pidDir"], str(os.getpid())), "w").close()
write({"pid": os.getpid()})
with open(handshake["conf"]["say"]) as script:
    while True:
        read()
        print(script.read(), end="", file=sys.stderr, flush=True)
        time.sleep(0.1)
        write({"command": "emit", "id": 1, "tuple": ["word"], "need_task_ids": False})
        write({"command": "sync"})
