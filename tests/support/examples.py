"""A copy of a repository in examples/, worked on in the lab as its README says."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from lab import Lab
from support.ansible import BIN, Run, playbook
from support.manual import ROOT, Command, first_line_missing, transcript
from support.stand_ins import for_the_lab, for_the_page, give_key

_DIFF = re.compile(r"^```diff\n--- (.*?)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# The repository has to say these itself.
_UNSET = dict.fromkeys(("PROXMOX_HOST", "PROXMOX_CA_PATH", "PROXMOX_BASTION"), "")


class Example:
    def __init__(self, name: str, lab: Lab, home: Path, stand_ins: dict[str, str] | None = None) -> None:
        """`stand_ins` replace texts in its files, beside those that stand in for every page's."""
        self.dir, self._lab, self._home, self._digest = home / name, lab, home, ""
        self.env = lab.env | _UNSET | {"HOME": str(home), "ANSIBLE_CONFIG": str(self.dir / "ansible.cfg")}
        shutil.copytree(ROOT / "examples" / name, self.dir)
        for file in self.dir.rglob("*.yml"):
            text = for_the_lab(file.read_text(), lab)
            for written, actual in (stand_ins or {}).items():
                text = text.replace(written, actual)
            file.write_text(text)
        give_key(home, lab)
        shutil.copy(lab.env["PROXMOX_CA_PATH"], self.dir / "pve-root-ca.pem")
        self._steps = self._read()

    def follow(self, start: str, *more: str) -> Run:
        """Follow the README through its next playbook, whose command must begin so, and which also gets `more`."""
        for command in self._steps:
            if command.text.startswith("ansible-playbook "):
                assert command.text.startswith(f"ansible-playbook {start}")
                run = self.run(*shlex.split(command.text.replace("sha256:...", self._digest))[1:], *more)
                self._compare(command, run.output)
                self._digest = "".join(re.findall(r"Digest: (sha256:\w+)", run.output)[-1:])
                return run
            self._compare(command, self.shell(command.text))
        raise AssertionError(f"The README does not run {start}.")

    def is_finished(self) -> bool:
        return next(self._steps, None) is None

    def run(self, *arguments: str) -> Run:
        with chdir(self.dir):
            run = playbook(self.env, *arguments)
        assert (run.rc, "WARNING]" in run.output) == (0, False), run.output
        return run

    def shell(self, command: str) -> str:
        env = os.environ | self.env | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "LC_ALL": "C.UTF-8"}
        argv = ["bash", "-e", "-o", "pipefail", "-c", command]
        done = subprocess.run(argv, cwd=self.dir, env=env, input="", capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _compare(self, command: Command, output: str) -> None:
        printed = for_the_page(output, self._lab, self._home)
        print(f"$ {command.text}\n{printed}")
        missing = first_line_missing(command.shown, printed)
        assert missing is None, f"{command.text} did not print {missing!r}"

    def _read(self) -> Iterator[Command]:
        """Makes each edit of a `diff` block when it gets there."""
        text, *rest = _DIFF.split((self.dir / "README.md").read_text())
        yield from transcript(text)
        for path, diff, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            old, new = (re.sub(rf"(?m)^[{other}].*\n|^.", "", diff) for other in "+-")
            written = (self.dir / path).read_text()
            assert written.count(old) == 1, path
            (self.dir / path).write_text(written.replace(old, new))
            yield from transcript(after)
