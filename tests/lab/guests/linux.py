"""Debian guests: they boot in stages from the cloud-init drive, then serve OpenSSH."""

import shutil
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..keys import make_host_keys
from ..machine import AgentDown, Boot
from ..network import Acceptor
from ..plan import Isolation
from ..sshd import Account, SshHost, login_name
from .agent import Agent
from .boothooks import Asked, install_cloud_init, run_boothooks, take_asked
from .cloud_config import Seed, read_seed, users_of
from .disk import DISABLED, Disk, cloud_init_files, run_local_stage, run_module, run_modules
from .inetd import SshService
from .keyring import Keyring
from .wiring import Addresses, Dhcp, interfaces
from .workspace import LinuxWorkspace

# Seconds after power-on. The address shows before cloud-init has replaced the template's host keys.
AGENT_UP, NETWORK_UP, BOOTED = 0.15, 0.3, 0.5
# Seconds from the result of a first boot to the reboot that its power_state asks for.
REBOOT_AFTER = 2.0

OS_INFO = {
    "id": "debian",
    "name": "Debian GNU/Linux",
    "pretty-name": "Debian GNU/Linux 13 (trixie)",
    "version": "13 (trixie)",
    "version-id": "13",
    "kernel-release": "6.12.43+deb13-cloud-amd64",
    "kernel-version": "#1 SMP PREEMPT_DYNAMIC Debian 6.12.43-1",
    "machine": "x86_64",
}


@dataclass
class LinuxSite:
    """What all Linux guests share, their disks included."""

    directory: Path
    isolation: Isolation
    acceptor: Acceptor
    port: int
    dhcp: Dhcp
    template: Disk = field(default_factory=lambda: Disk(make_host_keys("template")))
    disks: dict[str, Disk] = field(default_factory=dict)

    def root(self, disk_id: str) -> Path:
        return self.directory / "private" / "disks" / disk_id.replace("/", "_")

    def discard(self, disk_id: str) -> None:
        self.disks.pop(disk_id, None)
        shutil.rmtree(self.root(disk_id), ignore_errors=True)


