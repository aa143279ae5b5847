"""Each kind of user-data, and the limits of size and depth."""

import base64
import gzip
import json

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.validation import plain
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.boot.reader import declared_reader, reader_in
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.carrying import packed
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.kinds import reads_cloud_init
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.limits import DEEPEST, LARGEST
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.model import Seed
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.user_data import user_data, vendor_data
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.vetting import check_data, data_notices
from support.cloud_init import provision

VM = Vm(100, "pve1", {"name": "web01", "ciuser": "ops", "sshkeys": "ssh-ed25519%20AAAA%20a%0A"})
WINDOWS = Vm(100, "pve1", {"name": "app01", "ostype": "win11"})
IGNITION = '{"ignition": {"version": "3.4.0"}}'
TALOS = "version: v1alpha1\nmachine:\n  type: worker # ü\n"
PACKAGES = "#cloud-config\npackages: [nginx]\n"
PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


def mime(head, part=f"Content-Type: text/cloud-config\n\n{PACKAGES}"):
    return f'{head}Content-Type: multipart/mixed; boundary="b"\nMIME-Version: 1.0\n\n--b\n{part}\n--b--\n'


def gzip_part(data):
    encoded = base64.encodebytes(gzip.compress(data)).decode()
    return mime("", f"Content-Type: application/x-gzip\nContent-Transfer-Encoding: base64\n\n{encoded}")


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def refusal(given, compose=user_data):
    with pytest.raises(Failure) as refused:
        compose(given, VM)
    assert "hunter2" not in str(refused.value)
    return refused.value


CONFIGS = {
    "headerless": "packages: [nginx]\n",
    "json": '{"packages": ["nginx"]}',
    "jsonp": '#cloud-config-jsonp\n[{"op": "add", "path": "/packages", "value": ["nginx"]}]',
    "archive": '#cloud-config-archive\n- content: "packages: [nginx]"\n',
    "include": "#include\nhttp://127.0.0.1/more\n",
    "jinja": f"##Template:  jinja\n{PACKAGES}",
    "gzip": gzip.compress(PACKAGES.encode()),
    "gzip-looked-up": gzip.compress(PACKAGES.encode()).decode(errors="surrogateescape"),
    "gzip-of-mime": gzip.compress(mime("").encode()),
    "gzip-in-mime": gzip_part(PACKAGES.encode()),
    "mime-from": mime("From nobody Thu Jan  1 00:00:00 2026\n"),
    "mime-without-version": mime("").replace("MIME-Version: 1.0\n", ""),
    "mime-other-header": mime("Number-Attachments: 1\n"),
}


@pytest.mark.parametrize("kind", CONFIGS)
def test_cloud_init_gets_a_config_of_any_kind_and_the_login(kind):
    as_user = provision(user_data(CONFIGS[kind], VM), included=PACKAGES)
    assert (as_user.config["packages"], as_user.config["hostname"]) == (["nginx"], "web01")
    assert as_user.accounts["ops"].keys == {"ssh-ed25519 AAAA a"} and reads_cloud_init(CONFIGS[kind])
    assert provision("", vendor_data(CONFIGS[kind], VM), included=PACKAGES).config["packages"] == ["nginx"]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("#part-handler\ndef list_types():\n    return ['ü']\n", "text/part-handler"),
        ("#cloud-boothook\necho ü\n", "text/cloud-boothook"),
        ("#!/usr/bin/env python3\nprint('<script>')\n", "text/x-shellscript"),
    ],
)
def test_cloud_init_gets_code_whole(text, kind):
    assert provision(user_data(text, VM)).parts == provision("", vendor_data(text, VM)).parts == [(kind, text)]


def test_include_once_is_left_to_cloud_init():
    assert "Content-Type: text/plain\n\n#include-once\nhttp://a\n" in user_data("#include-once\nhttp://a\n", VM)


