#!/bin/bash
# Set a board up as a door of this site, or bring it up to date. Run it on the workstation, in the site's folder.
# It copies this checkout and the door's keys over ssh, runs install.sh there, and gives sync the door's address.
#
# Usage: firmware_scripts/set_up_door.sh NAME [USER@]HOST [OPTION...]
#   NAME       the door's; its key is made if it has none
#   HOST       the board, where USER may use sudo
#   OPTION     for install.sh, such as --pin 17 --active high, --camera SOURCE or --replace-keys

# macOS has bash 3.2 and no GNU tools, so this does without common.sh.
set -euo pipefail

die() {
    echo "Error: $*" >&2
    exit 1
}

if (($# < 2)) || [[ $1 == -* || $2 == -* ]]; then
    sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
    [[ ${1:-} == -h || ${1:-} == --help ]] || exit 2
    exit
fi
name=$1 board=$2
shift 2
checkout=$(cd "$(dirname "$0")/.." && pwd)
[[ -f keys/signing.pub && -f door.bundle ]] ||
    die "This is not a site's folder: go to the one where 'doorsight keys' and then 'doorsight train' have run."
host=$(ssh -G "$board" | awk '$1 == "hostname" { print $2 }') # as ssh's settings resolve it
[[ $host != *:* ]] || host="[$host]"

parcel=$(mktemp -d)
trap 'rm -rf "$parcel"' EXIT
doorsight keys --door "$name" --copy-to "$parcel/keys" >/dev/null
cp door.bundle "$parcel/keys"

folder=doorsight-setup # in USER's home. One name, so that a run which was cut leaves nothing for long
COPYFILE_DISABLE=1 tar -c -f - --exclude __pycache__ -C "$parcel" keys \
    -C "$checkout" README.md pyproject.toml doorsight edge export firmware_scripts trainer |
    ssh -- "$board" "rm -rf $folder && mkdir -m 700 $folder && tar -x -f - -C $folder"
install=$(printf '%q ' sudo "$folder/firmware_scripts/install.sh" --keys "$folder/keys" --reboot "$@")
ssh -t -- "$board" "trap 'sudo rm -rf $folder' EXIT; $install"

# Other doors may be waiting for their turn, so sync's verdict on the whole site is not this script's.
doorsight sync "$name=tcp://$host:5556" || echo "$name is installed. For the rest, see above, and run 'doorsight sync'."
