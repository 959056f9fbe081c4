#!/bin/bash
# Update doorsight to this checkout. The old version runs until the new one is ready, and again if the new one fails.
#
# Usage: sudo firmware_scripts/update.sh [--keys DIR] [--wheels DIR] [--gpu-wheel FILE]
#        sudo /opt/doorsight/update.sh --rollback
#   --keys DIR        also take this door's files from `doorsight keys`
#   --wheels DIR      install from this folder, without the network
#   --gpu-wheel FILE  another onnxruntime-gpu wheel than the one in use
#   --rollback        go back to the version before the last update

# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

rollback=
keys=
arguments=("$@")
while (($#)); do
    case $1 in
    --keys) need_value "$@" && keys=$2 && shift ;;
    --wheels) need_value "$@" && wheels=$2 && shift ;;
    --gpu-wheel) need_value "$@" && gpu_wheel=$2 && shift ;;
    --rollback) rollback=yes ;;
    -h | --help) usage 0 ;;
    *) usage 2 >&2 ;;
    esac
    shift
done

if [[ -n $keys ]]; then
    need_install
    [[ -e $here/install.sh ]] || die "This needs the project's folder: run set_up_door.sh on the workstation."
    exec "$here/install.sh" "${arguments[@]}" # which changes the keys and the version together, or neither
fi
begin
need_install
if [[ -z $rollback ]]; then
    build_release
    keep_board_scripts
    switch_to "$release"
elif [[ -e $opt/previous ]]; then
    switch_to "$(realpath "$opt/previous")"
    rm "$opt/previous" # so that a second rollback can't bring the bad version back
    prune_releases
else
    echo "There is no earlier version to go back to."
fi
echo "In use: $("$opt/current/bin/doorsight" --version), from $(realpath "$opt/current")."
