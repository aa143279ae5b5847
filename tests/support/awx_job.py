"""Lays out and runs a job as AWX 24 does, from the shipped data: ansible-runner, an empty home and no terminal."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml
from jinja2.sandbox import ImmutableSandboxedEnvironment

from support.ansible import BIN
from support.awx_launch import extra_vars_file, launch_variables

ROOT = Path(__file__).parents[2]
DATA = yaml.safe_load((ROOT / "playbooks/files/awx.yml").read_text())
TYPES = {each["name"]: each for each in DATA["credential_types"]}

Credentials = Mapping[str, Mapping[str, str]]  # the inputs, by the name of their type


@dataclass(frozen=True)
class Outcome:
    rc: int
    output: str
    artifacts: dict[str, Any]
    events: str = field(repr=False)  # all that AWX would store


class Job:
    """`private` is where the controller writes the job, and `mounted` is where the job finds it."""

    def __init__(self, directory: Path, credentials: Credentials, *, remote: bool = False) -> None:
        self.private = directory / "private"
        self.mounted = directory / "worker" if remote else self.private
        self.home = directory / "home"
        for each in (self.private / "env", self.private / "inventory", self.home):
            each.mkdir(parents=True)
        shutil.copytree(ROOT / "examples/awx", self.private / "project")
        self._env: dict[str, str] = {}
        self._args: list[str] = []
        for name, inputs in credentials.items():
            self._inject(TYPES[name], inputs)

    def export(self, source: str, **files: object) -> dict[str, Any]:
        """Update an inventory source. `files` are YAML files to add to the project."""
        for name, content in files.items():
            (self.private / f"project/{name}.yml").write_text(yaml.safe_dump(content))
        path = self.private / "project" / DATA["inventory_sources"][source]["source_path"]
        env = {**self._bare(), **self._env, "ANSIBLE_INVENTORY_UNPARSED_FAILED": "True"}
        return json.loads(self._call([BIN / "ansible-inventory", "--list", "--export", "-i", path], env=env))

    def run(self, template: str, inventory: Mapping[str, Any], job_id: int = 1, **answers: Any) -> Outcome:
        return self.launch(template, inventory, {"awx_job_id": job_id}, answers)

    def launch(
        self,
        template: str,
        inventory: Mapping[str, Any],
        from_awx: Mapping[str, Any],
        answers: Mapping[str, Any],
        **prompts: str,
    ) -> Outcome:
        """`from_awx` are the variables that pass by the survey. A prompt counts only if the template asks for it."""
        data = DATA["job_templates"][template]
        data = data | {name: value for name, value in prompts.items() if data.get(f"ask_{name}_on_launch")}
        own = {"awx_job_template_name": f"Fleet {template}"}
        self._prepare(data, inventory, {**launch_variables(data, answers), **from_awx, **own})
        runner, playbook = BIN / "ansible-runner", ["-p", data["playbook"], "-i", "job"]
        if self.mounted == self.private:
            self._call([runner, "run", self.private, *playbook], check=False)
        else:
            sent = self._call([runner, "transmit", self.private, *playbook])
            answer = self._call([runner, "worker", "--private-data-dir", self.mounted, "--delete"], sent, check=False)
            self._call([runner, "process", self.private, "-i", "job"], answer, check=False)
        results = self.private / "artifacts/job"
        events = [json.loads(file.read_text()) for file in results.glob("job_events/*.json")]
        stats = [each["event_data"] for each in events if each["event"] == "playbook_on_stats"]
        text = "\n".join(each.get("stdout", "") for each in sorted(events, key=lambda each: each["counter"]))
        return Outcome(
            int((results / "rc").read_text()), text, stats[0]["artifact_data"] if stats else {}, json.dumps(events)
        )

    def _prepare(self, template: Mapping[str, Any], inventory: Mapping[str, Any], extra: Mapping[str, Any]) -> None:
        flags = ["--check"] * (template["job_type"] == "check") + ["--diff"] * template.get("diff_mode", False)
        flags += ["--limit", template["limit"]] if template.get("limit") else []
        (self.private / "env/extravars").write_text(extra_vars_file(template, extra))
        (self.private / "env/envvars").write_text(json.dumps(self._env))
        (self.private / "env/cmdline").write_text(shlex.join([*flags, *self._args]))
        script = self.private / "inventory/hosts"
        script.write_text(f"#!/usr/bin/env python3\nprint({json.dumps(inventory)!r})\n")
        script.chmod(0o700)

    def _inject(self, kind: Mapping[str, Any], inputs: Mapping[str, str]) -> None:
        assert set(kind["inputs"]["required"]) <= set(inputs) <= {each["id"] for each in kind["inputs"]["fields"]}
        files, injectors = SimpleNamespace(), kind["injectors"]

        def render(text: str) -> str:
            return ImmutableSandboxedEnvironment().from_string(text).render(tower={"filename": files}, **inputs)

        # In the order of a PostgreSQL jsonb column.
        for label in sorted(injectors.get("file", {}), key=lambda label: (len(label), label)):
            setattr(files, label.partition(".")[2], self._write(render(injectors["file"][label])))
        self._env |= {name: render(text) for name, text in injectors.get("env", {}).items()}
        if variables := injectors.get("extra_vars"):
            lines = (f"{name}: !unsafe {json.dumps(render(text))}\n" for name, text in variables.items())
            self._args += ["-e", f"@{self._write(''.join(lines))}"]

    def _write(self, text: str) -> str:
        handle, path = tempfile.mkstemp(dir=self.private / "env")
        with os.fdopen(handle, "w") as file:
            file.write(text)
        return str(self.mounted / "env" / Path(path).name)

    def _bare(self) -> dict[str, str]:
        return {"PATH": f"{BIN}:{os.defpath}", "HOME": str(self.home), "LC_ALL": "C.UTF-8"}

    def _call(self, argv: list[Any], data: bytes = b"", *, env: Any = None, check: bool = True) -> bytes:
        done = subprocess.run(
            argv,
            input=data,
            env=env or self._bare(),
            cwd=self.home,
            capture_output=True,
            start_new_session=True,
            check=False,
        )
        assert not (check and done.returncode), done.stderr.decode()
        return done.stdout


def sliced(inventory: Mapping[str, Any], number: int, count: int) -> dict[str, Any]:
    """Every `count`th host by name, and all of the groups and their variables."""
    groups = {name: group for name, group in inventory.items() if name != "_meta"}
    hosts = sorted({host for group in groups.values() for host in group.get("hosts", ())})[number::count]
    kept = {
        name: {**group, "hosts": [h for h in group.get("hosts", ()) if h in hosts]} for name, group in groups.items()
    }
    return {**kept, "_meta": {"hostvars": {host: inventory["_meta"]["hostvars"].get(host, {}) for host in hosts}}}