@pytest.mark.parametrize(
    "text",
    [
        IGNITION,
        '\r\n{\r\n\t"ignition": {"version": "2.3.0"}, "x": "\\ud83d\\ude00 ü"}\r\n\r\n',
        TALOS,
        f"apiVersion: v1alpha1\nkind: HostnameConfig\n---\n{TALOS}",
        "# Ours\n[settings.kubernetes]\ncluster-name = 'a'",
        "#alpine-config\npackages: [a]",
        "#kairos-config\nusers: []",
    ],
)
def test_the_config_of_an_image_without_cloud_init_goes_alone_and_as_it_is(text):
    assert user_data(text, VM) == vendor_data(text, VM) == user_data(f"\ufeff{text}", VM) == text
    assert not reads_cloud_init(text) and not reads_cloud_init(text.encode())


def test_such_a_config_can_be_a_mapping():
    assert user_data(json.loads(IGNITION), VM) == IGNITION
    composed = user_data(yaml.safe_load(TALOS), VM)
    assert yaml.safe_load(composed) == yaml.safe_load(TALOS) and not composed.startswith("#")


@pytest.mark.parametrize("given", [f"#cloud-config\n{IGNITION}", {"ignition": True}, {"machine": {}}, "", None, "a: ["])
def test_what_only_resembles_one_stays_with_cloud_init(given):
    assert reads_cloud_init(given)


def test_an_iso_for_ignition_has_every_file_of_proxmoxs_drive():
    files = Seed({"user": IGNITION}, None, None).iso_files(VM)
    assert files.keys() == {"user-data", "vendor-data", "meta-data", "network-config"}
    assert Seed({"user": {}}, None, None).iso_files(VM).keys() == {"user-data", "meta-data"}


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("variant: fcos\nversion: 1.5.0\na: hunter2", "Butane"),
        ({"variant": "flatcar", "version": "1.1.0", "ignition": {}}, "Butane"),
        ('{"ignition": {"version": "3.4.0"}, "a": "hunter2",}', "not valid JSON"),
        ('{\n// hunter2\n"ignition": {"version": "3.4.0"}}', "not valid JSON at line 2"),
        ("a: ü\nb:\n\t- hunter2\n", "line 3, column 1: found character '\\t'"),
        ('{"ignition": {}}', "without ignition.version"),
        ({"ignition": {"version": "3.4.0"}, "a": b"hunter2"}, "!!binary"),
        ("a: hunter2\n---\nb: 1\n", "several YAML documents"),
        ("a: !!bool hunter2\n", "not valid YAML"),
        (gzip.compress(b"a: hunter2", mtime=0)[:-9], "cut short"),
        (mime("").replace("--b", "--hunter2"), "boundary"),
        (PEM, "ca_certs"),
    ],
)
def test_what_no_guest_would_read_is_refused(given, said):
    assert (refusal(given).code, said in str(refusal(given))) == ("user_data_invalid", True)


@pytest.mark.parametrize("text", ["## template: jinja\n#ps1\necho {{ v1.x }}\n", PEM])
def test_what_cloudbase_init_reads_only_alone_goes_alone(text):
    assert user_data(text, WINDOWS) == text
    assert "no host name" in next(data_notices({"cloud_init": {"user_data": text}}, WINDOWS))


@pytest.mark.parametrize(
    ("cloud_init", "said"),
    [
        ({"user_data": IGNITION, "user": "ops", "ssh_keys": ["a"]}, "not get cloud_init.user, cloud_init.ssh_keys"),
        ({"vendor_data": IGNITION, "user": "ops"}, "its account core"),
        ({"vendor_data": TALOS}, "in user_data"),
        ({"user_data": IGNITION}, None),
        ({"vendor_data": IGNITION, "user": "core", "ssh_keys": ["a"]}, None),
        ({"user_data": PACKAGES, "user": "ops"}, None),
    ],
)
def test_a_login_that_does_not_apply_is_named(cloud_init, said):
    assert [said in each for each in data_notices({"cloud_init": cloud_init}, VM)] == ([True] if said else [])


def test_the_reader_is_declared_recorded_or_found_in_the_guest():
    assert [declared_reader(each, "Talos") for each in (None, {"user": "a"}, {"user_data": {}})] == ["Talos"] * 2 + [
        None
    ]
    assert declared_reader({"user_data": {}, "vendor_data": IGNITION}, None) == "Ignition"
    systems = ("ID=fedora\nVARIANT_ID=coreos\n", 'ID="talos"', "ID=fedora\nVARIANT_ID=cloud", "X_ID=flatcar", None)
    assert list(map(reader_in, systems)) == ["Ignition", "Talos", None, None, None]


