#!/usr/bin/env bash
# Stops the daemons of this home, those of jstorm-rs and of JStorm alike. Workers run on.
#   stop.sh [--list] [nimbus] [supervisor] [drpc]
# With no names it stops the supervisor and nimbus. --list only prints their pids.
set -uo pipefail

bin=$(dirname "$(readlink -f "$0")")
list=false
if [ "${1-}" = --list ]; then list=true && shift; fi
if [ $# -eq 0 ]; then set -- supervisor nimbus; fi

pids_of() {
    local process word words verb
    for process in /proc/[0-9]*; do
        words=()
        { while IFS= read -rd '' word; do words+=("$word"); done <"$process/cmdline"; } 2>/dev/null
        verb=1
        while [[ ${words[verb]-} == -* ]]; do
            case ${words[verb]} in --*=* | -c?*) ((verb += 1)) ;; *) ((verb += 2)) ;; esac
        done
        if [ "${words[verb]-}" = "$1" ]; then
            # An upgrade replaces the file under a running daemon.
            case $(readlink "$process/exe") in
                "$bin/jstorm" | "$bin/jstorm (deleted)") echo "${process#/proc/}" ;;
            esac
        elif [[ " ${words[*]-} " == *" com.alibaba.jstorm.$2 "* ]]; then
            for word in "${words[@]}"; do
                if [[ $word == -Djstorm.home=* && ${word#*=} -ef $bin/.. ]]; then
                    echo "${process#/proc/}" && break
                fi
            done
        fi
    done
}

status=0
for daemon in "$@"; do
    case $daemon in
        nimbus) class=daemon.nimbus.NimbusServer ;;
        supervisor) class=daemon.supervisor.Supervisor ;;
        drpc) class=drpc.Drpc ;;
        *) echo "usage: $0 [--list] [nimbus] [supervisor] [drpc]" >&2 && exit 2 ;;
    esac
    mapfile -t pids < <(pids_of "$daemon" "$class")
    if [ ${#pids[@]} -eq 0 ]; then
        $list || echo "$daemon does not run"
        continue
    fi
    if $list; then printf '%s\n' "${pids[@]}" && continue; fi
    kill "${pids[@]}" || { status=1 && continue; }
    deadline=$((SECONDS + 60))
    while [ -n "$(pids_of "$daemon" "$class")" ]; do
        if [ $SECONDS -ge $deadline ]; then
            echo "$daemon still runs after 60 s, as pid ${pids[*]}" >&2
            status=1 && continue 2
        fi
        sleep 0.2
    done
    echo "stopped $daemon"
done
exit $status
