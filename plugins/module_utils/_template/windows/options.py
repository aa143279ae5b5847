"""The key `windows` of a template. A mistake in it would show half an hour later, so much is refused here."""

from __future__ import annotations

import re
from typing import Any

from ..._core.errors import Failure, invalid_option
from ..._core.options import Option, Params
from ..._core.validation import validated
from ..._image.url import parse_url
from ..origin import Origin
from .installer import Installer, file_in, is_url
from .releases import RELEASES, Release

WINDOWS = (
    Option(
        "release",
        "str",
        "The year of the Windows Server release, or V(11) for Windows 11.",
        required=True,
        choices=tuple(RELEASES),
    ),
    Option(
        "iso",
        "str",
        "The x64 installer ISO, as a volume such as V(local:iso/windows.iso), or as a URL that the node downloads.",
        required=True,
        no_log=True,
    ),
    Option("drivers", "str", "The virtio-win ISO, as a volume or a URL.", required=True, no_log=True),
    Option("iso_checksum", "str", "The checksum of the installer, such as V(sha256:<hex>), if C(iso) is a URL."),
    Option("drivers_checksum", "str", "The checksum of the virtio-win ISO, if C(drivers) is a URL."),
    Option(
        "edition",
        "str",
        "For Windows Server, V(standard) (the default), V(datacenter), V(standard-core) or V(datacenter-core).\n"
        "For Windows 11, V(pro) (the default), V(enterprise) or V(education).\n"
        "It may also be the name or number of an image on the ISO, as C(wiminfo) lists it.",
    ),
    Option(
        "language",
        "str",
        "The language of the ISO. It also sets the keyboard layout and the regional formats.",
        default="en-US",
    ),
    Option(
        "timezone", "str", "The time zone as C(tzutil /l) lists it, such as V(W. Europe Standard Time).", default="UTC"
    ),
    Option(
        "product_key",
        "str",
        "Retail and volume media of Windows Server need a product key. Leave it out for evaluation media.",
        no_log=True,
    ),
    Option(
        "scripts",
        "raw",
        "A list of PowerShell scripts, as text. They run in order, as Administrator, before sysprep.",
        no_log=True,
    ),
    Option("timeout", "int", "The longest time, in seconds, from the VM's start to the end of sysprep.", default=7200),
    Option(
        "idle_timeout",
        "int",
        "Windows Setup counts as stuck after this many seconds without disk activity.",
        default=600,
    ),
)
_SCRIPTS_LIMIT = 8 << 20
# By option: what it has to look like, and how to say that.
_FORMS = {
    "language": (r"[a-z]{2,3}(-[A-Z][a-z]{3})?-[A-Z]{2}", "Write it as in en-US or de-DE."),
    "timezone": (
        r"UTC([+-]\d\d)?|[A-Za-z][A-Za-z .-]* Time[A-Za-z\d ()]*",
        "Use Windows' name for it, such as W. Europe Standard Time. tzutil /l lists them.",
    ),
    "product_key": (r"[A-Za-z\d]{5}(-[A-Za-z\d]{5}){4}", "Write it as five groups of five, joined by hyphens."),
}


def parse_installer(given: Params, vm: Params, entry: str) -> Installer:
    where = f"{entry}.windows"
    try:
        # A vault's or a file's text often ends in a line break.
        trimmed = {key: each.strip() if isinstance(each, str) else each for key, each in given.items()}
        params = validated(WINDOWS, trimmed, see="docs/how-to/windows-templates.md")
    except Failure as failure:
        raise invalid_option(f"{where}: {failure.cause}", fix=failure.fix) from None
    _check_forms(params, where)
    if "localtime" in (vm.get("config") or ()):
        cause = f"{entry}.vm.config cannot hold localtime: the guest's clock runs in UTC."
        raise invalid_option(cause, fix="Leave it out, and set windows.timezone.")
    release = RELEASES[params["release"]]
    return Installer(
        release=release,
        iso=_origin(params, "iso", where),
        drivers=_origin(params, "drivers", where),
        edition=_edition(release, params["edition"], where),
        language=params["language"],
        timezone=params["timezone"],
        uefi=_is_uefi(vm),
        timeout=params["timeout"],
        idle_timeout=params["idle_timeout"],
        product_key=(params["product_key"] or "").upper() or None,
        scripts=_scripts(params["scripts"], f"{where}.scripts"),
    )


