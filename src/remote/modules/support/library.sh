# Functions for the native modules' scripts. A script is sent with only those that it uses.
# Blank lines separate the functions, and each uses only those above it.
# Scripts answer in records: a name and a value, each ended by a NUL.

k_put() { printf '%s\000%s\000' "$1" "$2"; }

# A record of what a command prints.
k_from() {
    printf '%s\000' "$1"
    shift
    "$@"
    set -- $?
    printf '\000'
    return "$1"
}

# All that follows is the last record, and may hold NULs.
k_rest() { printf 'rest\000'; }

# As k_from, but passes on the records in its input first. In a pipeline, the commands run at once.
k_beside() {
    k_name=$1
    shift
    k_said=$("$@" </dev/null)
    cat
    k_put "$k_name" "$k_said"
}

# Records those of the paths that exist.
k_exist() { for k_f; do [ -e "$k_f" ] && k_put exists "$k_f"; done; }

k_has() { command -v "$1" >/dev/null 2>&1; }

# An environment variable, or else $2. The shell's own variables don't count.
k_env() { printenv "$1" || printf %s "$2"; }

# Sets k_p to a path that no program takes for an option.
k_operand() { case $1 in [-!\(]*) k_p=./$1 ;; *) k_p=$1 ;; esac; }

# Whether a program can be started. If not, it records the error's number.
k_runnable() {
    k_errno=2
    case $1 in */*) k_folders=: ;; *) k_folders=$PATH: ;; esac
    while [ -n "$k_folders" ]; do
        k_folder=${k_folders%%:*} k_folders=${k_folders#*:}
        k_file=${k_folder:+$k_folder/}$1
        [ -f "$k_file" ] && [ -x "$k_file" ] && return
        [ -e "$k_file" ] && k_errno=13
    done
    k_put errno $k_errno
    return 1
}

# Each entry starts with //, which no listed name can hold.
k_dialect() {
    if [ -d /proc/sys ] || stat -c %u / >/dev/null 2>&1; then
        k_flag=-c k_fields=//%f:%u:%g:%s:%i:%d:%h:%.9X:%.9Y:%.9Z:%b:%o:%t:%T:%U:%G:%n
    else
        k_flag=-f k_fields=//%Xp:%u:%g:%z:%i:%d:%l:%Fa:%Fm:%Fc:%b:%k:%XHr:%XLr:%Su:%Sg:%N
    fi
}

k_stat() {
    k_dialect
    LC_ALL=C stat $k_flag $k_fields "$@"
}

k_real() {
    readlink -m "$1" 2>/dev/null && return
    [ -e "$1" ] && { readlink -f "$1"; return; }
    # BusyBox takes a dangling link's target from the current folder.
    (cd "$(dirname "$1")" && readlink -f "./${1##*/}" 2>/dev/null) || readlink "$1"
}

# Describes a path, and what it leads to if it is a link. Leaves it in k_p.
k_node() {
    k_put path "$1"
    k_operand "$1"
    if [ -h "$k_p" ]; then
        k_from target readlink "$k_p"
        k_from real k_real "$k_p"
        [ ! -e "$k_p" ] || k_from followed k_stat -L "$k_p"
    elif [ ! -e "$k_p" ]; then
        return 0
    fi
    k_from status k_stat "$k_p"
}

# Describes all that is in the folder $1. $2 and $3 tell find and stat how to treat links; the rest is for find.
k_tree() (
    CDPATH='' cd "$1" || exit
    k_links=$2 k_through=$3
    shift 3
    k_dialect
    LC_ALL=C find . -mindepth 1 $k_links "$@" -exec stat $k_through $k_flag $k_fields {} +
)

# Says that a listing of $1 is incomplete, and names the folders that can't be read. The rest is for find.
k_closed() {
    k_put incomplete ''
    find -H "$@" -type d -exec sh -c '
        for k_f; do [ -r "$k_f" ] || printf "closed\000%s\000" "$k_f"; done' sh {} + 2>/dev/null
}

