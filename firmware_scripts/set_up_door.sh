#!/bin/bash
# Set a board up as a door of this site, or bring it up to date. Run it on the workstation, in the site's folder.
# It copies this checkout and the door's keys over ssh, runs install.sh there, and gives sync the door's address.
# It ends once the door and its lock are ready.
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

address=$name=tcp://$host:5556
patience=300 # seconds, in which a Pi restarts and times its models

parcel=$(mktemp -d /tmp/doorsight.XXXXXX) # short enough for a socket's path
listener=

# One login serves all the commands.
on_board() {
    ssh -o ControlMaster=auto -o ControlPath="$parcel/ssh" -o ControlPersist=10 -o ServerAliveInterval=10 "$@"
}

clean_up() {
    set +e
    trap '' HUP INT PIPE
    [[ -z $listener ]] || kill "$listener" 2>/dev/null
    on_board -O exit -- "$board" 2>/dev/null
    rm -rf "$parcel"
}

install_on_board() {
    local folder
    folder=$(on_board -n -- "$board" "mktemp -d /tmp/doorsight-setup.XXXXXX" | tail -n 1)
    [[ $folder == /tmp/doorsight-setup.* ]] || die "Can't make a folder on $board."
    # This waits for its input to close, so it deletes the keys and faces however the script or the connection ends.
    exec 3> >(on_board -- "$board" "cat; rm -rf $folder" >/dev/null 2>&1)
    COPYFILE_DISABLE=1 tar -c -f - --exclude __pycache__ -C "$parcel" keys \
        -C "$checkout" README.md pyproject.toml doorsight edge export firmware_scripts trainer |
        on_board -- "$board" "tar -x -m -f - -C $folder"
    on_board -q -t -- "$board" "$(printf '%q ' sudo "$folder/firmware_scripts/install.sh" --keys "$folder/keys" --reboot "$@")"
    # If the board is about to restart, this lasts until it has gone down.
    on_board -n -- "$board" "rm -rf $folder; ! systemctl is-active -q doorsight-reboot.timer || sleep 60" 2>/dev/null || true
    exec 3>&-
}

# Succeed when the door's status says that its lock works, or that it has none.
await_door() {
    local status deadline=$((SECONDS + patience))
    mkfifo "$parcel/statuses"
    doorsight listen --json --keys "$parcel/keys/listen.client" "$address" >"$parcel/statuses" 2>/dev/null &
    listener=$!
    while ((SECONDS < deadline)) && read -r -t $((deadline - SECONDS + 1)) status; do
        case $status in
        *'"camera":"connecting"'*) ;;
        *'"lock":"ok"'* | *'"lock":"none"'*) return 0 ;;
        *'"lock":"failed"'*) break ;;
        esac
    done <"$parcel/statuses"
    return 1
}

trap clean_up EXIT
doorsight keys --door "$name" --copy-to "$parcel/keys" >/dev/null
cp door.bundle "$parcel/keys"
install_on_board "$@"

echo "Waiting for $name and its lock."
is_ready=yes
await_door || is_ready=
# Other doors may be waiting for their turn, so sync's verdict on the whole site is not this script's.
doorsight sync "$address" || echo "$name is installed. For the rest, see above, and run 'doorsight sync'."
[[ -n $is_ready ]] || die "$name is not ready: run 'sudo doorsight doctor' on $board."
