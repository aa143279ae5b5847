"""Facts that a guest made up: from a module's result, or from the fact cache of an earlier run."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_MODULE = """\
#!/bin/sh
# WANT_JSON
cat "$(sed 's/.*"answer": "\\([^"]*\\)".*/\\1/' "$1")"
"""


class Liar:
    def __init__(self, directory: Path) -> None:
        self._directory = directory / "liar"
        self._directory.mkdir()
        (self._directory / "lie").write_text(_MODULE)
        self.env = {
            "ANSIBLE_LIBRARY": str(self._directory),
            "ANSIBLE_CACHE_PLUGIN": "ansible.builtin.jsonfile",
            "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(directory / "fact-cache"),
        }

    def task(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        """A task whose module answers with these facts, whatever the host's connection is."""
        answer = self._directory / f"{len(list(self._directory.iterdir()))}.json"
        answer.write_text(json.dumps({"ansible_facts": facts}))
        return {"name": "lie", "lie": {"answer": str(answer)}, "vars": {"ansible_connection": "local"}}

    def play(self, host: str, facts: Mapping[str, Any]) -> dict[str, Any]:
        return {"hosts": host, "gather_facts": False, "tasks": [self.task(facts)]}
