# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleFileNotFound

from ..module_utils._core.errors import invalid_option
from ..module_utils._snippet.module import SNIPPET
from ..plugin_utils._controller.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = SNIPPET

    def options(self) -> dict[str, Any]:
        """Turn each src into content, since the module may run where the file is not."""
        options = super().options()
        if options.get("state") == "absent":
            return options
        if isinstance(options.get("files"), list):
            return {**options, "files": [self._inlined(entry) for entry in options["files"]]}
        return dict(self._inlined(options))

    def _inlined(self, entry: Any) -> Any:
        if not isinstance(entry, Mapping):
            return entry
        if isinstance(entry.get("content"), (Mapping, list)):
            # Ansible would turn it into Python's notation without a word.
            raise invalid_option("content is not text.", fix="Pass it through the to_nice_yaml filter.")
        if entry.get("src") is None or entry.get("content") is not None:
            return entry
        return {**entry, "src": None, "content": self._text_of(str(entry["src"]))}

    def _text_of(self, src: str) -> str:
        try:
            found = self._loader.path_dwim_relative_stack(self._task.get_search_path(), "files", src)
            content, is_public = self._loader._get_file_contents(found)
            if not is_public:
                self._task.diff = False  # The loader has decrypted a vault file.
            return str(content.decode())
        except AnsibleFileNotFound as error:
            raise invalid_option(
                f"src {src} was not found on the controller.", fix="Give its full path, or put it under files/."
            ) from error
        except UnicodeDecodeError as error:
            raise invalid_option(f"src {src} is not UTF-8 text.", fix="Save it as UTF-8.") from error
