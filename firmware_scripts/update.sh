#!/bin/bash
# Update doorsight to this checkout. The old version runs until the new one is ready, and again if the new one fails.
#
# Usage: sudo firmware_scripts/update.sh [--wheels DIR] [--gpu-wheel FILE]
#        sudo firmware_scripts/update.sh --rollback
#   --wheels DIR      install from this folder, without the network
#   --gpu-wheel FILE  another onnxruntime-gpu wheel than the one in use
#   --rollback        go back to the version before the last update

# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

rollback=
while (($#)); do
    case $1 in
    --wheels) need_value "$@" && wheels=$2 && shift ;;
    --gpu-wheel) need_value "$@" && gpu_wheel=$2 && shift ;;
    --rollback) rollback=yes ;;
    -h | --help) usage 0 ;;
    *) usage 2 >&2 ;;
    esac
    shift
done

begin
need_install
if [[ -z $rollback ]]; then
    build_release
    switch_to "$release"
elif [[ -e $opt/previous ]]; then
    switch_to "$(realpath "$opt/previous")"
    rm "$opt/previous" # so that a second rollback can't bring the bad version back
    prune_releases
else
    echo "There is no earlier version to go back to."
fi
echo "In use: $("$opt/current/bin/doorsight" --version), from $(realpath "$opt/current")."
