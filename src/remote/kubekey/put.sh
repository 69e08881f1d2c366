# Writes standard input to $dest with $mode, in one step.
if [ -d "$dest" ]; then
    printf '%s is a folder; end dest with / to copy into it\n' "$dest" >&2
    exit 1
fi
case $dest in /*) ;; *) dest=./$dest ;; esac
if [ -e "$dest" ] && [ ! -f "$dest" ]; then
    printf '%s is not a regular file, so it is not replaced\n' "$dest" >&2
    exit 1
fi
mkdir -p "${dest%/*}/" && draft=$(mktemp "${dest%/*}/.kkvars.XXXXXX") || exit

# KubeKey uploads a file as the user who logs in, so it is theirs. Some file systems have no owners.
[ -z "$SUDO_UID" ] || chown "$SUDO_UID:$SUDO_GID" "$draft" 2>/dev/null
cat >"$draft" && chmod "$mode" "$draft" && mv -f "$draft" "$dest" && exit
rm -f "$draft"
exit 1
