#!/bin/bash
# Check a bundle and hand it to the door, which takes it up without a restart.
#
# Usage: sudo firmware_scripts/deploy.sh BUNDLE

# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || usage 0
(($# == 1)) || usage 2 >&2
[[ -f $1 ]] || die "$1 is not a file: name the bundle that 'doorsight train' wrote."

begin
need_install
incoming=$etc/incoming.bundle
trap 'rm -f "$incoming"' EXIT
install -m 600 -- "$1" "$incoming"
check_door "$opt/current" "$incoming" || die "$1 was refused; the door keeps the bundle that it has."
share "$incoming"
sync "$incoming"
mv -T "$incoming" "$etc/door.bundle"
sync "$etc"
services start doorsight.service
echo "Deployed $1."
