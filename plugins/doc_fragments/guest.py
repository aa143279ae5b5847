# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the connections that find their guest have in common."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = """
options:
  find_guest:
    description:
      - Whether what the inventory leaves open is asked of Proxmox VE and the guest agent, once per host and run.
      - That is done for a host with C(provision_vm) or one of its layers, and for a host of
        P(drawbridge.proxmox.vms#inventory). It takes the API settings of the modules.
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
