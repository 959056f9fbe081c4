#!/bin/bash
# Record what the door sees and says, for aiming its camera. Meanwhile the door is off, and opens for nobody.
#
# Usage: sudo /opt/doorsight/aim.sh FILE.mp4 [SECONDS]
#   SECONDS  how long to record, unless Ctrl-C ends it sooner; 60 by default

# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || usage 0
[[ ($# == 1 || $# == 2) && ${2:-60} =~ ^[1-9][0-9]{0,3}$ ]] || usage 2 >&2
[[ ! -e $1 && ! -L $1 ]] || die "$1 exists already: delete it, or record to another name."

begin
need_install
[[ -e $etc/door.bundle ]] || die "The door has no bundle yet: run deploy.sh first."
scratch=$(mktemp -d /tmp/doorsight-aim-XXXXXX)
was_running=
if services is-active --quiet doorsight.service || services is-enabled --quiet doorsight.service; then
    was_running=yes
fi
trap 'rm -rf "$scratch"; [[ -z $was_running ]] || services start doorsight.service' EXIT
trap : INT # Ctrl-C is for the recording

services stop doorsight.service
echo "Walk up to the door. Ctrl-C ends the recording."
# Its events go where no subscriber listens, and its journal is not the door's.
timeout --foreground --preserve-status "${2:-60}" "$opt/current/bin/doorsight" run "$etc/door.bundle" \
    --config "$etc/doorsight.toml" --bind "ipc://$scratch/events" --state "$scratch" --record "$1"
[[ -e $1 ]] || die "The camera gave no picture: sudo doorsight doctor says why."
[[ -z ${SUDO_UID:-} ]] || chown -h -- "$SUDO_UID" "$1"
echo "Recorded $1. It shows faces and names: delete it when you are done."
