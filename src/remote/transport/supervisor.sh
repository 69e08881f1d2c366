# Feeds requests to a worker shell. When they end, for whatever reason, it stops the worker's
# command and removes the session's folder. Needs kk_mark, kk_name and kk_base.
kk_tmp=
case $kk_base in "~" | "~/"*) kk_base=$HOME${kk_base#?} ;; esac
[ -z "$kk_base" ] || (umask 077; mkdir -p "$kk_base") 2>/dev/null
for kk_base in "$kk_base" "$TMPDIR" /var/tmp /tmp "$HOME"; do
    case $kk_base in /*) ;; *) continue ;; esac
    mkdir -m 700 "$kk_base/$kk_name" 2>/dev/null && kk_tmp=$kk_base/$kk_name && break
done
printf '%s%s\n' "$kk_mark" "$kk_tmp"
[ -n "$kk_tmp" ] || exit
exec 2>/dev/null
trap : HUP INT PIPE TERM
{
    trap '' HUP INT PIPE TERM
    cat
    read -r kk_worker <"$kk_tmp/pid" && : >"$kk_tmp/pid" && kk_stop "$kk_worker"
} | {
    /bin/sh
    printf '%sgone\n' "$kk_mark"
}
rm -rf "$kk_tmp"
printf '%sclosed\n' "$kk_mark"
exit
