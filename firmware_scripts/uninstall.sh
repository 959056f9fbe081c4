#!/bin/bash
# Remove doorsight's services and programs. Its system users stay, as does dtparam=strict_gpiod on a Pi.
#
# Usage: sudo firmware_scripts/uninstall.sh [--purge]
#   --purge  also erase the settings, keys, bundle, journal and sightings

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
    rm -rf -- "$1"/{journal.{sqlite*,lock,mark-*,damaged-*},sightings,newest-bundle.*,last-good.bundle*,.*.part}
    rmdir -- "$1" 2>/dev/null || echo "Erased the door's files in $1, and left the rest."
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
rm -rf "$opt" "$root/var/cache/doorsight" "$root/usr/local/bin/doorsight" "$root/etc/sysusers.d/doorsight.conf"

if [[ $* == --purge ]]; then
    [[ $state == "$usual_state" ]] || erase_state "$state" # first, as only the settings say where it is
    rm -rf "$etc" "$usual_state"
    echo "Removed doorsight and all of its data."
else
    echo "Removed doorsight. $etc and $state hold personal data: --purge erases them."
fi
