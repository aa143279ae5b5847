"""The lab in place of the hosts, addresses and images that the manual and the examples name."""

import hashlib
import re
import shutil
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from support import mirror

MIRROR = "http://127.0.0.1:8080/isos/"


def stand_ins(lab):
    """What a page writes, and what that is in the lab."""
    nodes = {f"pve{number}.example.com": f"127.20.0.1{number}" for number in (1, 2, 3)}
    bastion = {"ops@bastion.example.com": lab.env["PROXMOX_BASTION"]}
    certificate = ssl.PEM_cert_to_DER_cert((lab.dir / "tls/pve-ssl.pem").read_text())
    fingerprint = {"5A:0F:...": hashlib.sha256(certificate).digest().hex(":").upper()}
    return nodes | bastion | fingerprint | {"192.0.2.": "127.20.0.", "10.20.30.": "127.20.1."}


def for_the_lab(text, lab):
    for written, actual in stand_ins(lab).items():
        text = text.replace(written, actual)
    return re.sub(r"https://(?=\S+\.(qcow2|img|iso)\b)", MIRROR, text)


def for_the_page(text, lab, home):
    for written, actual in stand_ins(lab).items():
        text = re.sub(re.escape(actual) + ("" if actual.endswith(".") else r"\b"), written, text)
    # A static address is now one character shorter than its column.
    text = re.sub(r"(192\.0\.2\.\d+  )", r"\1 ", text)
    return text.replace(MIRROR, "https://").replace(str(home), "/home/ops")


@contextmanager
def images(lab, marker):
    """Serve every image behind the bastion, where the nodes are, for as long as the marker exists."""
    marker.touch()
    with ThreadPoolExecutor() as pool:
        served = pool.submit(lab.run_inside, [sys.executable, "-P", mirror.__file__, "8080", marker])
        try:
            yield
        finally:
            marker.unlink()
        assert served.result().returncode == 0, served.result().stderr


def give_key(home, lab):
    (home / ".ssh").mkdir(parents=True)
    shutil.copy(lab.env["PROXMOX_SSH_PRIVATE_KEY_FILE"], home / ".ssh/id_ed25519")
    (home / ".ssh/id_ed25519.pub").write_text(lab.env["LAB_SSH_PUBLIC_KEY"] + "\n")
