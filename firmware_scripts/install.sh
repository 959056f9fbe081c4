#!/bin/bash
# Install doorsight as a service on 64-bit Pi OS or JetPack 6. Running it again keeps settings, bundle and journal.
#
# Usage: sudo firmware_scripts/install.sh [--keys DIR] [OPTION...]
#   --keys DIR        files from `doorsight keys` on the workstation, or just the changed ones; without it, keys are
#                     made here
#   --door NAME       which NAME.door this board is, if DIR holds several
#   --replace-keys    take the keys in DIR although they have nothing in common with the installed ones
#   --bundle FILE     a bundle to go with a new signing.pub. DIR/door.bundle is taken only then, or as the first
#   --camera SOURCE   0 for a USB camera, or a URL; otherwise it is the board's own
#   --pin N           start the relay on this pin. Unless it has rules, it opens for all whom the door lets in
#   --active high|low the level on that pin which unlocks
#   --reboot          just after the end, if the pin's safety needs it
#   --wheels DIR      install from this folder, without the network
#   --gpu-wheel FILE  a Jetson's onnxruntime-gpu wheel

# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

staged=$etc/staged     # keys, settings and bundle as they will be, while they are checked
previous=$etc/previous # and as they were before the last change
workstation_files=(signing.key workstation.key register.json)
options=()
given_keys=
bundle=
replace=
unconfirmed=
pin=
reboot=
is_reboot_due=
while (($#)); do
    case $1 in
    --keys) need_value "$@" && given_keys=$2 && options+=("$1" "$2") && shift ;;
    --door) need_value "$@" && options+=("$1" "$2") && shift ;;
    --replace-keys) replace=yes && options+=("$1") ;;
    --bundle) need_value "$@" && bundle=$2 && shift ;;
    --camera | --active) need_value "$@" && options+=("$1" "$2") && shift ;;
    --pin) need_value "$@" && pin=$2 && options+=("$1" "$2") && shift ;;
    --reboot) reboot=yes ;;
    --wheels) need_value "$@" && wheels=$2 && shift ;;
    --gpu-wheel) need_value "$@" && gpu_wheel=$2 && shift ;;
    -h | --help) usage 0 ;;
    *) usage 2 >&2 ;;
    esac
    shift
done
[[ -z $given_keys || -d $given_keys ]] || die "$given_keys is not a folder: name the one with this board's .door file."
[[ -z $replace || -n $given_keys ]] || die "--replace-keys needs --keys DIR."
[[ -z $bundle || -f $bundle ]] || die "$bundle is not a file: name the bundle that 'doorsight train' wrote."

# Copy the installed keys and settings into the new folder $1, which only root can enter.
copy_installed() {
    rm -rf "$1"
    install -d -m 700 "$1" "$1/keys"
    [[ ! -d $etc/keys ]] || cp -a "$etc/keys/." "$1/keys"
    [[ ! -e $etc/doorsight.toml ]] || cp -pL "$etc/doorsight.toml" "$1"
}

first_settings() {
    local board=pi camera=picamera settings
    [[ ! -e $root/etc/nv_tegra_release ]] || board=jetson camera=jetson
    settings=$(sed -e "s/@BOARD@/$board/" -e "s/@CAMERA@/$camera/" "$here/doorsight.toml")
    printf '%s\n' "${settings/\"\/var/\""$root"/var}"
}

# Whether the staged file or folder $1 is like the installed one.
is_unchanged() {
    diff -rq "$etc/$1" "$staged/$1" &>/dev/null
}

stage_files() {
    copy_installed "$staged"
    [[ -e $staged/doorsight.toml ]] || first_settings >"$staged/doorsight.toml"
    "$release/bin/python" -I -m doorsight.edge.tools.installer "$staged" --original "$etc" "${options[@]}" ||
        die "Nothing has changed."
    share "$staged/doorsight.toml"
    share "$staged/keys/signing.pub"
    # Later bundles come by sync, which checks that they lift no ban unseen.
    if [[ -z $bundle && -n $given_keys && -f $given_keys/door.bundle ]]; then
        if [[ ! -e $etc/door.bundle ]] || ! is_unchanged keys/signing.pub; then
            bundle=$given_keys/door.bundle
        fi
    fi
    if [[ -n $bundle ]]; then
        install -m 600 -- "$bundle" "$staged/door.bundle"
        share "$staged/door.bundle"
        check_staged "$staged/door.bundle" || die "$bundle was refused; nothing has changed."
    elif [[ -e $etc/door.bundle ]] && ! is_unchanged keys/signing.pub; then
        check_staged "$etc/door.bundle" ||
            die "That signing.pub would refuse the door's bundle, so nothing has changed:" \
                "check the folder, or add --bundle FILE with one that its key signed."
    fi
}

