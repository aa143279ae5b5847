# shellcheck shell=bash
# For a page's hidden commands.

# Forget what the lab has exported, except the SSH config, which stands for the reader's own. The password answers the prompt.
as_a_newcomer() {
    local config=$PROXMOX_SSH_CONFIG
    unset "${!PROXMOX_@}"
    export PROXMOX_SSH_CONFIG=$config PROXMOX_PASSWORD=$LAB_ROOT_PASSWORD
}

up() { ansible-playbook -i fleet.yml drawbridge.proxmox.up "$@"; }
