# Waits for the end of its input, which also comes when the test is killed. It then ends every
# process that carries the sandbox's mark ($1) in its environment, and removes the folder ($2).
read -r _
while pids=$(grep -lszxF -- "$1" /proc/[0-9]*/environ | cut -d/ -f3); [ -n "$pids" ]; do
    kill -KILL $pids
    sleep 0.05
done
[ -e "$2/keep" ] || rm -rf -- "$2"
