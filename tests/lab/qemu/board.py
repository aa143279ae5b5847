"""QEMU's options for a VM's firmware, chipset and CD drives, laid out as qemu-server's DriveDevice.pm does."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..machine import Board

_OVMF = Path("/usr/share/OVMF")
_SCSI_DEVICES = {"lsi": "lsi53c895a", "virtio-scsi-single": "virtio-scsi-pci"}


def firmware(board: Board, home: Path) -> Iterator[str]:
    yield f"-machine {'q35' if board.q35 else 'pc'}"
    if not board.uefi:
        return
    variables = home / "efivars.fd"
    if not variables.exists():
        shutil.copyfile(_OVMF / "OVMF_VARS_4M.fd", variables)
    yield f"-drive if=pflash,unit=0,format=raw,readonly=on,file={_OVMF}/OVMF_CODE_4M.fd"
    yield f"-drive if=pflash,unit=1,format=raw,file={variables}"


def cd_drives(board: Board, media: Mapping[str, Path]) -> Iterator[str]:
    """Each has a controller of its own, but for IDE, which is part of the chipset."""
    for slot, medium in media.items():
        yield f"-drive file={str(medium).replace(',', ',,')},format=raw,if=none,id={slot},media=cdrom,readonly=on"
        bus = slot.rstrip("0123456789")
        index = int(slot.removeprefix(bus))
        if bus == "scsi":
            yield f"-device {_SCSI_DEVICES.get(board.scsi_controller, board.scsi_controller)},id=hba-{slot}"
            yield f"-device scsi-cd,drive={slot},bus=hba-{slot}.0,{_scsi_address(board.scsi_controller, index)}"
        elif bus == "sata":
            yield f"-device ahci,id=hba-{slot}"
            yield f"-device ide-cd,drive={slot},bus=hba-{slot}.{index}"
        else:
            channel, unit = divmod(index, 2)
            place = f"ide.{channel + 2 * unit},unit=0" if board.q35 else f"ide.{channel},unit={unit}"
            yield f"-device ide-cd,drive={slot},bus={place}"


def _scsi_address(controller: str, index: int) -> str:
    if controller.startswith("lsi"):
        return f"scsi-id={index % 7}"
    return f"scsi-id={index}" if controller == "pvscsi" else f"channel=0,scsi-id=0,lun={index}"
