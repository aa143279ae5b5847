"""The three ways to install, each into a new environment outside the checkout. They need a package index."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pexpect
import pytest
import yaml

from support.ansible import BIN
from support.modules import guests, token_in, vm
from support.stand_ins import for_the_lab, give_key, images

ROOT = Path(__file__).parents[2]
UV = ROOT / "tests/tools/uv"
CORE = f"ansible-core=={version('ansible-core')}"
INSTALLED = "ansible_collections/drawbridge/proxmox"
JUNK = (
    ".venv/bin/python",
    ".tools/uv/uv",
    "dist/old.tar.gz",
    "uv.lock",
    "plugins/action/__pycache__/vm.cpython-311.pyc",
)
NEEDED = ("docs/", "examples/", "meta/", "playbooks/", "plugins/", "roles/", "requirements.txt")


def run(*argv, env=None, cwd=None, check=True):
    done = subprocess.run(argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


class Machine:
    """A user's home and Python environment, which know nothing of the checkout."""

    def __init__(self, home, *packages):
        self.home, self.bin = home, home / "venv/bin"
        self.env = {"HOME": str(home), "PATH": f"{self.bin}:{os.defpath}", "LC_ALL": "C.UTF-8"}
        run(UV, "venv", "--no-project", "--python", sys.executable, home / "venv", cwd=home)
        self.pip(*packages)

    def pip(self, *packages):
        run(UV, "pip", "install", "--python", self.bin / "python", *packages, cwd=self.home)

    def run(self, program, *args, env=(), check=True):
        return run(self.bin / program, *args, env={**self.env, **dict(env)}, cwd=self.home, check=check)

    def galaxy(self, source):
        """Galaxy may be out of reach, so the dependencies are there already. Their versions are still checked."""
        collections = self.home / ".ansible/collections"
        for name in yaml.safe_load((ROOT / "galaxy.yml").read_text())["dependencies"]:
            bundled = next(iter(import_module(f"ansible_collections.{name}").__path__))
            shutil.copytree(bundled, collections / "ansible_collections" / name.replace(".", "/"))
        self.run("ansible-galaxy", "collection", "install", "--offline", source)
        return collections / INSTALLED

    def plan_up_and_down(self, lab, name):
        vm = {"clone": "debian-13", "cloud_init": {"user": "ops", "user_data": {"packages": ["nginx"]}}}
        (self.home / "fleet.yml").write_text(
            json.dumps({"all": {"hosts": {name: {"provision_owner": "lab", "provision_vm": vm}}}})
        )
        assert "Plan: 1 to create" in self.playbook(lab, "plan")
        self.playbook(lab, "up")
        assert [(each["name"], each["status"]) for each in guests(lab)] == [(name, "running")]
        self.playbook(lab, "down", "-e", "confirm=true")
        assert guests(lab) == []

    def playbook(self, lab, name, *args):
        return self.run("ansible-playbook", "-i", "fleet.yml", f"drawbridge.proxmox.{name}", *args, env=settings(lab))

    def type(self, commands, password, env):
        """In a terminal, where the first command asks for the password."""
        env = self.env | env | {"NO_COLOR": "1"}
        with pexpect.spawn("bash", ["-ec", commands], cwd=self.home, env=env, encoding="utf-8", timeout=300) as shell:
            shell.expect("Password of root@pam")
            shell.waitnoecho()
            shell.delaybeforesend = 1  # Ansible drops what was typed before it listens.
            shell.send(password + "\r")
            output = shell.read()
        assert shell.exitstatus == 0, output
        return output


