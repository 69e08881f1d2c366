# Feeds requests to a worker shell, and removes the session's folder when they end. If they end
# in kk_mark, it first stops the worker's command. Otherwise the controller was lost, and the
# command may finish, since half an install can be past repair. Needs kk_mark, kk_name and
# kk_base, and the system's temporary folders as its arguments.
kk_tmp=
case $kk_base in "" | /*) ;; *) kk_base=$PWD/$kk_base ;; esac
[ -z "$kk_base" ] || (umask 077; mkdir -p "$kk_base") 2>/dev/null

# Prints why each place that it passes over won't do. A full disk may still take a folder.
for kk_base in "$kk_base" "$TMPDIR" "$@" "$HOME"; do
    case $kk_base in /*) ;; *) continue ;; esac
    mkdir -m 700 "$kk_base/$kk_name" 2>&1 || continue
    echo 2>/dev/null >"$kk_base/$kk_name/pid" && kk_tmp=$kk_base/$kk_name && break
    printf 'the disk of %s is full\n' "$kk_base"
    rm -rf "$kk_base/$kk_name"
done
printf '%s%s\n' "$kk_mark" "$kk_tmp"
[ -n "$kk_tmp" ] || exit
exec 2>/dev/null
trap : HUP INT PIPE TERM
{
    trap '' HUP INT PIPE TERM
    if [ -p /dev/fd/3 ] && [ -w /dev/fd/3 ] && command -v tee >/dev/null && command -v tail >/dev/null; then
        kk_end=$(tee /dev/fd/3 | tail -c ${#kk_mark})
    else
        cat
        kk_end=$kk_mark
    fi 3>&1
    read -r kk_worker <"$kk_tmp/pid" && : >"$kk_tmp/pid" && [ -n "$kk_worker" ] &&
        [ "$kk_end" = "$kk_mark" ] && kk_stop "$kk_worker"
} | {
    /bin/sh
    printf '%sgone\n' "$kk_mark"
}
rm -rf "$kk_tmp"
printf '%sclosed\n' "$kk_mark"
exit
