"""Has Cloudbase-Init's own plugins read unpacked drives, and prints what they ask of the operating system.

It runs in the environment of tests/tools/fetch-cloudbase-init. No metadata service is searched for or loaded: the one
for config drives is pointed at a directory. The operating system is a mock, and so is whatever starts a script.
"""

import json
import logging
import sys
from pathlib import Path
from unittest import mock

from cloudbaseinit.metadata.services.configdrive import ConfigDriveService
from cloudbaseinit.plugins.common.base import PLUGIN_EXECUTION_DONE
from cloudbaseinit.plugins.common.networkconfig import NetworkConfigPlugin
from cloudbaseinit.plugins.common.sethostname import SetHostNamePlugin
from cloudbaseinit.plugins.common.setuserpassword import SetUserPasswordPlugin
from cloudbaseinit.plugins.common.userdata import UserDataPlugin
from yaml import YAMLError

PLUGINS = (SetHostNamePlugin, NetworkConfigPlugin, UserDataPlugin, SetUserPasswordPlugin)
ADAPTERS = {"BC:24:11:00:00:01": "Ethernet", "BC:24:11:00:00:02": "Ethernet 2"}


def read(directory):
    service, system, scripts = ConfigDriveService(), mock.Mock(), []
    service._metadata_path = directory
    system.get_network_adapters.return_value = [(name, mac) for mac, name in ADAPTERS.items()]
    system.get_network_adapter_name_by_mac_address.side_effect = ADAPTERS.get
    system.generate_random_password.return_value = "random"

    def start(command):
        scripts.append([type(command).__name__, Path(command._target_path).read_text(encoding="utf-8")])
        return b"", b"", 0

    with (
        mock.patch("cloudbaseinit.osutils.factory.get_os_utils", return_value=system),
        mock.patch("cloudbaseinit.plugins.common.execcmd.BaseCommand.execute", start),
        mock.patch("cloudbaseinit.plugins.common.execcmd.BaseCommand.__call__", start),
        mock.patch("platform.node", lambda: _last(system.set_host_name, 0) or "WIN-FRESH"),
    ):
        failed = [plugin.__name__ for plugin in PLUGINS if not _finishes(plugin, service)]
    return {
        "name": _last(system.set_host_name, 0),
        "password": _last(system.set_user_password, 1),
        "must_change": system.change_password_next_logon.called,
        "addresses": [list(call.args) for call in system.set_static_network_config.call_args_list],
        "scripts": scripts,
        "failed": failed,
    }


def _finishes(plugin, service):
    """A plugin may ask to run again after a restart."""
    try:
        return any(plugin().execute(service, {})[0] == PLUGIN_EXECUTION_DONE for _boot in range(2))
    except YAMLError:
        return False


def _last(method, position):
    return method.call_args.args[position] if method.called else None


if __name__ == "__main__":
    logging.disable()
    print(json.dumps([read(directory) for directory in sys.argv[1:]]))
