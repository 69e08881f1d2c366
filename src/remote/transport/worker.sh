# Runs requests. Needs kk_mark and KKVARS_TMP. The supervisor empties the pid file when the session ends.
# Writing in place needs no more room on the disk.
echo $$ 1<>"$KKVARS_TMP/pid"

# The login's own, which a task may replace.
kk_path=$PATH

# After become, the login's home may be closed to this user.
[ -r . ] || cd "$KKVARS_TMP"

# A reply is: output, mark and status, late output, mark, errors, mark.
# These errors are kept in memory, since the one to report may be that the disk is full.
kk_run() {
    [ -s "$KKVARS_TMP/pid" ] || exit
    { kk_errors=$(exec 2>&1 >&4 4>&-; eval "set --; $1"); } 4>&1
    printf '%s%s\n%s\n' "$kk_mark" $? "$kk_mark"
    [ -z "$kk_errors" ] || printf '%s\n' "$kk_errors"
    kk_finish
}

# The script writes to pipes of its own, so that what it leaves running can't write into a later reply.
# They stay open if the controller is lost.
kk_run_apart() {
    [ -s "$KKVARS_TMP/pid" ] || exit
    {
        {
            (eval "set --; $1") 2>&1 >&4 4>&-
            printf '%s%s\n' "$kk_mark" $? >&4
        } | {
            kk_copy >"$KKVARS_TMP/errors" && exit
            cat >/dev/null
            [ ! -d "$KKVARS_TMP" ] || printf '%sfull\n' "$kk_mark" >&4
        }
    } 4>&1 | { cat || exec cat >/dev/null; }
    printf '%s\n' "$kk_mark"
    [ ! -s "$KKVARS_TMP/errors" ] || cat "$KKVARS_TMP/errors"
    kk_finish
}

# As cat, but it starts no process for the usual input, which is empty.
kk_copy() {
    if IFS= read -r kk_line; then printf '%s\n' "$kk_line" && cat; else printf %s "$kk_line"; fi
}

# watch.sh replaces this, in a shell that can go out of date.
kk_look() { :; }

# A task that cleans up temporary files may have removed the folder.
kk_finish() {
    kk_change=
    if [ -s "$KKVARS_TMP/pid" ]; then kk_look; else kk_change=spent; fi
    printf '%s%s\n' "$kk_mark" "$kk_change"
}

# Stores the next $1 bytes. All must be consumed even on a full disk, or they would be run.
kk_receive() {
    printf '%s\n' "$kk_mark"
    { head -c "$1" || kill -s KILL $$; } | { cat 2>&1 >"$KKVARS_TMP/input" || { cat >/dev/null; false; }; }
    printf '%s%s\n' "$kk_mark" $?
}
