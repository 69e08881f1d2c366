# Runs the job in folder $1 for at most $2 seconds. Its status file appears when all is over.
KKVARS_TMP=$1
kk_path=$PATH
PATH=$PATH:/usr/bin:/bin
started=$(date +%s.%N)
{
    (PATH=$kk_path; . "$1/script") <"$1/input" >>"$1/output" 2>>"$1/errors"
    exit
} &
job=$!
echo $job >"$1/pid"
{ sleep "$2" && : >"$1/expired" && kk_stop $job; } &
timer=$!
wait $job
status=$?
[ ! -f "$1/expired" ] || status=expired
kk_stop $timer
rm -rf "$1/script" "$1/input" "$1/arguments" "$1/code" "$1/pid"
echo "$status $started $(date +%s.%N)" >"$1/ending"
mv "$1/ending" "$1/status"