def _check_forms(params: Params, where: str) -> None:
    for key, (pattern, fix) in _FORMS.items():
        if not re.fullmatch(pattern, params[key] or "", re.ASCII) and (params[key] or key != "product_key"):
            raise invalid_option(f"{where}.{key} is not in the form that Windows takes.", fix=fix)
    for key in ("timeout", "idle_timeout"):
        if params[key] < 1:
            raise invalid_option(f"{where}.{key} cannot be {params[key]}.", fix="Give it in seconds, from 1 up.")


def _origin(params: Params, key: str, where: str) -> Origin:
    address, checksum = params[key], params[f"{key}_checksum"]
    if is_url(address):
        try:
            parse_url(address)
        except Failure:
            fix = "Percent-encode any space, and any / ? # in a password."
            raise invalid_option(f"{where}.{key} is not an http:// or https:// address.", fix=fix) from None
        return Origin(address, checksum, by_query=not file_in(address))
    if not re.fullmatch(r"[A-Za-z][\w.-]*:iso/[^/,=\n]+\.(?i:iso|img)", address):
        raise invalid_option(
            f"{where}.{key} is neither a URL nor an ISO's volume.",
            fix="Write a volume as in local:iso/name.iso. The module image uploads a file from the controller.",
        )
    if checksum:
        raise invalid_option(f"{where}.{key}_checksum is only for a URL.", fix="Leave it out.")
    return Origin(address)


def _edition(release: Release, given: str | None, where: str) -> str:
    edition = given or next(iter(release.editions))
    if name := release.editions.get(re.sub("[ _]", "-", edition.lower())):
        return name
    if re.fullmatch(r"[1-9][0-9]?|Windows .+", edition) and edition.isprintable():
        return edition
    raise invalid_option(
        f"{where}.edition {edition!r} is no edition of {release.title}.",
        fix=f"Use one of {', '.join(release.editions)}, or an image's name or number as wiminfo lists it.",
    )


def _is_uefi(vm: Params) -> bool:
    usual = "seabios" if "bios" in (vm.get("unset") or ()) else "ovmf"
    return bool((vm.get("firmware") or (vm.get("config") or {}).get("bios") or usual) == "ovmf")


def _scripts(given: Any, where: str) -> tuple[str, ...]:
    scripts = [given] if isinstance(given, str) else given or []
    fix = "Give each script's text, as in \"{{ lookup('file', inventory_dir ~ '/tune.ps1') }}\"."
    if not isinstance(scripts, list) or not all(isinstance(each, str) for each in scripts):
        raise invalid_option(f"{where} is not a list of texts.", fix=f"{fix} Quote a line that has a colon in it.")
    for number, script in enumerate(scripts, 1):
        if re.fullmatch(r"[\w./~-]+\.(ps1|cmd|bat)", script.strip(), re.IGNORECASE):
            raise invalid_option(f"Entry {number} of {where} is the name of a file.", fix=fix)
        if not script.strip():
            raise invalid_option(f"Entry {number} of {where} is empty.", fix="Check its file, or take it out.")
        if re.search("[\0\ufffd\ud800-\udfff]", script):
            raise invalid_option(f"Entry {number} of {where} was not read as UTF-8.", fix="Save its file as UTF-8.")
    if sum(map(len, scripts)) > _SCRIPTS_LIMIT:
        raise invalid_option(f"{where} has more than 8 MiB.", fix="Have a script download what is large.")
    return tuple("\n".join(re.split("\r\n?|\n", script.removeprefix("\ufeff").strip())) for script in scripts)
