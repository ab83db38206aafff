#!/usr/bin/env bash
# For cron: starts the jstorm-rs supervisor unless a supervisor runs.
exec "$(dirname "$(readlink -f "$0")")/start.sh" supervisor >/dev/null
