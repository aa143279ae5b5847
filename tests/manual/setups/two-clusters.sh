# shellcheck shell=bash
# To be sourced. This lab becomes the cluster fra, and a second one ams. That ends with the shell, which holds its input open.

# Prints the token, after it has left the CA and an SSH alias for the bastion where the page expects them.
# shellcheck disable=SC2016  # each lab fills in its own variables
publish='
cp "$PROXMOX_CA_PATH" "$0-ca.pem"
cat >>sites.conf <<END
Host $0.example.com
  HostName 127.0.0.1
  Port ${PROXMOX_BASTION##*:}
  IdentityFile $PROXMOX_SSH_PRIVATE_KEY_FILE
  UserKnownHostsFile $LAB_DIR/ssh/known_hosts
END
echo "$PROXMOX_USER!${PROXMOX_TOKEN_ID#*!}=$PROXMOX_TOKEN_SECRET"
'
FRA_TOKEN=$(sh -c "$publish" fra)
coproc AMS { python -c 'from lab.cli import main; main()' -- sh -c "$publish cat" ams; }
read -r AMS_TOKEN <&"${AMS[0]}"
export FRA_TOKEN AMS_TOKEN PROXMOX_SSH_CONFIG=$PWD/sites.conf
unset PROXMOX_SSH_PRIVATE_KEY_FILE
