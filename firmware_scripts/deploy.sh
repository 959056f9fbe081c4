#!/bin/bash
# Check a bundle, hand it to the door, and wait until the door runs it. There is no restart.
#
# Usage: sudo /opt/doorsight/deploy.sh BUNDLE

# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || usage 0
(($# == 1)) || usage 2 >&2
[[ -f $1 ]] || die "$1 is not a file: name the bundle that 'doorsight train' wrote."

patience=120 # seconds

# The door's words from its refusal of a bundle on, if its status $1 has one.
refusal_in() {
    [[ $1 != *"was refused"* ]] || echo "${1#*was refused}"
}

begin
need_install
incoming=$etc/incoming.bundle
trap 'rm -f "$incoming"' EXIT
install -m 600 -- "$1" "$incoming"
check_bundle "$opt/current" "$incoming" "$etc/doorsight.toml" ||
    die "$1 was refused; the door keeps the bundle that it has."
id=$("$opt/current/bin/doorsight" inspect --json "$incoming" |
    python3 -I -c 'import json, sys; print(json.load(sys.stdin.buffer)["id"])')
earlier_refusal=$(refusal_in "$(door_status)")
share "$incoming"
sync "$incoming"
mv -T "$incoming" "$etc/door.bundle"
lend_bundle
sync "$etc"
services start doorsight.service || die "$1 is in place, but the door does not start: see journalctl -u doorsight."

# The check above used the settings on the disk. Only the door knows what it makes of the file.
for ((SECONDS = 0; SECONDS < patience; )); do
    status=$(door_status)
    refusal=$(refusal_in "$status")
    if [[ $status == "Bundle $id,"* ]] && services is-active --quiet doorsight.service; then
        echo "Deployed $1. The door says: $status"
        exit
    elif [[ -n $refusal && $refusal != "$earlier_refusal" ]]; then
        break
    fi
    sleep 0.2
done
die "The door does not run $1, so whoever it removes can still get in. The door says: ${status:-nothing}" \
    "If you have changed its settings, run sudo systemctl restart doorsight, and deploy again."
