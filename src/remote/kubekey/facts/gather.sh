# Prints the sources of facts, with a NUL between them. The last three are optional.
uname -s && uname -n && uname -m && uname -r || exit
printf '\0'
cat /etc/os-release || exit
printf '\0'
cat /proc/cpuinfo || exit
printf '\0'
cat /proc/meminfo || exit
printf '\0'
lsblk -J -b -o NAME,SIZE,TYPE,MOUNTPOINT,FSTYPE,MODEL
printf '\0'
lvs --reportformat json -o lv_name,vg_name,lv_path,lv_dm_path
printf '\0'
[ -z "$wants_gpus" ] || lspci -mm -nn
exit 0
