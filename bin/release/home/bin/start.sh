#!/usr/bin/env bash
# Starts jstorm-rs daemons in the background: start.sh [nimbus] [supervisor] [drpc]
# With no names it does as JStorm's script: a nimbus if nimbus.host is this host, and a supervisor
# unless nimbus.host.start.supervisor is false there.

# Under ssh or cron, only these files tell where Java is.
for profile in ~/.bashrc ~/.bash_profile; do
    # shellcheck source=/dev/null
    if [ -e "$profile" ]; then source "$profile"; fi
done
set -uo pipefail
bin=$(dirname "$(readlink -f "$0")")
export JSTORM_HOME=${bin%/bin}
export PATH=${JAVA_HOME:+$JAVA_HOME/bin:}$PATH
# A relative storm.local.dir starts from here, as under JStorm's script.
cd "$bin" || exit

setting() { ./jstorm localconfvalue "$1" | cut -d ' ' -f 2-; }
logs=$(setting jstorm.log.dir) || exit
if [ "$logs" = null ]; then logs=$JSTORM_HOME/logs; fi

for daemon in "$@"; do
    if [[ ! $daemon =~ ^(nimbus|supervisor|drpc)$ ]]; then
        echo "usage: $0 [nimbus] [supervisor] [drpc]" >&2 && exit 2
    fi
done

daemons=("$@")
if [ $# -eq 0 ]; then
    daemons=(supervisor)
    names=$(hostname; hostname -f; hostname -i; hostname -I; setting storm.local.hostname)
    if tr -s '[], ' '\n' < <(setting nimbus.host) | grep -vx null |
        grep -xFf <(tr -s ' ' '\n' <<<"$names" | grep .) >/dev/null; then
        daemons=(nimbus supervisor)
        if [ "$(setting nimbus.host.start.supervisor)" = false ]; then daemons=(nimbus); fi
    fi
fi

status=0
for daemon in "${daemons[@]}"; do
    if [ -n "$(./stop.sh --list "$daemon")" ]; then
        echo "$daemon runs already" && continue
    fi
    if ! mkdir -p "$logs" || ! touch "$logs/$daemon.log"; then
        echo "set jstorm.log.dir to a folder that you can write" >&2 && exit 1
    fi
    # The daemon writes to its log all that it prints.
    setsid "$bin/jstorm" "$daemon" </dev/null >/dev/null 2>&1 &
    sleep 2
    if kill -0 $! 2>/dev/null; then
        echo "started $daemon as pid $!; its log is $logs/$daemon.log"
    else
        echo "$daemon did not start; $logs/$daemon.log ends:" >&2
        tail -n 3 "$logs/$daemon.log" >&2
        status=1
    fi
done
exit $status