class LinuxGuest:
    def __init__(self, site: LinuxSite, boot: Boot) -> None:
        self._site = site
        self._boot = boot
        self._disk = site.disks.get(boot.disk_id, site.template)
        self._addresses: Addresses = {}
        self._seed = read_seed(boot.cloud_init)
        self._cloud_files: Mapping[str, str] = {} if self._seed else {DISABLED: ""}
        self._ssh: SshService | None = None
        # Only root can hand the agent's commands to an account that owns none of the machine's files.
        tree = site.root(boot.disk_id)
        self._keyring = Keyring(tree)
        self._workspace = LinuxWorkspace(tree / "agent", self, self._keyring) if site.isolation == "root" else None
        self._agent = Agent(self, self._workspace)
        self._started = time.monotonic()
        self._booted_at = self._boot_time()
        self._off = threading.Event()
        self._lock = threading.Lock()
        threading.Thread(target=self._start_up, daemon=True).start()

    def agent(self, command: str, arguments: Mapping[str, Any]) -> Any:
        if self._off.is_set() or time.monotonic() < self._started + AGENT_UP:
            raise AgentDown
        with self._lock:
            if self._workspace and command == "guest-exec":
                install_cloud_init(self._workspace)
            answer = self._agent.answer(command, arguments)
            if self._workspace:
                self._workspace.share_keys()
            if self._workspace and command == "guest-exec-status" and answer["exited"]:
                self._disk = self._run_asked(self._disk, take_asked(self._workspace))
                self._site.disks[self._boot.disk_id] = self._disk
            return answer

    def power_off(self) -> None:
        with self._lock:
            self._off.set()
            self._agent.end_executions()
            if self._workspace:
                self._workspace.close()
            if self._ssh:
                self._ssh.stop()

    @property
    def host_name(self) -> str:
        return self._disk.host_name

    @property
    def accounts(self) -> tuple[str, ...]:
        return self._disk.accounts

    def os_info(self) -> Mapping[str, str]:
        return OS_INFO

    def interfaces(self) -> list[dict[str, Any]]:
        return interfaces(self._boot.macs, self._addresses)

    def files(self) -> Mapping[str, str]:
        keys = {f"/etc/ssh/ssh_host_{kind}_key.pub": f"{key.public}\n" for kind, key in self._disk.host_keys.items()}
        own = {"/etc/hostname": f"{self.host_name}\n", "/proc/stat": f"btime {self._booted_at}\n"}
        return {**own, **keys, **self._cloud_files}

    def _start_up(self) -> None:
        seed = self._seed
        is_first_boot = seed is not None and seed.instance_id not in self._disk.instances
        while self._come_up(seed, is_first_boot=is_first_boot):
            self._go_down()
        power = seed.config.get("power_state") if seed and is_first_boot else None
        reboots = isinstance(power, dict) and power.get("mode") == "reboot" and power.get("condition", True) is True
        if reboots and not self._off.wait(REBOOT_AFTER):
            self._go_down()
            self._come_up(seed, is_first_boot=False)

    def _boot_time(self) -> int:
        """The kernel gives whole seconds, and no real guest boots twice in one."""
        return max(int(time.time()), int(max(self._disk.instances.values(), default=0)) + 1)

    def _go_down(self) -> None:
        with self._lock:
            self._started, self._booted_at = time.monotonic(), self._boot_time()
            self._addresses, self._cloud_files = {}, {}
            self._agent.end_executions()
            if self._ssh:
                self._ssh.stop()
            self._ssh = None

    def _come_up(self, seed: Seed | None, *, is_first_boot: bool) -> bool:
        """True if a boothook asks for a reboot."""
        disk = run_local_stage(self._disk, seed, self._boot) if seed else self._disk
        self._wait_until(NETWORK_UP)
        self._addresses = self._site.dhcp.assign(disk.requests, self._boot.macs)
        self._wait_until(BOOTED)
        with self._lock:
            if self._off.is_set():
                return False
            disk, reboots = self._run_network_stage(disk, seed) if seed else (disk, False)
            self._disk = self._site.disks[self._boot.disk_id] = disk
            if reboots:
                return True
            if seed:
                self._cloud_files = cloud_init_files(seed, self._boot, disk, is_first_boot=is_first_boot)
            self._ssh = SshService(self._ssh_host(), self._cloud_files, self._site.acceptor, self._site.directory)
            for addresses in self._addresses.values():
                for address in addresses:
                    self._ssh.listen(str(address.ip), self._site.port)
        return False

    def _run_network_stage(self, disk: Disk, seed: Seed) -> tuple[Disk, bool]:
        asked = Asked()
        if self._workspace and seed.instance_id not in disk.instances:
            self._workspace.forget("/var/lib/cloud/instance")
        if self._workspace and seed.boothooks:
            asked = run_boothooks(self._workspace, seed.boothooks, disk, seed.instance_id)
            self._workspace.share_keys()
        disk = run_modules(self._run_asked(disk, asked), seed, self._keyring, self._booted_at + NETWORK_UP)
        return replace(disk, instance_id=None) if asked.forgets_instance_id else disk, asked.reboot

    def _run_asked(self, disk: Disk, asked: Asked) -> Disk:
        for module, given in asked.modules:
            config = {**disk.config, **given}
            disk = run_module(disk, module, config, users_of(config), self._keyring)
        return disk

    def _wait_until(self, seconds: float) -> None:
        self._off.wait(self._started + seconds - time.monotonic())

    def _ssh_host(self) -> SshHost:
        # No account is a superuser, not even one named root: its commands run on the real machine.
        site = self._site
        # Without private account files they are all one, with the keys of each.
        shared = tuple(map(self._keyring.read, self.accounts)) if site.isolation == "none" else ()
        accounts = [Account(login_name(name, site.isolation), shared) for name in self.accounts]
        return SshHost(self.host_name, site.root(self._boot.disk_id), site.isolation, accounts, self._disk.host_keys)
