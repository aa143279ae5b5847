"""`python quickstart playbook ARGS` is `ansible-playbook ARGS`, without the work that is the same at every start.

That is half of a short run. The tests of AWX, of the installs and of `make acceptance` run the stock command.
"""

import atexit
import dataclasses
import gc
import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from memo import remembered


def _encoded(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode()


def _compile(source: str | bytes, filename: str, mode: str, **how: Any) -> Any:
    key = f"{filename} {mode} {how}\0".encode() + _encoded(source)
    return remembered(key, lambda: compile(source, filename, mode, **how))


def _remember_dataclasses() -> None:
    """Each class has its methods compiled from text."""

    def execute(source: str, *namespaces: Any) -> None:
        exec(_compile(source, "<string>", "exec", dont_inherit=True), *namespaces)

    dataclasses.exec = execute


def _remember_settings() -> None:
    """Ansible parses the definitions of its settings while it is imported."""
    from ansible.module_utils.common import yaml

    load = yaml.yaml_load

    def yaml_load(stream: Any, **how: Any) -> Any:
        if how or not isinstance(stream, io.BufferedReader):
            return load(stream, **how)
        text = stream.read()
        return remembered(b"settings\0" + text, lambda: load(text))

    yaml.yaml_load = yaml_load
    import_module("ansible.config.manager")
    yaml.yaml_load = load


def _remember_collections() -> None:
    """Ansible's loader keeps no bytecode for a collection, and parses its own routing table of 9,000 lines."""
    from ansible.utils.collection_loader import _collection_finder as finder

    parse = finder._meta_yml_to_dict

    def routing(text: str | bytes, name: Any) -> Any:
        return remembered(b"routing\0" + _encoded(text), lambda: parse(text, name))

    finder.compile, finder._meta_yml_to_dict = _compile, routing


def main() -> Any:
    # Nearly all that a run allocates lives to its end, and a collection in a fork copies the parent's pages.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    command = sys.argv.pop(1)
    sys.path[0] = str(Path(sys.executable).parent)
    sys.argv[0] = f"{sys.path[0]}/ansible-{command}"
    _remember_dataclasses()
    _remember_settings()
    _remember_collections()
    return import_module(f"ansible.cli.{command}").main()


sys.exit(main())
