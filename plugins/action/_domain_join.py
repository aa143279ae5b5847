# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..plugin_utils._play.domain_action import DomainAction
from ..plugin_utils._windows.domain.member import MemberDriver
from ..plugin_utils._windows.domain.plan import plan_new_member, plan_unread_member
from ..plugin_utils._windows.domain.wanted import parse_member


class ActionModule(DomainAction):
    parse = parse_member
    plan_new = plan_new_member
    plan_unread = plan_unread_member
    driver = MemberDriver
