# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..module_utils._snapshot.info import SNAPSHOT_INFO
from ..plugin_utils._reach.host_action import HostAction


class ActionModule(HostAction):
    module = SNAPSHOT_INFO
