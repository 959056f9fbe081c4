# shellcheck shell=bash
# What the scripts here share. With DOORSIGHT_ROOT set, they work inside that folder and touch nothing else.

set -euo pipefail
umask 022

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=${DOORSIGHT_ROOT:+$(realpath -m "$DOORSIGHT_ROOT")}
opt=$root/opt/doorsight
etc=$root/etc/doorsight
unit_folder=$root/etc/systemd/system
units=(doorsight.service doorsight-relay.service doorsight-mqtt.service doorsight-osdp.service)
board_scripts=(common.sh aim.sh deploy.sh uninstall.sh update.sh) # kept in $opt
wheels=
gpu_wheel=

die() {
    echo "Error: $*" >&2
    exit 1
}

# Print the comment at the top of the script, and exit with $1.
usage() {
    sed -n '2,/^$/s/^# \?//p' "$0"
    exit "$1"
}

need_value() {
    [[ -n ${2:-} ]] || die "$1 needs a value: see $0 --help."
}

begin() {
    [[ -n $root || $EUID == 0 ]] || die "This changes the system: run it with sudo."
    mkdir -p "$root/run"
    exec 9>"$root/run/doorsight-install.lock"
    flock -n 9 || die "Another doorsight script is at work: wait until it ends."
}

# Run the function $1 however the script ends. A terminal that has closed must not cut it short.
at_exit() {
    # shellcheck disable=SC2064
    trap "set +e; trap '' HUP INT PIPE; $1" EXIT
}

