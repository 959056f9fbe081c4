#!/bin/bash
# Install doorsight as a service on 64-bit Pi OS or JetPack 6. Running it again keeps settings, bundle and journal.
#
# Usage: sudo firmware_scripts/install.sh [--keys DIR] [--door NAME] [--wheels DIR] [--gpu-wheel FILE]
#   --keys DIR        files from `doorsight keys` on the workstation; without it, keys are made here
#   --door NAME       which NAME.door this board is, if DIR holds several
#   --wheels DIR      install from this folder, without the network
#   --gpu-wheel FILE  a Jetson's onnxruntime-gpu wheel

# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

given_keys=
door=
while (($#)); do
    case $1 in
    --keys) need_value "$@" && given_keys=$2 ;;
    --door) need_value "$@" && door=$2 ;;
    --wheels) need_value "$@" && wheels=$2 ;;
    --gpu-wheel) need_value "$@" && gpu_wheel=$2 ;;
    -h | --help) usage 0 ;;
    *) usage 2 >&2 ;;
    esac
    shift 2
done

choose_door() {
    if [[ -z $door && -L $etc/keys/door ]]; then
        door=$(basename "$(readlink "$etc/keys/door")" .door)
    elif [[ -z $door && -n $given_keys ]]; then
        local doors=("$given_keys"/*.door)
        [[ ${#doors[@]} == 1 && -f ${doors[0]} ]] ||
            die "$given_keys does not hold exactly one .door file: check the folder, or choose with --door NAME."
        door=$(basename "${doors[0]}" .door)
    fi
    door=${door:-front}
    local file
    for file in "$door.door" signing.pub; do
        [[ -z $given_keys || -f $given_keys/$file ]] || die "$given_keys/$file is missing: 'doorsight keys' makes it."
    done
}

install_keys() {
    install -d "$etc/keys"
    share "$etc/keys"
    if [[ -n $given_keys ]]; then
        local file # never the signing key, which stays on the workstation
        for file in "$door.door" signing.pub {relay,mqtt,listen}.client; do
            [[ ! -f $given_keys/$file || $given_keys -ef $etc/keys ]] || install -m 600 "$given_keys/$file" "$etc/keys/"
        done
    elif [[ ! -f $etc/keys/$door.door ]]; then
        "$release/bin/doorsight" keys "$etc/keys" --door "$door" >/dev/null
    fi
    [[ -f $etc/keys/$door.door ]] || die "The door's file is not $door.door: name it as it is spelled in $etc/keys."
    relink "$door.door" "$etc/keys/door"
    share "$etc/keys/signing.pub"
}

install_settings() {
    [[ ! -e $etc/doorsight.toml ]] || return 0
    local board=pi camera=picamera name settings
    [[ ! -e $root/etc/nv_tegra_release ]] || board=jetson camera=jetson
    # The door's own name, as the inside of a TOML string.
    name=$(python3 -X utf8 -c 'import json, sys
print(json.dumps(json.load(sys.stdin.buffer)["name"], ensure_ascii=False)[1:-1])' <"$etc/keys/door")
    settings=$(sed -e "s/@BOARD@/$board/" -e "s/@CAMERA@/$camera/" "$here/doorsight.toml")
    settings=${settings/\"\/var/\""$root"/var}
    printf '%s\n' "${settings//@DOOR@/"$name"}" >"$etc/.doorsight.toml.new"
    share "$etc/.doorsight.toml.new"
    mv "$etc/.doorsight.toml.new" "$etc/doorsight.toml"
}

# Otherwise a Pi keeps driving a pin after its process has died, which mid-pulse leaves the door unlocked.
release_pins_on_crash() {
    local config=$root/boot/firmware/config.txt
    if [[ -f $config ]] && ! grep -q '^dtparam=strict_gpiod' "$config"; then
        printf '\n[all]\n# doorsight: let go of the lock if its relay crashes\ndtparam=strict_gpiod\n' >>"$config"
        echo "Added dtparam=strict_gpiod to $config: reboot before you connect a lock."
    fi
}

begin
choose_door
build_release
install -D -m 644 "$here/sysusers.conf" "$root/etc/sysusers.d/doorsight.conf"
systemd-sysusers ${root:+"--root=$root"} doorsight.conf
install -d "$etc"
share "$etc"
install_keys
install_settings
release_pins_on_crash
switch_to "$release"
install -d "$root/usr/local/bin"
relink "$opt/current/bin/doorsight" "$root/usr/local/bin/doorsight"
services enable --now doorsight.service

echo "Installed, with encryption and signed bundles. The settings are in $etc/doorsight.toml."
[[ ! -e $etc/keys/signing.key ]] || echo "Move $etc/keys/signing.key to the workstation, for 'doorsight train --sign'."
[[ -e $etc/door.bundle ]] || echo "The door starts once it has a bundle: sudo $here/deploy.sh door.bundle"
