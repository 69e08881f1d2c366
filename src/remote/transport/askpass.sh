#!/bin/sh
# Answers the questions of ssh from files in a private folder. It never accepts a host key.
case $1 in
    *yes/no*) echo no ;;
    *passphrase*) cat "$KKVARS_SECRETS/passphrase" ;;
    *) cat "$KKVARS_SECRETS/password" ;;
esac
