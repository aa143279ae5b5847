"""Plans a template of cloud_templates: the edits of one that exists, or else its build."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from .._core.errors import Failure
from .._core.properties import format_size
from .._pve.api import path
from .._pve.cluster import Cluster
from .._pve.guest.lookup import Lookup
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.guest.values import value_of
from .._runner import validate
from .._template.claim import BuildClaim
from .._template.copies import copies_of
from .._template.declaration import Template
from .._template.drift import departures
from .._template.windows.hardware import refuse_unfit
from .._template.windows.installer import CD_SLOTS, Installer
from .._template.windows.media import is_stored, iso_storage, node_for
from .._template.windows.step import InstallWindows
from .._vm.managed import ManagedVm
from .._vm.module import VM
from .._vm.plan import Situation, plan_vm
from .checks.needs import THE_VM, IsoLibrary, Medium, Need, Store, on
from .declared import Declared
from .examine import Examined, Examiner


def with_copies(cluster: Cluster, declared: Declared, owner: str | None) -> list[Declared]:
    """One for each copy of a template, and any other as it is. `examine_template` reports what cannot be read."""
    with suppress(Failure):
        if template := declared.builds:
            copies = copies_of(cluster, replace(template, owner=owner or _any_owner(cluster, template)), 0)
            if copies[0].is_a_copy:
                return [
                    replace(declared, builds=each, params={**declared.params, "node": each.node}) for each in copies
                ]
    return [declared]


def examine_template(examiner: Examiner, declared: Declared, template: Template, owner: str | None) -> Examined:
    """What is wrong with one that exists is a notice here, and a problem for its new clones."""
    found, cluster = Examined(declared), examiner.session.cluster
    try:
        template = replace(template, owner=owner or _any_owner(cluster, template))
        if (existing := _existing(cluster, template)) and existing.template:
            outdated = departures(cluster, template, existing)
            options = validate(VM, template.options_of_built(existing, outdated))
            vm = ManagedVm(examiner.session, {**options, "timeout": 0})
            found.before, found.outdated, found.plan = existing, outdated, vm.plan()
            examiner.verify(found, found.plan, vm)
            return found
    except Failure as failure:
        found.notices.append(failure)
        return found
    found.is_new = True
    with found.noting():
        source = template.source
        node = node_for(cluster, template, source) if isinstance(source, Installer) else _node(cluster, template)
        plan = plan_vm(declared.params, Situation(None, node, storages=cluster.storages))
        if isinstance(source, Installer) and plan.vm:
            refuse_unfit(plan.vm, source)
            install = InstallWindows(template.name, source, iso_storage(cluster, template, node), existing)
            found.plan = replace(plan, steps=[plan.steps[0], install, *plan.steps[1:]], vm=_sized(plan.vm))
            examiner.verify(found, found.plan, None, *_needs_of_media(examiner, install, node))
        else:
            found.plan = plan
            examiner.verify(found, plan, None, *_needs_of_image(examiner, template, node))
    return found


def _sized(vm: Vm) -> Vm:
    """As Proxmox will have it. A clone whose boot disk is smaller is then refused now, and not after the install."""
    size = format_size(vm.drives["scsi0"].size or vm.drives["scsi0"].asked_size)
    return vm.with_config({"scsi0": value_of("scsi0", {**vm.fields("scsi0"), "size": size})})


def _any_owner(cluster: Cluster, template: Template) -> str:
    """The module preflight is not told whose templates they are."""
    owners = map(owner_of, Lookup(cluster, 0).within_reach(template.name))
    return next(filter(None, owners), template.owner)


def _existing(cluster: Cluster, template: Template) -> Vm | None:
    claim = BuildClaim(cluster, template, 0)
    try:
        if (vm := claim.find()) and vm.template:
            claim.await_conversion(vm)
    except Failure as failure:
        # With one of these, another run is building it.
        if failure.code not in ("vm_locked", "template_not_ready"):
            raise
        return None
    return vm


def _node(cluster: Cluster, template: Template) -> str:
    if template.node:
        cluster.require_node(template.node)
        return template.node
    online = cluster.online_nodes
    storage = cluster.storages.get(_image_storage(cluster, template, None))
    return next((node for node in online if storage and storage.serves(node)), online[0])


def _image_storage(cluster: Cluster, template: Template, node: str | None) -> str:
    return template.image_storage or cluster.usual_storage("import", node)


def _needs_of_image(examiner: Examiner, template: Template, node: str) -> Iterator[Need]:
    cluster = examiner.session.cluster
    storage = _image_storage(cluster, template, node)
    yield from (Store(storage, "import", node), on(THE_VM, "VM.Config.Disk"))
    stem = f"{storage}:import/{template.downloads()['url']['name'].rpartition('.')[0]}."
    with suppress(Failure):
        stored = cluster.api.get(path("nodes", node, "storage", storage, "content"), content="import")
        if any(entry["volid"].startswith(stem) for entry in stored):
            return
    yield from _to_download(examiner, storage, node)


def _needs_of_media(examiner: Examiner, install: InstallWindows, node: str) -> Iterator[Need]:
    yield from (IsoLibrary(), Store(install.storage, "iso", node))
    for key, volume in install.installer.volumes.items():
        yield Medium(CD_SLOTS[key], f"{volume},media=cdrom", volume.partition(":")[0], node)
    downloads = map(install.volume_of, install.installer.downloads())
    if not all(is_stored(examiner.session.cluster, node, volume) for volume in downloads):
        yield from _to_download(examiner, install.storage, node)


def _to_download(examiner: Examiner, storage: str, node: str) -> Iterator[Need]:
    yield on(f"/storage/{storage}", "Datastore.AllocateTemplate")
    if not {"Sys.Audit", "Sys.Modify"} <= examiner.verifier.rights.held("/"):
        yield on(f"/nodes/{node}", "Sys.AccessNetwork")
