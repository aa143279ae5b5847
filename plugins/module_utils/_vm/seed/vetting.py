"""What can be said about cloud-init data before the cluster is asked, and what of it a guest will not get."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.options import Params
from ..._pve.guest.model import Vm
from .kinds import IGNITION, JINJA, Whole, other_reader, recognise
from .limits import check_size, check_total
from .model import Seed, given_parts
from .user_data import goes_alone

_LOGIN = ("user", "password", "ssh_keys")


def check_data(params: Params) -> None:
    parts = {part: data for part, data in given_parts(params).items() if data != ""}
    sizes = {part: len(Seed(parts, None, None).render(part, Vm(None, "", {}))) for part in parts}
    for part, size in sizes.items():
        check_size(f"{part}_data", size)
    check_total(sizes.values())


def data_notices(params: Params, vm: Vm) -> Iterator[str]:
    wanted, parts = params["cloud_init"] or {}, given_parts(params)
    login = ", ".join(f"cloud_init.{name}" for name in _LOGIN if wanted.get(name))
    user, vendor = other_reader(parts.get("user")), other_reader(parts.get("vendor"))
    if user and login:
        yield (
            f"The user_data of {vm} is for {user}, and goes alone, so the guest does not get {login}. Put the account "
            "in that config. cloud_init.user still says who Ansible logs in as."
        )
    if vendor == IGNITION and not user and (wanted.get("user") not in (None, "core") or wanted.get("password")):
        yield (
            f"The vendor_data of {vm} is for Ignition. Such an image gives cloud_init.ssh_keys to its account core, "
            "and takes no user or password. Put those in the Ignition config."
        )
    if vendor not in (None, IGNITION):
        yield f"The vendor_data of {vm} is for {vendor}, which looks for its config in user_data."
    found = recognise("user_data", parts["user"]) if vm.windows and parts.get("user") else None
    if isinstance(found, Whole) and goes_alone(found, vm):
        what = "a Jinja template" if found.kind == JINJA else "a certificate"
        yield f"Cloudbase-Init reads {what} only as the whole user-data, so {vm} gets no host name from this task."
