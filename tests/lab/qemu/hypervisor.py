"""Boots the image of tests/guest/build-image for every Linux VM, each on an overlay of its own."""

import base64
import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from pathlib import Path
from typing import Any

from ..guests.addressing import read_requests
from ..machine import AgentDown, AgentError, Boot
from ..plan import say
from .board import cd_drives, firmware
from .channel import AgentChannel

# It exists only inside QEMU, once for each NIC, and has no way out.
GUEST_NETWORK = IPv4Network("192.0.2.0/24")
_FIRST_LEASE = 100
# Under emulation each of these costs seconds, and no test needs them.
_MASKED = (
    "ldconfig systemd-hwdb-update systemd-journal-catalog-update systemd-sysusers systemd-binfmt "
    "systemd-modules-load e2scrub_reap modprobe@drm modprobe@fuse modprobe@configfs modprobe@efi_pstore "
    "getty-static getty@tty1 serial-getty@ttyS0"
)
# A stock image's initrd loads those of these that its kernel has. This image's is too small to hold them.
_LOAD_ATA = base64.b64encode(b"[Service]\nExecStartPre=-/sbin/modprobe -a ata_piix ahci\n").decode()
_KERNEL_ARGUMENTS = (
    "root=/dev/vda rw console=ttyS0 quiet mitigations=off init_on_alloc=0 cryptomgr.notests audit=0 apparmor=0 "
    "selinux=0 nokaslr modprobe.blacklist=ata_generic,button,evdev,qemu_fw_cfg,serio_raw,sg "
    f"systemd.set_credential_binary=systemd.unit-dropin.cloud-init-local.service:{_LOAD_ATA} "
    "systemd.ssh_auto=no systemd.default_device_timeout_sec=600 systemd.default_timeout_start_sec=600 "
) + " ".join(f"systemd.mask={unit}.service" for unit in _MASKED.split())
_SHUTDOWN_SECONDS = 90


def forwarded(address: IPv4Address | str) -> str:
    """The loopback address whose SSH port leads to a guest's address in GUEST_NETWORK."""
    return f"127.20.2.{IPv4Address(address).packed[-1]}"


class QemuHypervisor:
    def __init__(self, image: Path, directory: Path, ssh_port: int) -> None:
        self._image = image
        self._directory = directory
        self._ssh_port = ssh_port
        self._leases: dict[str, IPv4Address] = {}
        self._accelerator = os.environ.get("GUEST_ACCELERATOR", "tcg")

    def power_on(self, boot: Boot) -> "QemuGuest":
        home = self._home(boot.disk_id)
        if not home.exists():
            home.mkdir(parents=True)
            overlay = ["-f", "qcow2", "-F", "raw", "-b", str(self._image / "disk.raw"), str(home / "disk.qcow2")]
            subprocess.run(["qemu-img", "create", "-q", *overlay], check=True)
        options = (
            *self._machine(boot),
            *firmware(boot.board, home),
            *_devices(home),
            *self._data_disks(boot),
            *cd_drives(boot.board, _media(boot, home)),
            *self._nics(boot),
        )
        return QemuGuest([word for option in options for word in option.split(" ", 1)], home)

    def discard(self, disk_id: str) -> None:
        shutil.rmtree(self._home(disk_id), ignore_errors=True)

    def _home(self, disk_id: str) -> Path:
        return self._directory / hashlib.sha256(disk_id.encode()).hexdigest()[:12]

    def _data_disks(self, boot: Boot) -> Iterator[str]:
        for disk_id, size in boot.data_disks:
            file = self._home(disk_id) / "data.raw"
            file.parent.mkdir(exist_ok=True)
            with file.open("ab") as disk:
                disk.truncate(size)
            yield f"-drive file={file},format=raw,if=virtio,cache=unsafe"

    def _machine(self, boot: Boot) -> Iterator[str]:
        yield from ("-nodefaults", "-no-user-config", "-display none", "-m 1024", f"-uuid {boot.uuid}")
        yield from (f"-accel {self._accelerator}", f"-cpu {'host' if self._accelerator == 'kvm' else 'qemu64'}")
        yield from (f"-kernel {self._image}/vmlinuz", f"-initrd {self._image}/initrd.img")
        yield f"-append {_KERNEL_ARGUMENTS}"

    def _nics(self, boot: Boot) -> Iterator[str]:
        requests = read_requests(boot.cloud_init, boot.macs)
        for index, mac in enumerate(boot.macs):
            lease = self._leases.setdefault(mac, GUEST_NETWORK[_FIRST_LEASE + len(self._leases)])
            static = [each.ip for each in requests.get(index, []) if isinstance(each, IPv4Interface)]
            if outside := [str(address) for address in static if address not in GUEST_NETWORK]:
                say(f"Nothing leads to {', '.join(outside)}: a guest under QEMU is reached only in {GUEST_NETWORK}.")
            reachable = [address for address in static or [lease] if address in GUEST_NETWORK]
            forwards = "".join(f",hostfwd=tcp:{forwarded(each)}:{self._ssh_port}-{each}:22" for each in reachable)
            network = f"net={GUEST_NETWORK},host={GUEST_NETWORK[1]},dhcpstart={lease}"
            yield f"-netdev user,id=net{index},restrict=on,ipv6=off,{network}{forwards}"
            yield f"-device virtio-net-pci,netdev=net{index},mac={mac},romfile="


def _devices(home: Path) -> Iterator[str]:
    yield f"-drive file={home}/disk.qcow2,format=qcow2,if=virtio,cache=unsafe"
    yield from (f"-serial file:{home}/console.log", "-device virtio-rng-pci", "-device virtio-serial-pci")
    yield f"-chardev socket,id=agent,path={home}/agent,server=on,wait=off"
    yield "-device virtserialport,chardev=agent,name=org.qemu.guest_agent.0"


def _media(boot: Boot, home: Path) -> dict[str, Path]:
    slot = boot.board.cloud_init_slot
    return {**dict(boot.board.isos), **({slot: _make_seed(boot.cloud_init, home)} if slot else {})}


def _make_seed(files: Mapping[str, str], home: Path) -> Path:
    """Proxmox's own cloud-init drive, which the simulator keeps only as text."""
    tree, iso = home / "seed", home / "seed.iso"
    shutil.rmtree(tree, ignore_errors=True)
    for name, content in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(content.encode(errors="surrogateescape"))
    subprocess.run(["genisoimage", "-quiet", "-iso-level", "3", "-R", "-V", "cidata", "-o", iso, tree], check=True)
    return iso


class QemuGuest:
    def __init__(self, arguments: list[str], home: Path) -> None:
        # Linux shares out the CPUs by session. The lab's PID namespace still ends the process.
        command = ["qemu-system-x86_64", *arguments]
        self._qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        self._channel = AgentChannel(home / "agent")

    def agent(self, command: str, arguments: Mapping[str, Any]) -> Any:
        return self._channel.ask(command, arguments)

    def power_off(self) -> None:
        """Shut down in order where the agent is up: the simulator does not say whether it means stop or shutdown."""
        with suppress(AgentDown, AgentError, subprocess.TimeoutExpired):
            self._channel.ask("guest-ping", {})
            # Only a failure is answered.
            with suppress(AgentDown):
                self._channel.ask("guest-shutdown", {}, seconds=0.1)
            self._qemu.wait(_SHUTDOWN_SECONDS)
        self._qemu.kill()
        self._qemu.wait()
        self._channel.close()
