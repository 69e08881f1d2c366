#!/bin/sh
# Stands in for $SHELL, through which ssh starts a ProxyJump or a ProxyCommand.
# It takes the host's password away from them, so that no jump host is given it.
export SHELL="$KKVARS_SHELL"
unset KKVARS_PASSWORD

# A passphrase or a PIN stays on the controller, and may open the jump host's key too.
if [ -z "$KKVARS_PASSPHRASE$KKVARS_PIN" ]; then
    unset SSH_ASKPASS SSH_ASKPASS_REQUIRE
    [ -z "$KKVARS_SSH_ASKPASS" ] || export SSH_ASKPASS="$KKVARS_SSH_ASKPASS"
    [ -z "$KKVARS_SSH_ASKPASS_REQUIRE" ] || export SSH_ASKPASS_REQUIRE="$KKVARS_SSH_ASKPASS_REQUIRE"
fi
exec "$SHELL" "$@"
