"""User-data as people save it, and what is made of it."""

import email
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from passlib.handlers.sha2_crypt import sha512_crypt

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.password import hashed, is_stored
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.user_data import user_data

VM = Vm(100, "pve1", {"name": "web01.example.com", "ciuser": "ops", "sshkeys": "ssh-ed25519%20AAAA%20a%0A"})
CONFIG = "#cloud-config\npackages: [nginx]\nwrite_files:\n  - path: /etc/motd\n    content: |\n      Grüße\n"
SCRIPT = "#!/bin/sh\necho 'Grüße' > /etc/motd\n"
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank-lines": lambda text: f"\n \n{text}\n\n".encode(),
}


def looked_up(data):
    """As Ansible's file lookup returns a file."""
    return data.decode(errors="surrogateescape").rstrip()


def parts(composed):
    leaves = [part for part in email.message_from_string(composed).walk() if not part.is_multipart()]
    return [(part.get_content_type(), part.get_payload(decode=True).decode()) for part in leaves]


@pytest.mark.parametrize("text", [CONFIG, SCRIPT], ids=["config", "script"])
@pytest.mark.parametrize("saved", SAVED)
def test_a_file_gives_the_same_result_however_it_was_saved(text, saved):
    assert user_data(looked_up(SAVED[saved](text)), VM) == user_data(text, VM)


def test_a_mapping_and_its_text_are_the_same_and_carry_the_vms_identity():
    composed = user_data(CONFIG, VM)
    assert composed == user_data(yaml.safe_load(CONFIG), VM)
    assert composed.startswith("#cloud-config\n")
    content = yaml.safe_load(composed)
    assert (content["hostname"], content["fqdn"], content["user"]) == ("web01", "web01.example.com", {"name": "ops"})
    assert content["ssh_authorized_keys"] == ["ssh-ed25519 AAAA a"]


def test_the_users_own_keys_and_accounts_add_to_the_vms():
    content = yaml.safe_load(user_data({"ssh_authorized_keys": ["ssh-rsa BBBB"], "users": [{"name": "app"}]}, VM))
    assert content["ssh_authorized_keys"] == ["ssh-ed25519 AAAA a", "ssh-rsa BBBB"]
    assert content["users"] == ["default", {"name": "app"}]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SCRIPT, [("text/x-shellscript", SCRIPT)]),
        ("## template: jinja\n#cloud-config\nfqdn: {{ v1.x }}\n", [("text/jinja2", None)]),
        (
            'Content-Type: multipart/mixed; boundary="b"\n\n'
            "--b\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n--b--\n",
            [("text/x-shellscript", "#!/bin/sh")],
        ),
    ],
    ids=["script", "jinja", "mime"],
)
def test_other_formats_pass_through_whole_beside_the_identity(text, expected):
    *rest, identity = parts(user_data(text, VM))
    assert identity[0] == "text/cloud-config" and yaml.safe_load(identity[1])["hostname"] == "web01"
    assert "Merge-Type: dict(no_replace,recurse_list)+list(append)" in user_data(text, VM)
    assert rest == [(kind, content or text) for kind, content in expected]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#cloud-config\nruncmd:\n  - a\n password: hunter2\n", "line 4"),
        (looked_up("#cloud-config\na: Grüße hunter2".encode("cp1252")), "not UTF-8 at line 2"),
        *(
            (looked_up("#cloud-config\na: hunter2\n".encode(each)), "as UTF-16 does")
            for each in ("utf-16", "utf-16-be")
        ),
        ("files/hunter2.yaml", "file lookup"),
        (["hunter2"], "neither a mapping nor text"),
    ],
)
def test_broken_user_data_is_refused_with_its_line_and_is_not_quoted(text, said):
    with pytest.raises(Failure) as refused:
        user_data(text, VM)
    assert refused.value.code == "user_data_invalid"
    assert said in str(refused.value) and "hunter2" not in str(refused.value)


@pytest.mark.parametrize("password", ["a", "pässwörd with $ and '", "x" * 31, "y" * 64, "z" * 129])
def test_password_hashes_agree_with_openssl(password):
    def openssl(kind, salt):
        command = ["openssl", "passwd", kind, "-salt", salt, "-stdin"]
        return subprocess.run(command, input=password, capture_output=True, text=True, check=True).stdout.strip()

    ours = hashed(password, seed="web01")
    assert ours == openssl("-6", ours.split("$")[2])
    stored = openssl("-5", "Ab3./xyz")
    assert is_stored(password, stored, windows=False)
    assert not is_stored(password + "!", stored, windows=False)
    assert not is_stored(password, stored, windows=True)


@pytest.mark.parametrize(
    "stored", ["$6$salt$short", "$5$rounds=5$salt$" + "a" * 43, "$6$rounds=999999999$s$" + "a" * 86]
)
def test_a_hash_that_is_malformed_or_too_dear_is_not_the_password(stored):
    assert not is_stored("hunter2", stored, windows=False)


def test_a_password_that_cannot_be_hashed_is_refused_and_is_not_quoted():
    with pytest.raises(Failure, match="NUL") as refused:
        hashed("hunter2\0", seed="web01")
    assert "hunter2" not in str(refused.value)


def test_no_two_threads_are_in_passlib_at_once(monkeypatch):
    hashed("pw", "picks the backend")
    inside, crowd, real = [], [], sha512_crypt._calc_checksum

    def slow(*args):
        inside.append(args)
        time.sleep(0.02)
        crowd.append(len(inside))
        inside.pop()
        return real(*args)

    monkeypatch.setattr(sha512_crypt, "_calc_checksum", slow)
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda seed: is_stored("pw", hashed("pw", seed), windows=False), "abcd"))
    assert set(crowd) == {1}
