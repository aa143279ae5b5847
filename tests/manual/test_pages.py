"""Each page's commands, run as a reader would, must print what the page shows. See docs/contribute/manual.md."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._access.module import ACCESS
from support.ansible import BIN
from support.manual import ROOT, Command, File, first_line_missing, transcript
from support.modules import call, token_in
from support.stand_ins import for_the_lab, for_the_page, give_key, images

HERE = Path(__file__).parent
READ = [ROOT / "README.md", *(page for part in ("start", "how-to") for page in sorted(ROOT.glob(f"docs/{part}/*.md")))]
PAGES = [page for page in READ if "```console" in page.read_text()]
SHELL = {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": str(HERE.parent),
    "PYTHONWARNINGS": "ignore",
    "LC_ALL": "C.UTF-8",
    "CHECKOUT": str(ROOT),
    "SETUPS": str(HERE / "setups"),
}


def first_token(lab, file):
    """The token of docs/start/first-vm.md, under other names. It has to be enough for every page."""
    defaults = {option.name: option.default for option in ACCESS.options if option.default is not None}
    names = {"user": "manual@pve", "role": "Manual", "token_file": str(file)}
    root = {"api_user": "root@pam", "api_password": lab.env["LAB_ROOT_PASSWORD"]}
    assert call(ACCESS, lab.env, **defaults | names | root, uses=["all"])["changed"]
    return token_in(file) | {"PROXMOX_USER": names["user"]}


def script(parts, lab, scratch):
    """One shell runs all, so that `cd` and variables last."""
    yield f". {HERE}/functions.sh"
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
    give_key(home, lab)
    shutil.copytree(HERE / "project", home / "fleet")
    shutil.copy(lab.env["PROXMOX_CA_PATH"], home / "fleet/pve-root-ca.pem")
    env = lab.env | first_token(lab, tmp_path / "token") | SHELL | {"HOME": str(home)}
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
