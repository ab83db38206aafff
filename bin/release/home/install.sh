#!/usr/bin/env bash
# Installs jstorm-rs into a folder, which may be the home of a JStorm release. It leaves conf/ and
# the jars alone, and keeps each of JStorm's scripts as NAME.stock. --undo puts those back.
set -euo pipefail
# The daemons may run as another user.
umask 022

fail() { echo "$0: $*" >&2 && exit 1; }
undo=false
if [ "${1-}" = --undo ]; then undo=true && shift; fi
if [ $# -ne 1 ] || [[ $1 == -* ]]; then fail "usage: $0 [--undo] FOLDER"; fi
source=$(dirname "$(readlink -f "$0")")
programs=(storm jstorm start.sh stop.sh check_jstorm_Supervisor.sh)

exists() { [ -e "$1" ] || [ -L "$1" ]; }

if $undo; then
    exists "$1/bin/jstorm.stock" || fail "$1 has no bin/jstorm.stock to go back to"
    for program in "${programs[@]}"; do
        if exists "$1/bin/$program.stock"; then mv -f "$1/bin/$program"{.stock,}; fi
    done
    echo "JStorm's scripts are back in $1/bin. Stop any jstorm-rs daemon that still runs with kill."
    exit
fi

mkdir -p "$1"/{bin,conf,share,systemd}
home=$(cd "$1" && pwd)
[[ $home != *[[:space:]\\\&\|%\"\']* ]] || fail "choose a folder without spaces, quotes or \\ & | %"
[ ! "$home" -ef "$source" ] || fail "name another folder than this one"

for program in "${programs[@]}"; do
    target=$home/bin/$program
    # All of ours hold the project's name. A link to bin/jstorm serves either.
    if exists "$target" && ! exists "$target.stock" && ! grep -qs jstorm-rs "$target" &&
        [ "$(readlink "$target")" != jstorm ]; then
        cp -Pp "$target" "$target.stock"
        echo "kept bin/$program as bin/$program.stock"
    fi
    # A rename, since running daemons and workers hold the old file.
    cp -P --remove-destination "$source/bin/$program" "$target.new"
    [ -L "$target.new" ] || chmod 755 "$target.new"
    mv -f "$target.new" "$target"
done
cp -R --no-preserve=mode "$source/share/." "$home/share"
exists "$home/conf/storm.yaml" || install -m 644 "$source/conf/storm.yaml" "$home/conf"

# The daemons run as whoever owns the home, unless that is root.
user=$(stat -c %U "$home/")
[ "$user" != root ] || user=jstorm
for unit in "$source"/systemd/*.service; do
    sed "s|/opt/jstorm|$home|g; s|^User=.*|User=$user|" "$unit" >"$home/systemd/${unit##*/}"
done

echo "installed $("$home/bin/jstorm" --version) in $home"
echo "Daemons that run now are unchanged until you restart them. First run: $home/bin/jstorm check"