# A set-up of 0.2.0 that was cut left keys and a bundle in the user's home.
remove_old_setup_folder() {
    [[ -z $root && -n ${SUDO_USER:-} ]] || return 0
    local folder
    folder=$(getent passwd "$SUDO_USER" | cut -d: -f6)/doorsight-setup
    [[ $here == "$folder"/* || ! -d $folder/keys ]] || rm -rf "$folder"
}

need_install() {
    [[ -x $opt/current/bin/doorsight ]] || die "doorsight is not installed: run install.sh first."
}

# Run a program that changes the system. A scratch root has only those that are put into it, if any.
system() {
    if [[ -z $root ]]; then
        "$@"
    elif [[ -x $root/usr/bin/$1 ]]; then
        "$root/usr/bin/$1" "${@:2}"
    fi
}

services() {
    system systemctl "$@"
}

# Let the services read a file, and no one else.
share() {
    chmod u+rw,g=rX,o= "$1"
    [[ $EUID != 0 ]] || chgrp "$(awk -F: '$1 == "doorsight" { print $3 }' "$root/etc/group")" "$1"
}

# Point the link $2 at $1 in one step.
relink() {
    ln -sfn "$1" "$2.new"
    mv -T "$2.new" "$2"
}

# Move the bundle behind a link, to the one folder here in which the door may write: an erasure must reach it too.
lend_bundle() {
    install -d "$etc/bundle"
    share "$etc/bundle"
    chmod g+w "$etc/bundle"
    [[ -f $etc/door.bundle && ! -L $etc/door.bundle ]] || return 0
    ln -fT "$etc/door.bundle" "$etc/bundle/.new"
    mv -T "$etc/bundle/.new" "$etc/bundle/door.bundle"
    relink bundle/door.bundle "$etc/door.bundle"
}

# Install this checkout into a new folder, $release, beside the one in use.
build_release() {
    local pip_options=(--quiet --disable-pip-version-check --no-cache-dir) package=
    [[ -d $here/units ]] || die "This needs the project's folder: run set_up_door.sh on the workstation."
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 10) or sys.maxsize < 2**32)' ||
        die "doorsight needs a 64-bit Python 3.10 or later: use 64-bit Pi OS (Bookworm or later) or JetPack 6."
    if [[ -n $wheels ]]; then
        local found=("$wheels"/doorsight-*.whl)
        [[ ${#found[@]} == 1 && -f ${found[0]} ]] ||
            die "$wheels must hold exactly one doorsight wheel: fill an empty folder with 'pip wheel . -w FOLDER'."
        package=${found[0]}
        pip_options+=(--no-index --find-links "$wheels")
    fi
    [[ -z $gpu_wheel || -f $gpu_wheel ]] || die "$gpu_wheel is not a file: name the onnxruntime-gpu wheel."

    mkdir -p "$opt/releases"
    release=$(mktemp -d "$opt/releases/$(date -u +%Y%m%d)-XXXX")
    at_exit prune_releases
    chmod 755 "$release"
    echo "Installing into $release"
    python3 -m venv "$release" || die "Python can't make a virtual environment: run sudo apt install python3-venv."
    if [[ -z $package ]]; then # pip builds in place, and would leave root's files in the user's folder
        package=$release/source
        mkdir "$package"
        cp -r "$here"/../{README.md,pyproject.toml,doorsight,edge,export,trainer} "$package"
    fi
    [[ ! -e $etc/keys/osdp.client && ! -e ${given_keys:-$etc/keys}/osdp.client ]] || package+="[osdp]"
    "$release/bin/pip" install "${pip_options[@]}" "$package" || die "pip failed, as it says above; nothing has changed."
    rm -rf "$release/source"
    install_gpu_runtime "${pip_options[@]}"
    # The GPIO libraries come from the system. Opened only now, so that pip did not settle for its older packages.
    python3 -m venv --without-pip --system-site-packages "$release"
    cp -r "$here/units" "$release/units"
    "$release/bin/doorsight" doctor --only runtime || die "The new version fails its self-check; nothing has changed."
}

# They stay whichever version is in use, so that going back or uninstalling needs no other file.
keep_board_scripts() {
    local script
    for script in "${board_scripts[@]}"; do
        install -m 755 "$here/$script" "$opt/.new"
        mv -T "$opt/.new" "$opt/$script"
    done
}

# The GPU wheel is kept in the release, so that an update does not fall back to the CPU unasked.
install_gpu_runtime() {
    local kept=("$opt"/current/onnxruntime*.whl)
    local wheel=${gpu_wheel:-${kept[0]}}
    [[ -f $wheel ]] || return 0
    cp "$wheel" "$release/"
    "$release/bin/pip" uninstall --quiet --yes onnxruntime
    "$release/bin/pip" install "$@" "$wheel" || die "pip can't install $wheel; nothing has changed."
    # The stock wheel was built for numpy 1, but does not tell pip. OpenCV 4.11 is the last that takes numpy 1.
    "$release/bin/python" -I -c 'import onnxruntime' &>/dev/null ||
        "$release/bin/pip" install "$@" 'numpy<2' 'opencv-python-headless<4.12' ||
        die "$wheel does not load, and pip can't install numpy 1 for it; nothing has changed."
}

prune_releases() {
    local folder
    for folder in "$opt"/releases/*; do
        [[ $folder -ef $opt/current || $folder -ef $opt/previous ]] || rm -rf "$folder"
    done
}

# Make the release $1 the current one, with its own units.
activate() {
    local unit
    sync -f "$1" # a power cut must not leave the link pointing at half-written files
    relink "releases/$(basename "$1")" "$opt/current"
    lend_bundle
    for unit in "${units[@]}"; do
        [[ -e $1/units/$unit ]] || continue # An earlier release may lack a unit.
        install -D -m 644 "$1/units/$unit" "$unit_folder/$unit"
        install -D -m 644 "$1/units/common.conf" "$unit_folder/$unit.d/10-common.conf"
    done
    services daemon-reload
}

# Restart the units given, and succeed if they come up and stay up.
restart() {
    local unit
    (($#)) || return 0
    services restart "$@" || return 1
    [[ -n $root ]] || sleep 10
    for unit; do
        services is-active --quiet "$unit" && [[ $(services show --value -p NRestarts "$unit") -eq 0 ]] || return 1
    done
}

# Go over to the release $1. If it refuses the door's files, or a service that was running fails on it, stay.
switch_to() {
    local unit running=() before
    if [[ ! -e $opt/current ]]; then
        activate "$1"
        return
    fi
    before=$(realpath "$opt/current")
    # Files that the version in use refuses too say nothing against the new one.
    if ! check_all "$1" && check_all "$before" >/dev/null; then
        die "That version refuses this door's settings or bundle; nothing has changed."
    fi
    for unit in "${units[@]}"; do
        if services is-active --quiet "$unit"; then running+=("$unit"); fi
    done
    activate "$1"
    # A relay is not ready until its door answers, so with the door stopped it says nothing about the new version.
    if [[ ${running[0]:-} == doorsight-relay.service ]]; then
        services restart --no-block doorsight-relay.service
        running=("${running[@]:1}")
    fi
    if ! restart "${running[@]}"; then
        undo_changes
        activate "$before"
        restart "${running[@]}" || die "The services fail on both versions: see journalctl -u 'doorsight*'."
        die "A service failed on that version, so the earlier one runs again: see journalctl -u 'doorsight*'."
    fi
    relink "releases/$(basename "$before")" "$opt/previous"
    start_enabled # those that were failing may work now
}

# Called before the earlier version runs again. A script that changes more than the version defines its own.
undo_changes() { :; }

start_enabled() {
    local unit
    for unit in "${units[@]}"; do
        if services is-enabled --quiet "$unit"; then services start --no-block "$unit"; fi
    done
}

# Whether the release $1 accepts the bundle $2, under the settings $3.
check_bundle() {
    "$1/bin/doorsight" doctor "$2" --config "$3" --only bundle
}

# Whether the release $1 accepts the installed bundle, and would start its services with the installed settings.
check_all() {
    local bundle_check=()
    [[ ! -e $etc/door.bundle ]] || bundle_check=("$etc/door.bundle" --only bundle)
    "$1/bin/doorsight" doctor --config "$etc/doorsight.toml" --only settings "${bundle_check[@]}"
}

# Start the unit $1 and wait until it is ready, or end with its last words.
start_or_die() {
    services start "$1" && return
    system journalctl --no-pager --quiet --lines 8 --output cat --unit "$1" >&2
    die "$1 is installed, but does not start: mend what it says above, and run this again."
}

# What the door last told systemd: "Bundle ID, camera STATE.", and its problems.
door_status() {
    services show --value -p StatusText doorsight.service
}
