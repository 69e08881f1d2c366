# Ends the descendants of process $1. A daemon has left the tree, so it lives on.
kk_children() {
    if [ -r "/proc/$1/task/$1/children" ]; then
        for kk_list in /proc/"$1"/task/*/children; do
            read -r kk_pids <"$kk_list"
            echo "$kk_pids"
        done
    else
        ps -A -o pid= -o ppid= | while read -r kk_pid kk_parent; do
            [ "$kk_parent" != "$1" ] || echo "$kk_pid"
        done
    fi
}
kk_freeze() {
    for kk_child in $(kk_children "$1"); do
        kill -s STOP "$kk_child"
        echo "$kk_child"
        kk_freeze "$kk_child"
    done
}
kk_stop() {
    set -- $(kk_freeze "$1")
    [ $# = 0 ] || { kill -s TERM "$@"; kill -s CONT "$@"; }
}