# The staged settings lead to the staged keys, as their paths are relative.
check_staged() {
    check_bundle "$release" "$1" "$staged/doorsight.toml"
}

# Make the installed files like those in the folder $1, each in one step.
put_in_place() {
    local file name
    install -d "$etc/keys"
    share "$etc/keys"
    for file in "$1"/keys/* "$1"/{doorsight.toml,door.bundle}; do
        name=${file#"$1"/}
        if [[ ! -f $file ]] || diff -q --no-dereference "$file" "$etc/$name" &>/dev/null; then continue; fi
        cp -a "$file" "$etc/.new"
        sync -f "$etc"
        mv -T "$etc/.new" "$etc/$name"
    done
    for file in "$etc"/keys/*; do
        [[ -e $1/keys/${file##*/} ]] || rm -f "$file"
    done
    lend_bundle
    sync -f "$etc"
}

install_files() {
    if [[ -z $bundle ]] && is_unchanged keys && is_unchanged doorsight.toml; then
        return
    fi
    if [[ -e $etc/keys/door ]]; then
        copy_installed "$previous"
        [[ -z $bundle || ! -e $etc/door.bundle ]] || cp -p "$etc/door.bundle" "$previous"
        unconfirmed=yes
    fi
    put_in_place "$staged"
}

undo_changes() {
    [[ -n $unconfirmed ]] || return 0
    unconfirmed=
    put_in_place "$previous"
    start_enabled
    echo "The earlier keys and settings are back: nothing was added or revoked." >&2
}

clean_up() {
    undo_changes
    rm -rf "$staged" "$previous/door.bundle" # `forget` would miss the faces there.
    # A second copy of these would stay behind when they move to the workstation.
    local name
    for name in "${workstation_files[@]}"; do
        ! cmp -s {"$etc","$previous"}/keys/"$name" || rm "$previous/keys/$name"
    done
    prune_releases
}

# Otherwise a Pi keeps driving a pin after its process has died, which mid-pulse leaves the door unlocked.
release_pins_on_crash() {
    local config=$root/boot/firmware/config.txt
    if [[ -f $config ]] && ! grep -q '^dtparam=strict_gpiod' "$config"; then
        printf '\n[all]\n# doorsight: let go of the lock if its relay crashes\ndtparam=strict_gpiod\n' >>"$config"
        echo "Added dtparam=strict_gpiod to $config: reboot before you connect a lock."
        is_reboot_due=yes
    fi
}

install_system_packages() {
    local package wanted=(python3-venv) missing=()
    [[ -z $wheels ]] || return 0
    [[ ! -e $root/etc/rpi-issue ]] || wanted+=(python3-gpiozero python3-lgpio rpicam-apps-lite)
    for package in "${wanted[@]}"; do
        [[ $(system dpkg-query -s "$package" 2>/dev/null) == *"ok installed"* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    { system apt-get update -q && system apt-get install -q -y "${missing[@]}"; } ||
        die "apt can't install ${missing[*]}: check the network, or see --wheels."
}

begin
install_system_packages
build_release
at_exit clean_up
keep_board_scripts
remove_old_setup_folder
install -D -m 644 "$here/sysusers.conf" "$root/etc/sysusers.d/doorsight.conf"
systemd-sysusers ${root:+"--root=$root"} doorsight.conf
install -d "$etc"
share "$etc"
stage_files
install_files
release_pins_on_crash
switch_to "$release"
unconfirmed=
install -d "$root/usr/local/bin"
relink "$opt/current/bin/doorsight" "$root/usr/local/bin/doorsight"
services enable --quiet doorsight.service
start_or_die doorsight.service
if [[ -n $pin ]]; then
    services enable --quiet doorsight-relay.service
    if [[ ! -e $etc/door.bundle ]]; then # a relay is ready only once its door answers
        [[ -n $is_reboot_due ]] || services start --no-block doorsight-relay.service
    elif [[ -z $is_reboot_due ]]; then # until then, a crash could leave the pin on
        start_or_die doorsight-relay.service
    fi
fi

echo "Installed, with encryption and signed bundles. The settings are in $etc/doorsight.toml."
[[ ! -e $etc/keys/signing.key ]] ||
    echo "Move the keys to the workstation: copy all of $etc/keys there, then delete ${workstation_files[*]} here."
[[ -e $etc/door.bundle ]] || echo "The door starts once it has a bundle: sudo $opt/deploy.sh door.bundle"
if [[ -n $reboot && -n $is_reboot_due ]]; then
    echo "The board restarts in a moment."
    system systemd-run --quiet --unit=doorsight-reboot --on-active=5 --timer-property=AccuracySec=1s systemctl reboot
fi
