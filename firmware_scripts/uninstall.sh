#!/bin/bash
# Remove doorsight's services and programs. dtparam=strict_gpiod stays on a Pi.
#
# Usage: sudo /opt/doorsight/uninstall.sh [--purge]
#   --purge  also erase the settings, keys, bundle, journal and sightings, and remove the services' users and this script

# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

case $* in
"" | --purge) ;;
-h | --help) usage 0 ;;
*) usage 2 >&2 ;;
esac

# The `state` of the settings, read by hand: the program may be gone, the file may have a mistake elsewhere, and
# JetPack's Python has no TOML parser.
state_folder() {
    [[ -f $etc/doorsight.toml ]] || return 0
    python3 -I -X utf8 - "$etc/doorsight.toml" <<'PYTHON'
import ast, pathlib, re, sys
config = pathlib.Path(sys.argv[1])
text = config.read_text("utf-8-sig", "replace")
if found := re.search(r"""^\s*["']?state["']?\s*=\s*(?:("(?:[^"\\\n]|\\.)+")|'([^'\n]+)')""", text, re.MULTILINE):
    print(config.parent / (found[2] or ast.literal_eval(found[1])))
PYTHON
}

# The folder $1 may be one that holds other things too, such as a whole USB stick, so only the door's files go.
erase_state() {
    [[ -d $1 ]] || return 0
    rm -rf -- "$1"/{journal.{sqlite*,lock,mark-*,damaged-*},sightings,newest-bundle.*,last-good.*,had-relay,.*.part}
    rmdir -- "$1" 2>/dev/null || echo "Erased the door's files in $1, and left the rest."
}

remove_users() {
    local user
    [[ -z $root ]] || return 0
    for user in doorsight-relay doorsight-mqtt doorsight-osdp doorsight; do
        ! getent passwd "$user" >/dev/null || userdel "$user" # and the group of that name
    done
}

begin
usual_state=$root/var/lib/doorsight
state=$(state_folder)
state=$(realpath -m "${state:-$usual_state}")
[[ $state == "$root"/* ]] || state=$root$state
for unit in "${units[@]}"; do
    # Stopping comes first: the relay needs its program in order to lock.
    [[ ! -e $unit_folder/$unit ]] || services disable --now "$unit"
    rm -f "$unit_folder/$unit" "$unit_folder/$unit.d/10-common.conf"
    [[ ! -d $unit_folder/$unit.d ]] || rmdir --ignore-fail-on-non-empty "$unit_folder/$unit.d"
done
services daemon-reload
services reset-failed 'doorsight*'
remove_old_setup_folder
rm -rf "$opt"/{releases,current,previous,aim.sh,deploy.sh,update.sh} "$root/var/cache/doorsight" "$root/usr/local/bin/doorsight" "$root/etc/sysusers.d/doorsight.conf"
rm -rf "$root/root/.cache/doorsight" # from sudo doorsight doctor
[[ ! -d $root/root/.cache/pip ]] || find "$root/root/.cache/pip" -name 'doorsight-*.whl' -delete

if [[ $* == --purge ]]; then
    [[ $state == "$usual_state" ]] || erase_state "$state" # first, as only the settings say where it is
    rm -rf "$etc" "$usual_state"{,-osdp} "$opt" "$root/run/doorsight-install.lock"
    remove_users
    echo "Removed doorsight and all of its data."
else
    echo "Removed doorsight. $etc and $state hold personal data: $0 --purge erases them."
fi
