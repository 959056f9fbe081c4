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

begin
for unit in "${units[@]}"; do
    # Stopping comes first: the relay needs its program in order to lock.
    [[ ! -e $unit_folder/$unit ]] || services disable --now "$unit"
    rm -f "$unit_folder/$unit" "$unit_folder/$unit.d/10-common.conf"
    [[ ! -d $unit_folder/$unit.d ]] || rmdir --ignore-fail-on-non-empty "$unit_folder/$unit.d"
done
services daemon-reload
rm -rf "$opt" "$root/var/cache/doorsight" "$root/usr/local/bin/doorsight" "$root/etc/sysusers.d/doorsight.conf"

if [[ $* == --purge ]]; then
    rm -rf "$etc" "$root/var/lib/doorsight"
    echo "Removed doorsight and all of its data."
else
    echo "Removed doorsight. $etc and $root/var/lib/doorsight hold personal data: --purge erases them."
fi
