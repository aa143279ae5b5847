# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the connections that find their guest have in common."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = """
options:
  find_guest:
    description:
      - Whether to ask Proxmox VE and the guest agent for the address, the user and the host key or certificate, where
        the inventory does not set them. They are asked once per host and run.
      - This applies to a host with C(provision_vm) or one of its layers, and to a host from
        P(drawbridge.proxmox.vms#inventory). It uses the same API settings as the modules.
    type: bool
    default: true
    vars:
      - name: proxmox_find_guest
  agent_timeout:
    description: Seconds to wait for the guest agent of a VM that was started in the last ten minutes.
    type: int
    default: 60
    env:
      - name: PROXMOX_AGENT_TIMEOUT
    vars:
      - name: proxmox_agent_timeout
"""