# Describes the counterparts in $2 of all that is in $1, and names those whose content or target differs.
k_compare() (
    k_dialect
    k_other=$(CDPATH='' cd "$2" 2>/dev/null && pwd) || exit 0
    CDPATH='' cd "$1" || exit
    export LC_ALL=C
    k_from others find . -mindepth 1 $3 -exec sh -c '
        cd "$0" && stat "$@" 2>/dev/null
        exit 0' "$k_other" $k_flag $k_fields {} +
    find . $3 ! -type d -exec sh -c '
        k_links=$1
        shift
        for k_file; do
            if [ -h "$k_file" ] && [ -z "$k_links" ]; then
                [ "$(readlink "$k_file")" = "$(readlink "$0/$k_file")" ]
            else
                [ ! -f "$k_file" ] || { [ -f "$0/$k_file" ] && cmp -s "$k_file" "$0/$k_file"; }
            fi || printf "differs\000%s\000" "$k_file"
        done' "$k_other" "$3" {} +
)

# The folders that making $1 would make, the deepest first.
k_missing() {
    k_folder=$1
    while [ -n "$k_folder" ] && [ ! -e "$k_folder" ]; do
        case /$k_folder in */ | */. | */..) ;; *) k_put missing "$k_folder" ;; esac
        case $k_folder in */*) k_folder=${k_folder%/*} ;; *) k_folder= ;; esac
    done
    [ ! -g "${k_folder:-${1%%[!/]*}.}" ] || k_put setgid ''
}

k_missing_above() { case $1 in */*) k_missing "${1%/*}" ;; esac; }

# The digest by the algorithm $1 of the file $2.
k_sum() {
    if k_has "$1sum"; then "$1sum"; elif k_has "$1"; then "$1"; else openssl dgst "-$1" -r; fi <"$2"
}

# The entry of the group $1. Linux's root, the commonest, needs no process.
k_group() {
    [ "$1" = root ] && [ -d /proc/sys ] && echo root:x:0: && return
    getent group -- "$1" 2>/dev/null && return
    while IFS= read -r k_line; do
        case $k_line in "$1":* | *:*:"$1":*) printf '%s\n' "$k_line" && return ;; esac
    done </etc/group
}

# The line of the user with this number. BusyBox may have no getent.
k_user() { getent passwd "$1" 2>/dev/null || grep "^[^:]*:[^:]*:$1:" /etc/passwd; }

# Removes k_t and k_scratch unless the script clears the trap.
k_tidy() {
    trap 'rm -rf ${k_t:+"$k_t"} ${k_scratch:+"$k_scratch"}' EXIT
    trap 'exit 1' HUP INT TERM
}

# Makes k_scratch, a private folder that lasts as long as the script.
k_workspace() { k_t='' && k_scratch=$(mktemp -d "$KKVARS_TMP/m.XXXXXX") && k_tidy; }

# Copies standard input into k_t, a private file in the folder $1.
k_stage() { k_t=$(mktemp "$1/.kkvars.XXXXXX") && k_tidy && cat >"$k_t"; }

# Renames k_t to $1, and never into it.
k_commit() {
    if [ -d "$1" ]; then
        mv -fT "$k_t" "$1" 2>/dev/null || { rm -f "$1" && mv -f "$k_t" "$1"; }
    else
        mv -f "$k_t" "$1"
    fi && k_t='' && { [ -n "${k_scratch-}" ] || trap - EXIT; }
}

# Gives k_t the owner and group $2 and the SELinux context of the file $1, as far as that is allowed.
k_inherit() {
    { [ -O "$1" ] && [ -G "$1" ] && [ -G "$k_t" ]; } || chown "$2" "$k_t" 2>/dev/null
    [ ! -e /sys/fs/selinux/enforce ] || chcon --reference="$1" "$k_t" 2>/dev/null
    return 0
}

# Gives a new file the SELinux context that the policy has for its name.
k_label() { [ ! -e /sys/fs/selinux/enforce ] || restorecon "$1" 2>/dev/null || :; }
