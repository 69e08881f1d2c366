# Notices changes to what a login, sudo or su reads, which this shell would never see. Needs kk_user.

# What is read once for a connection, and what is read for each shell on it.
kk_login_files='/etc/environment /etc/default/locale /etc/locale.conf /etc/login.defs
    /etc/security/pam_env.conf /etc/security/group.conf /etc/security/limits.conf /etc/security/limits.d/*'
kk_shell_files="/etc/sudoers /etc/sudoers.d/* /etc/pam.d/su* /etc/pam.d/common-session* /etc/pam.d/system-auth
    /etc/profile /etc/profile.d/* /etc/bash.bashrc /etc/bashrc /etc/zshenv /etc/zsh/zshenv
    $HOME/.bashrc $HOME/.bash_profile $HOME/.profile $HOME/.zshenv $HOME/.ssh/environment"

# A folder's time tells of the files that come and go.
kk_watched=
for kk_file in $kk_login_files $kk_shell_files /etc/passwd /etc/group \
    /etc /etc/default /etc/security/limits.d /etc/sudoers.d /etc/profile.d $HOME $HOME/.ssh; do
    [ ! -e "$kk_file" ] || kk_watched="$kk_watched $kk_file"
done

# The line of /dev/null parts the two kinds.
kk_state() {
    true >"$KKVARS_TMP/seen"
    grep -Fw -e "${kk_user:-$LOGNAME}" -e "${SUDO_USER:-$LOGNAME}" /etc/passwd /etc/group
    cksum $kk_login_files /dev/null $kk_shell_files
}
kk_first=$(kk_state)

# Groups that come from a directory such as LDAP change without any file, and each sudo or su asks for them.
kk_groups=
[ -z "$kk_user" ] || while read -r kk_database kk_sources; do
    [ "$kk_database" = group: ] || continue
    case ${kk_sources%%#*} in *sss* | *ldap* | *winbind* | *nis* | *centrify*) kk_groups=$(id -G -- "$kk_user") ;; esac
done </etc/nsswitch.conf

# Sets kk_change. Without a directory, it starts no process unless one of the files is new.
kk_look() {
    kk_look_at_files
    case $kk_groups/$kk_change in /* | */shell | */login) return ;; esac
    if [ "$(id -G -- "$kk_user")" = "$kk_groups" ]; then kk_change=${kk_change:-directory}; else kk_change=shell; fi
}

kk_look_at_files() {
    for kk_file in $kk_watched; do
        [ "$KKVARS_TMP/seen" -nt "$kk_file" ] && continue
        kk_now=$(kk_state)
        if [ "$kk_now" = "$kk_first" ]; then
            kk_change=elsewhere
        elif [ "${kk_now%%/dev/null*}" = "${kk_first%%/dev/null*}" ]; then
            kk_change=shell
        else
            kk_change=login
        fi
        return
    done
}
