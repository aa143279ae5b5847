"""The answer files, held against what others have established: no Windows is at hand to judge them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lxml import etree

from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import parse_template
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.windows.answer_files import (
    for_clones,
    for_setup,
)
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.windows.answer_iso import answer_iso
from support.windows_template import entry

KNOWN = set((Path(__file__).parents[1] / "support/known-settings.txt").read_text().splitlines())
KEY = "AAAAA-BBBBB-CCCCC-DDDDD-EEEEE"
BUILDS = [(release, firmware) for release in ("2019", "2022", "2025") for firmware in ("ovmf", "seabios")]
every_build = pytest.mark.parametrize(("release", "firmware"), [*BUILDS, ("11", "ovmf")])


def installer(firmware="ovmf", **windows):
    return parse_template("win", entry({"vm": {"firmware": firmware}}, **windows)).source


def documents(release, firmware):
    for options in ({}, {"product_key": KEY, "edition": 4, "scripts": ["1"]}):
        each = installer(firmware, release=release, **options)
        yield from (for_setup(each, "Aa1-password"), for_clones(each))


def settings_of(document):
    for component in etree.fromstring(document).iterfind("{*}settings/{*}component"):
        where = f"{component.getparent().get('pass')} {component.get('name').removeprefix('Microsoft-Windows-')}"
        for leaf in (each for each in component.iterdescendants() if len(each) == 0):
            names = [etree.QName(each).localname for each in (leaf, *leaf.iterancestors())][-4::-1]
            yield f"{where} {'/'.join(names)}"


def texts(document, tag):
    return [each.text for each in etree.fromstring(document).iter(f"{{*}}{tag}")]


@pytest.fixture(scope="module")
def generator():
    """A checkout of cschneegans/unattend-generator, which has a schema and the passes of each component."""
    if not (checkout := os.environ.get("UNATTEND_GENERATOR")):
        pytest.skip("Set UNATTEND_GENERATOR, as docs/background/tested.md says")
    components = json.loads(Path(checkout, "resource/Component.json").read_text(encoding="utf-8-sig"))
    passes = {each["Id"].removeprefix("Microsoft-Windows-"): each["Passes"] for each in components}
    return etree.XMLSchema(file=f"{checkout}/resource/autounattend.xsd"), passes


@every_build
def test_every_setting_is_one_that_working_files_have(release, firmware):
    for document in documents(release, firmware):
        assert etree.fromstring(document).tag == "{urn:schemas-microsoft-com:unattend}unattend"
        assert set(settings_of(document)) - KNOWN == set()
        assert max(map(len, texts(document, "Path"))) <= 259
        assert max(map(len, texts(document, "CommandLine")), default=0) <= 1024


@every_build
def test_the_schema_and_the_passes_of_the_components_hold(generator, release, firmware):
    schema, passes = generator
    for document in documents(release, firmware):
        schema.assertValid(etree.fromstring(document))
        assert [each for each in settings_of(document) if each.split()[0] not in passes[each.split()[1]]] == []
        assert not schema.validate(etree.fromstring(document.replace(b'"specialize"', b'"specialise"')))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(b"AcceptEula", b"AcceptEULA"), (b'"windowsPE"', b'"specialize"'), (b"-Shell-Setup", b"-Setup")],
)
def test_a_planted_fault_is_found(right, wrong):
    assert set(settings_of(for_setup(installer(), "x").replace(right, wrong))) - KNOWN


@pytest.mark.parametrize(
    ("firmware", "types", "target"), [("ovmf", ["EFI", "MSR", "Primary"], "3"), ("seabios", ["Primary"], "1")]
)
def test_the_partitions_follow_the_firmware(firmware, types, target):
    document = for_setup(installer(firmware), "x")
    assert (texts(document, "Type"), texts(document, "PartitionID")[-1]) == (types, target)
    assert texts(document, "Active") == (["true"] if firmware == "seabios" else [])


@pytest.mark.parametrize(
    ("windows", "keys", "image"),
    [
        ({}, [], "Windows Server 2025 SERVERSTANDARD"),
        ({"release": 2019, "edition": "datacenter-core"}, [], "Windows Server 2019 SERVERDATACENTERCORE"),
        ({"product_key": f"{KEY.lower()}\n", "edition": 4}, [KEY], "4"),
        ({"release": 11}, ["VK7JG-NPHTM-C97JM-9MPGT-3V66T"], "Windows 11 Pro"),
        ({"release": 11, "edition": 1}, [], "1"),
        ({"edition": "Windows <&> ü \"'"}, [], "Windows <&> ü \"'"),
    ],
)
def test_the_image_and_the_key(windows, keys, image):
    setup, clones = for_setup(installer(**windows), "x"), for_clones(installer(**windows))
    assert (texts(setup, "Key")[1:], texts(clones, "ProductKey"), texts(setup, "Value")[0]) == (keys, keys, image)


def test_isoinfo_reads_the_iso_back(tmp_path):
    if not shutil.which("isoinfo") and os.environ.get("CI") != "true":
        pytest.skip("Run tests/tools/install-lab --windows first")
    built = installer(scripts=["\ufeff'grüß'\r\n'$x'", *["1"] * 10])
    (iso := tmp_path / "answers.iso").write_bytes(answer_iso(built))

    def isoinfo(*arguments):
        return subprocess.check_output(["isoinfo", "-J", "-i", iso, *arguments])

    scripts = [f"script-{number}.ps1" for number in range(1, 12)]
    names = {"Autounattend.xml", "clones.xml", "drawbridge-build.ps1", "job.json", *scripts}
    assert {line.lstrip("/") for line in isoinfo("-f").decode().split()} == names
    setup = isoinfo("-x", "/Autounattend.xml")
    password = re.search(r"Aa1-\w{32}", setup.decode())[0]
    assert setup == for_setup(built, password) and password.encode() not in answer_iso(built)
    assert isoinfo("-x", "/clones.xml") == for_clones(built)
    assert isoinfo("-x", "/script-1.ps1") == "\ufeff'grüß'\r\n'$x'\r\n".encode()
    assert json.loads(isoinfo("-x", "/job.json"))["scripts"] == scripts
