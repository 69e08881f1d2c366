# What the tools say about mounts, disks and volumes.

# A network file system whose server is gone would never answer.
k_sizes() {
    set --
    # The shell reads a byte at a time, so it is given only the lines that matter.
    while read -r k_device k_point k_line; do
        case $k_point in *\\*) k_point=$(printf "$(printf %s "$k_point" | sed 's/%/%%/g')") ;; esac
        set -- "$@" "$k_point"
    done <<END
$(grep -E '^(/|[^ ]*:/)' /proc/mounts)
END
    k_timeout=
    k_has timeout && k_timeout="timeout -s KILL $k_seconds"
    $k_timeout stat -f -c '%S %s %b %a %c %d %n' "$@"
}
k_from sizes k_sizes
[ -d /dev/disk/by-uuid ] && k_from uuids lsblk -rnpo NAME,UUID
k_has lspci && k_from pci lspci -D
if k_has sg_inq; then
    k_put sg_inq ''
    for k_f in /sys/block/*/device; do
        k_f=${k_f%/*}
        k_from "inquiry ${k_f##*/}" sg_inq "/dev/${k_f##*/}"
    done
fi
if k_has vgs && [ "$(id -u)" = 0 ]; then
    k_report() { k_beside "$1" "$1" --noheadings --nosuffix --units g --separator ,; }
    k_report vgs </dev/null | k_report lvs | k_report pvs
fi
