# What the tools say about addresses, routes and adapters.

# Asking for the route to a public address sends nothing to it.
k_family() {
    k_said=$(ip -$1 -o -force -batch - <<END
addr show
route get $2
route show table local
END
    )
    # BusyBox takes one question at a time.
    [ -n "$k_said" ] || k_said=$(ip -$1 -o addr show; ip -$1 route get $2; ip -$1 route show table local)
    k_put ipv$1 "$k_said"
}
k_family 4 8.8.8.8
k_family 6 2001:4860:4860::8888
k_has ethtool && for k_f in /sys/class/net/*/; do
    k_f=${k_f%/}
    k_f=${k_f##*/}
    k_from "features $k_f" ethtool -k "$k_f"
    k_from "clock $k_f" ethtool -T "$k_f"
done
