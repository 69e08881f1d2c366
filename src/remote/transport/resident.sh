# Starts and asks the programs that resident.rs describes. $1 is always a resident's number.

# The resident holds both ends of its pipes, so they close only when it ends.
kk_settle() {
    set -- "$KKVARS_TMP/resident$1" "$2"
    mkfifo "$1.requests" "$1.answers" || return
    { (eval "set --; $2") </dev/null >/dev/null 2>&1 & } 5<>"$1.requests" 6<>"$1.answers"
}

kk_dismiss() {
    [ ! -p "$KKVARS_TMP/resident$1.requests" ] || echo 1<>"$KKVARS_TMP/resident$1.requests"
}

# Opening one end of a pipe waits for the other, so descriptor 5 stands in for a resident that has ended.
kk_ask() {
    set -- "$KKVARS_TMP/resident$1"
    [ -p "$1.requests" ] && [ -p "$1.answers" ] || return
    exec 5<>"$1.requests" 6>"$1.requests"
    exec 5<>"$1.answers" 7<"$1.answers"
    exec 5>&-
    cat >&6
    read -r kk_line <&7 && echo "$kk_line" && read -r kk_line <&7 && head -c "$kk_line" <&7
}
