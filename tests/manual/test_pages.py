"""Each page's commands, run as a reader would, must print what the page shows. See docs/contribute/manual.md."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.ansible import BIN
from support.manual import ROOT, Command, File, first_line_missing, transcript

HERE = Path(__file__).parent
READ = [ROOT / "README.md", *(page for part in ("start", "how-to") for page in sorted(ROOT.glob(f"docs/{part}/*.md")))]
PAGES = [page for page in READ if "```console" in page.read_text()]
MIRROR = "http://127.0.0.1:8080/isos/"


def stand_ins(lab):
    """What a page writes, and what that is in the lab."""
    nodes = {f"pve{number}.example.com": f"127.20.0.1{number}" for number in (1, 2, 3)}
    bastion = {"ops@bastion.example.com": lab.env["PROXMOX_BASTION"]}
    return nodes | bastion | {"192.0.2.": "127.20.0.", "10.20.30.": "127.20.1."}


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
        served = pool.submit(lab.run_inside, [sys.executable, "-P", HERE.parent / "support/mirror.py", "8080", marker])
        try:
            yield
        finally:
            marker.unlink()
        assert served.result().returncode == 0, served.result().stderr


def make_home(home, lab):
    (home / ".ssh").mkdir(parents=True)
    shutil.copy(lab.env["PROXMOX_SSH_PRIVATE_KEY_FILE"], home / ".ssh/id_ed25519")
    (home / ".ssh/id_ed25519.pub").write_text(lab.env["LAB_SSH_PUBLIC_KEY"] + "\n")
    shutil.copytree(HERE / "project", home / "fleet")
    shutil.copy(lab.env["PROXMOX_CA_PATH"], home / "fleet/pve-root-ca.pem")


def script(parts, lab, scratch):
    """One shell runs all, so that `cd` and variables last."""
    for number, part in enumerate(parts):
        (scratch / f"{number}.in").write_text(for_the_lab(part.text, lab))
        if isinstance(part, File):
            yield f"install -D -m 644 {scratch}/{number}.in {part.path}"
        else:
            yield f". {scratch}/{number}.in >{scratch}/{number}.out 2>&1; echo $? >{scratch}/{number}.status"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_what_its_commands_print(page, start_lab, tmp_path):
    text, home = page.read_text(), tmp_path / "home"
    lab, parts = start_lab(windows="<!-- lab with windows -->" in text), transcript(text)
    make_home(home, lab)
    env = lab.env | {
        "HOME": str(home),
        "PATH": os.pathsep.join(map(str, (HERE / "bin", BIN, os.environ["PATH"]))),
        "PYTHONPATH": str(HERE.parent),
        "PYTHONWARNINGS": "ignore",
        "LC_ALL": "C.UTF-8",
        "CHECKOUT": str(ROOT),
        "SETUPS": str(HERE / "setups"),
    }
    (tmp_path / "script").write_text("\n".join(script(parts, lab, tmp_path)))
    with images(lab, tmp_path / "serving"):
        subprocess.run(["bash", tmp_path / "script"], env=env, cwd=home / "fleet", stdin=subprocess.DEVNULL, check=True)

    faults = []
    for number, command in enumerate(parts):
        if isinstance(command, Command):
            printed = for_the_page((tmp_path / f"{number}.out").read_text(), lab, home)
            print(f"$ {command.text}\n{printed}")
            failed = (tmp_path / f"{number}.status").read_text() != "0\n"
            if failed and not re.search(r"ERROR|FAILED|UNREACHABLE|failed=[1-9]", command.shown):
                faults.append(f"{command.text}: failed")
            elif missing := first_line_missing(command.shown, printed):
                faults.append(f"{command.text}: did not print {missing!r}")
    assert faults == []
