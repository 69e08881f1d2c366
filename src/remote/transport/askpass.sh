#!/bin/sh
# Answers the question $1 of ssh. Each KKVARS_ variable that is set names a private file.
# A server words its own questions, and ssh puts "(user@host) " before those.
answer() { [ -z "$1" ] || exec cat "$1"; }

case $1 in
    *yes/no*) exec echo no ;;
    "Enter passphrase for "*) answer "$KKVARS_PASSPHRASE" ;;
    "Enter PIN for '"*) answer "$KKVARS_PIN" ;;
esac
if [ -n "$KKVARS_PASSWORD" ]; then
    case $1 in
        *[Nn]ew*assword* | *[Oo]ne-[Tt]ime*) ;;
        [!\(]*"'s password: ") case $1 in *"$KKVARS_PROMPT"*) answer "$KKVARS_PASSWORD" ;; esac ;;
        # A second question of the server's is for a second factor.
        *"$KKVARS_PROMPT"*) mkdir "$KKVARS_PASSWORD.given" 2>/dev/null && answer "$KKVARS_PASSWORD" ;;
    esac
fi
printf '%s\n' "$1" >"$KKVARS_UNANSWERED"
exit 1
