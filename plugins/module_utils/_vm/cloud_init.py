"""Edits for Proxmox's own cloud-init settings and for the drive that carries them."""

from __future__ import annotations

import ipaddress
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._core.properties import field_value
from .._core.public_keys import key_lines
from .._pve.guest.model import Vm
from .._pve.guest.seed_names import is_seed
from .birth import is_new, is_newborn
from .disks import storage_for
from .drive_bus import asked_boot_order, belongs_on_scsi, controller_edits, named_slots, suitable_slots
from .edits import Edit, Put, outstanding
from .password import UNKNOWN_HASH, hashed, is_stored, respelt

KEY = re.compile(r"ci(user|password|upgrade|type|custom)|sshkeys|nameserver|searchdomain|ipconfig\d+")
_PUBLIC_KEY = re.compile(r"(^|\s)(ssh-|ecdsa-|sk-)\S+ AAAA\S+")
_HOST_NAME = re.compile(r"^hostname:", re.MULTILINE)


@dataclass(frozen=True)
class SetPassword:
    password: str = field(repr=False)
    newborn: bool  # A stored password is then the template's, and so is its salt.
    unless_agent: bool
    # The salt follows from it. It is fixed here, so that the plan and the request have the same hash.
    seed: str = field(repr=False, compare=False)
    key: str = "cipassword"

    def render(self, vm: Vm) -> str | None:
        password = self.password if vm.windows else respelt(self.password)
        # Removing or replacing a password gives the guest a new instance id, so one that is right stays.
        is_right = self.password == vm.password or is_stored(password, vm.password, windows=vm.windows)
        if is_right and not self.newborn:
            return vm.config.get(self.key)
        if self.unless_agent and vm.windows and vm.has_agent:
            return None
        # Hashed here, so that user-data which is planned with it matches what Proxmox then stores.
        value = password if vm.windows else hashed(password, self.seed)
        return vm.config.get(self.key) if value == vm.password else value


def cloud_init_edits(params: Params, vm: Vm) -> Iterator[Edit]:
    wanted = params["cloud_init"]
    if wanted is None:
        return
    if wanted["password"] is not None:
        newborn, unless_agent = is_newborn(vm), wanted["store_password"] == "unless_agent"
        seed = secrets.token_hex() if newborn or vm.uuid is None else f"{vm.vmid}/{vm.uuid}"
        yield SetPassword(_password(wanted["password"]), newborn, unless_agent, seed)
    if wanted["ssh_keys"] is not None:
        keys = "".join(f"{key}\n" for key in _public_keys(wanted["ssh_keys"]))
        # Proxmox wants this one value percent-encoded inside the form encoding.
        yield Put("sshkeys", quote(keys, safe="") or None)
    if wanted["dns_servers"] is not None:
        yield Put("nameserver", " ".join(map(_dns_server, wanted["dns_servers"])) or None)
    if wanted["search_domains"] is not None:
        yield Put("searchdomain", " ".join(field_value("search_domains", d) for d in wanted["search_domains"]) or None)


def drive_edits(params: Params, edited: Vm) -> Iterator[Edit]:
    """Without a drive, Proxmox accepts cloud-init settings and ignores them."""
    wanted = params["cloud_init"]
    needed = wanted is not None or any(nic["ip"] or nic["ip6"] for nic in params["nics"] or ())
    needed = needed or any(re.match(r"ipconfig\d+\.", str(name)) for name in params["config"] or ())
    edits: list[Edit] = []
    if is_new(edited) and (needed or (_names_board(params) and _had_drive(edited))):
        edits = list(_clear_way_to_scsi(params, edited))
        edited = edited.with_config(outstanding(edits, edited))
        needed = needed or belongs_on_scsi(edited)
    yield from edits
    if needed and not edited.has_cloud_init and (wanted or {}).get("delivery") != "iso":
        yield Put(drive_slot(params, edited), new_drive(params, edited))
    yield from _format_edits(params, edited)


def _names_board(params: Params) -> bool:
    return bool(params["firmware"] or params["machine"] or {"bios", "machine"} & set(params["config"] or ()))


def _had_drive(vm: Vm) -> bool:
    """A run may have ended between the two writes that move it."""
    return vm.has_cloud_init or (not is_newborn(vm) and any(map(KEY.fullmatch, vm.config)))