def test_bytes_cross_json():
    data = {"write_files": [{"path": "/a", "content": b"\xff\0"}, {"path": "/b", "content": b"text"}]}
    [options] = plain(packed({"vms": [{"cloud_init": {"user_data": data}}]}))["vms"]
    assert provision(user_data(options["cloud_init"]["user_data"], VM)).config["write_files"] == data["write_files"]


def bomb(first, link):
    return f"l0: &l0 {first}\n" + "".join(f"l{n}: &l{n} {link % ', '.join([f'*l{n - 1}'] * 9)}\n" for n in range(1, 12))


LARGE = {
    "text": "#!/bin/sh\n" + "a" * LARGEST,
    "mapping": {"a": ["b" * 1024] * 1024},
    "with-the-login": "#!/bin/sh\n" + "a" * (LARGEST - 20),
    "encoded": "#!/bin/sh\n" + "ü" * (LARGEST // 2 - 1000),
    "gzip": gzip.compress(b"#" * 3 * LARGEST),
    "gzip-in-mime": gzip_part(b"#" * 3 * LARGEST),
    "aliases": bomb("[a]", "[%s]"),
    "merges": bomb("{a: 1}", "{<<: [%s]}"),
    "shared": yaml.safe_load(bomb("[a]", "[%s]")),
    "aliases-in-mime": mime("", f"\n#cloud-config\n{bomb('[a]', '[%s]')}"),
}
DEEP = {
    "mapping": nested(DEEPEST + 1),
    "text": yaml.safe_dump(nested(DEEPEST + 1)),
    "brackets": "a: " + "[" * 100_000,
    "json": "[" * 100_000,
    "ignition": json.dumps({"ignition": {"version": "3.4.0"}, "a": nested(DEEPEST)}),
    "itself": "a: &a [*a]",
    "aliases": "l0: &l0 []\n" + "".join(f"l{n}: &l{n} [*l{n - 1}]\n" for n in range(1, DEEPEST)),
    "mime": "".join(f"Content-Type: multipart/mixed; boundary=b{n}x\n\n--b{n}x\n" for n in range(DEEPEST + 1)),
    "mime-beyond-the-stack": "Content-Type: message/rfc822\n\n" * 2000,
}


@pytest.mark.timeout(20)
@pytest.mark.parametrize("kind", LARGE)
def test_too_large(kind):
    assert refusal(LARGE[kind]).code == "user_data_too_large"


@pytest.mark.parametrize("kind", DEEP)
def test_too_deep(kind):
    assert refusal(DEEP[kind]).code == refusal(DEEP[kind], vendor_data).code == "user_data_too_deep"


def test_up_to_the_limits_all_is_taken():
    assert user_data(nested(DEEPEST), VM) == user_data(yaml.safe_dump(nested(DEEPEST)), VM)
    assert len(vendor_data("#!" + "a" * (LARGEST - 3) + "\n", VM)) == LARGEST


def test_the_parts_have_a_limit_each_and_together():
    script, mapping = "#!" + "a" * 1_000_000, {"a": b"a" * 450_000}
    parts = {"user_data": script, "vendor_data": script, "meta_data": mapping}
    check_data({"cloud_init": parts})
    for cloud_init, said in (
        ({**parts, "network_data": mapping}, "3 MiB"),
        ({"meta_data": {"a": bytes(800_000)}}, "1 MiB"),
    ):
        with pytest.raises(Failure, match=said):
            check_data({"cloud_init": cloud_init})


def test_a_seed_from_before_the_guard_against_includes_is_still_recognised():
    seed = Seed({"user": CONFIGS["include"]}, None, None)
    earlier = Seed(seed.given, None, None, layout=2)
    assert earlier.render("user", VM) != seed.render("user", VM)
    assert seed.is_held_by(earlier.render("user", VM), "user", VM)
    assert seed.as_attached(earlier.iso_volid(VM, "local"), VM) == earlier


def test_a_comment_that_starts_like_an_include_is_none():
    assert user_data("#Included by site.yml\npackages: [nginx]\n", VM) == user_data({"packages": ["nginx"]}, VM)