def settings(lab):
    return {name: value for name, value in lab.env.items() if name.startswith("PROXMOX_")}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository of its own, with what a checkout gathers over time."""
    copy = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *command, cwd=copy)
    for name in JUNK:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).touch()
    return copy


@pytest.fixture(scope="module")
def needed(source):
    return {name for name in run("git", "ls-files", cwd=source).splitlines() if name.startswith(NEEDED)}


@pytest.fixture(scope="module")
def tarball(source):
    run(BIN / "ansible-galaxy", "collection", "build", "--output-path", "dist", cwd=source)
    [built] = source.glob("dist/drawbridge-proxmox-*.tar.gz")
    return built


def test_the_tarball_names_a_missing_library_and_then_runs_the_playbooks(tarball, needed, shared_lab, tmp_path):
    with tarfile.open(tarball) as archive:
        files = {member.name for member in archive if not member.isdir()}
    others = {"CHANGELOG.md", "LICENSE", "README.md", "FILES.json", "MANIFEST.json", "execution-environment.yml"}
    others.add("changelogs/changelog.yaml")
    assert files == needed | others

    machine = Machine(tmp_path, CORE, "pip")
    collection = machine.galaxy(tarball)
    call = ("ansible", "localhost", "-m", "drawbridge.proxmox.vm_info")
    result = json.loads(machine.run(*call, env=settings(shared_lab), check=False).rpartition("FAILED! =>")[2])
    assert result["code"] == "missing_library"
    python, *arguments = shlex.split(result["fix"].removeprefix("Run: "))
    assert Path(python).parent == machine.bin
    run(python, *arguments, cwd=tmp_path)
    assert result["cause"] not in machine.run(*call, env=settings(shared_lab), check=False)

    machine.pip("-r", collection / "requirements.txt")
    machine.plan_up_and_down(shared_lab, "from-tarball")


def test_the_git_url_runs_the_playbooks(source, shared_lab, tmp_path):
    machine = Machine(tmp_path, CORE)
    machine.pip("-r", machine.galaxy(f"git+{source.as_uri()}") / "requirements.txt")
    machine.plan_up_and_down(shared_lab, "from-git")


def test_the_wheel_alone_takes_the_readmes_five_commands_to_a_ping(source, needed, lab, tmp_path):
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, cwd=source)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert files == {f"{INSTALLED}/{name}" for name in (*needed, "galaxy.yml")}

    machine, readme = Machine(tmp_path, CORE, wheel), (ROOT / "README.md").read_text()
    vm(lab, name="debian-13", state="absent")
    give_key(tmp_path, lab)
    (tmp_path / "group_vars").mkdir()
    for block, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", readme, re.DOTALL):
        (tmp_path / name).write_text(for_the_lab(block, lab))
    [commands] = re.findall(r"```sh\n(ansible-playbook .*?)```", readme, re.DOTALL)
    assert len(commands.splitlines()) == 5
    # These stand for the reader's own SSH config, and for port 8006.
    own = {name: lab.env[name] for name in ("PROXMOX_SSH_CONFIG", "PROXMOX_PORT")}
    with images(lab, tmp_path / "serving"):
        output = machine.type(commands, lab.env["LAB_ROOT_PASSWORD"], own)
    assert output.count('"ping": "pong"') == 3, output
    assert not re.search(rf"Warning \d|{lab.env['LAB_ROOT_PASSWORD']}", output)
    assert [login for login in lab.logins() if login["host"].startswith("pve")] == []
    down = ("ansible-playbook", "-i", "fleet.yml", "drawbridge.proxmox.down", "-e", "confirm=true")
    machine.run(*down, env=own | token_in(tmp_path / "proxmox-token.env"))
    assert [each["name"] for each in guests(lab)] == ["debian-13"]


def test_ansible_builder_accepts_the_definition_and_finds_the_libraries(source, tarball, tmp_path):
    run(BIN / "ansible-builder", "create", "--context", tmp_path / "context", cwd=source)
    build = tmp_path / "context/_build"
    [collection] = yaml.safe_load((build / "requirements.yml").read_text())["collections"]
    assert (build / collection["name"]).read_bytes() == tarball.read_bytes()

    shutil.unpack_archive(tarball, tmp_path / INSTALLED, filter="data")
    for name in yaml.safe_load((ROOT / "galaxy.yml").read_text())["dependencies"]:
        link = tmp_path.joinpath("ansible_collections", *name.split("."))
        link.parent.mkdir()
        link.symlink_to(next(iter(import_module(f"ansible_collections.{name}").__path__)))
    # With the additions and exclusions of the image's own build step.
    steps = (tmp_path / "context").glob("*file")
    [step] = [line for file in steps for line in file.read_text().splitlines() if "introspect.py introspect" in line]
    inputs = [word for word in step.split() if word.startswith(("--exclude", "--user"))]
    written = ("--write-pip", tmp_path / "pip.txt", "--write-bindep", tmp_path / "bindep.txt")
    run(BIN / "ansible-builder", "introspect", *inputs, *written, tmp_path, cwd=build)
    system = [line.partition("#")[0].strip() for line in (tmp_path / "bindep.txt").read_text().splitlines()]
    compiling = [f"{package} [compile]" for package in ("gcc", "krb5-devel", "python3.12-devel")]
    assert system == ["openssh-clients", "krb5-libs", *compiling]
    found = [line.split()[0] for line in (tmp_path / "pip.txt").read_text().splitlines()]
    # ansible-builder leaves out what ansible-core brings.
    required = [line for line in (ROOT / "requirements.txt").read_text().split() if not line.startswith("PyYAML")]
    assert found == [*required, "gssapi>=1.8", "krb5>=0.6"]