def _clear_way_to_scsi(params: Params, vm: Vm) -> Iterator[Edit]:
    """A clone has its source's drive, which holds nothing yet."""
    on_ata = [slot for slot, drive in vm.drives.items() if drive.cloud_init and not slot.startswith("scsi")]
    if named_slots(params).intersection(on_ata):
        return
    controller = list(controller_edits(params, vm))
    yield from controller
    for slot in on_ata if belongs_on_scsi(vm.with_config(outstanding(controller, vm))) else ():
        # Proxmox removes no drive of a protected VM, and refuses a boot order with a slot that holds nothing.
        stays = vm.flag("protection") or slot in asked_boot_order(params)
        yield Put(slot, "none,media=cdrom" if stays else None)


def _format_edits(params: Params, vm: Vm) -> Iterator[Edit]:
    """Our meta-data is NoCloud's. Proxmox copies it to a drive of any format, which cloud-init then cannot read."""
    kind = vm.config.get("citype", "nocloud")
    if kind == "nocloud" or vm.windows or not is_seed(vm.fields("cicustom").get("meta", "")):
        return
    if "citype" in (params["config"] or ()):
        raise invalid_option(
            f"With citype {kind}, the guest cannot read the custom cloud-init data of {vm.name}.",
            fix="Take citype out of config.",
            about=("citype",),
        )
    yield Put("citype", "nocloud")


def refuse_address_as_name(params: Params, vm: Vm, edits: Sequence[Edit]) -> None:
    """The guest's host name is the VM's name up to its first dot. A VM that already has such a name keeps it."""
    name = params["name"] or ""
    if not re.fullmatch(r"\d+(\.\d+){3}", name) or (vm.name == name and not is_newborn(vm)):
        return
    user_data = (params["cloud_init"] or {}).get("user_data") or ""
    names_guest = "hostname" in user_data if isinstance(user_data, Mapping) else _HOST_NAME.search(str(user_data))
    if not names_guest and vm.with_config(outstanding(edits, vm)).has_cloud_init:
        raise invalid_option(
            f"The VM's name {name} is an IP address, so cloud-init would name the guest {name.partition('.')[0]}.",
            fix=f"Give the host a name, and {name} as its ansible_host. Or set name in provision_vm.",
        )


def new_drive(params: Params, vm: Vm) -> str:
    own = {"storage": (params["cloud_init"] or {}).get("drive_storage")}
    return f"{storage_for('the cloud-init drive', own, params, vm)}:cloudinit,media=cdrom"


def drive_slot(params: Params, vm: Vm) -> str:
    """Where the VM's cloud-init data is, or else a slot that is free or an empty CD drive."""
    drives, named, slots = vm.drives, named_slots(params), suitable_slots(params, vm)
    free = (slot for slot in slots if slot not in named and (slot not in drives or drives[slot].volume == "none"))
    slot = next((slot for slot, drive in drives.items() if drive.seeds_guest), None) or next(free, None)
    if slot is None:
        raise Failure(
            "disk_slot_occupied",
            f"The cloud-init drive needs one of {', '.join(slots)}, and all are taken.",
            fix="Add it elsewhere, as in config: {scsi20: 'local-lvm:cloudinit'}.",
        )
    return slot


def _password(password: str) -> str:
    if not password or password != password.strip() or "\n" in password:
        raise invalid_option(
            "cloud_init.password is empty, holds a line break, or starts or ends with a space.",
            fix="Pass it through the trim filter. To remove the password, list cipassword in unset.",
        )
    if UNKNOWN_HASH.fullmatch(password):
        raise invalid_option(
            "cloud_init.password is a kind of hash, such as yescrypt, that Proxmox VE would take for the password.",
            fix="Give the password, or a hash from: openssl passwd -6",
        )
    return password


def _public_keys(entries: Sequence[str]) -> list[str]:
    keys = key_lines("cloud_init.ssh_keys", entries)
    if entries and not keys:
        raise invalid_option(
            "cloud_init.ssh_keys has only empty text, as an empty file gives.",
            fix="Check the file. To remove every key, give an empty list.",
        )
    for position, key in enumerate(keys, start=1):
        if not _PUBLIC_KEY.search(key):
            # Not quoted, since it may be a private key.
            raise invalid_option(
                f"Line {position} of cloud_init.ssh_keys is not an OpenSSH public key.",
                fix="Give the text of the .pub file, as in \"{{ lookup('file', '~/.ssh/id_ed25519.pub') }}\". "
                "Convert one that PuTTYgen saved with: ssh-keygen -i -f",
            )
    return list(dict.fromkeys(keys))


def _dns_server(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text.strip()))
    except ValueError as error:
        raise invalid_option(f"cloud_init.dns_servers cannot hold {text!r}.", fix="Give IP addresses.") from error
