# Follows a web server's log and keeps each page's requests, errors and bytes.
#
#   pip install --target packages -r requirements.txt
#   jstorm local topology.yaml
name: page-totals

environment:
  PYTHONPATH: packages

config:
  topology.workers: 2
  topology.max.spout.pending: 5000
  # On a cluster, an absolute path on the host that runs the spout.
  log.path: sample-requests.txt

spouts:
  - id: lines
    command: python3 lines.py
    fields: [line]

bolts:
  - id: parse
    command: python3 parse.py
    parallelism: 2
    inputs: [lines]
    fields: [page, status, size]

  - id: totals
    command: python3 totals.py
    parallelism: 2
    inputs:
      - from: parse
        fields: [page]
    config:
      topology.tick.tuple.freq.secs: 1
