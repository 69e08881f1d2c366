# Functions that tell whether a signal ended a program. They follow the rules of library.sh.
# A shell gives the signal N the same status as an exit with 128 + N, and is silent after SIGINT and SIGPIPE.
# So there are several ways to run the program, whose input, output and errors are 6, 4 and 5. Each way
# sets k_status, and prints a remark if a signal ended it.

# A shell describes every end of a background job. bash needs job control for that, under which
# the wait also ends when the job is only stopped.
k_as_job() {
    set -m 2>/dev/null
    (exec "$@" <&6 >&4 2>&5 4>&- 5>&- 6<&-) &
    while wait $!; k_status=$?; [ $k_status -gt 128 ] && kill -0 $! 2>/dev/null; do
        : >"$k_remark"
        command -p sleep 1
    done
    jobs
}

# dash makes a job ignore two signals, which GNU's env can undo. env would take a name with = for a variable.
k_through_env() {
    case $1 in *=*) set -- /bin/sh -c 'exec "$@"' sh "$@" ;; esac
    k_as_job /usr/bin/env --default-signal=INT,QUIT "$@"
}

# BusyBox has no such env, but its time names the signal.
k_through_time() {
    k_said=$(command -p time -f '' /bin/sh -c 'exec "$@" <&6 >&4 2>&5 4>&- 5>&- 6<&-' sh "$@" 2>&1)
    k_status=$?
    case $k_said in *"by signal "*) k_said=${k_said##*by signal } ;; *) return ;; esac
    k_status=$((128 + ${k_said%%[!0-9]*}))
    echo signal
}

# The last resort.
k_in_front() {
    (exec "$@" <&6 >&4 2>&5 4>&- 5>&- 6<&-)
    k_status=$?
}

# Runs a program by k_way, and succeeds if a signal ended it.
k_signalled() {
    k_remark=$KKVARS_TMP/remark
    true 2>/dev/null >"$k_remark" || k_remark=/dev/null
    $k_way "$@" 4>&1 5>&2 6<&0 >>"$k_remark" 2>&1
    [ $k_status -gt 128 ] && read -r k_said <"$k_remark" || return
    # A job that exited may be described too, as in "Done(141)".
    case $k_said in *"($k_status)"*) return 1 ;; esac
}

# Sets k_way to the first that works on this host, which the session remembers.
k_choose_way() {
    read -r k_way <"$KKVARS_TMP/way" && return
    for k_way in k_through_env k_as_job k_through_time k_in_front; do
        (k_signalled /bin/sh -c 'kill -s INT $$') </dev/null >/dev/null && break
    done
    echo $k_way >"$KKVARS_TMP/way"
}

# Whether a signal could have left no remark. A full disk takes none.
k_in_doubt() {
    case $k_way$k_status in k_in_front130 | k_in_front141) return 0 ;; esac
    [ $k_status -gt 128 ] && [ $k_status -le 192 ] && ! echo >"$KKVARS_TMP/remark"
}

# Runs a program and exits as it did, after the words $1 if a signal ended it, or $2 if that can't be told.
k_watch() {
    k_signal_words=$1 k_doubt_words=$2
    shift 2
    k_choose_way 2>/dev/null
    if k_signalled "$@"; then
        printf %s "$k_signal_words" >&2
    elif k_in_doubt 2>/dev/null; then
        printf %s "$k_doubt_words" >&2
    fi
    exit $k_status
}
