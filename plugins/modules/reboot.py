#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reboot a host of the cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
module: reboot
short_description: Reboot a host that the cluster can spare, and wait for its services
description:
  - The host goes down only while its peers are healthy.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  peers:
    description:
      - By component, the probes of the other members and how many must pass.
    type: dict
    default: {}
  node_name:
    description:
      - The Node that must be Ready afterwards.
    type: str
  after:
    description:
      - Set by the action plugin.
    type: str
"""

EXAMPLES = r"""
- name: Reboot
  slipway.k8s.reboot:
    from_plan: turn_reboot
"""

RETURN = r"""
changed:
  description: Always V(true).
  returned: success
  type: bool
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.reboot import reboot

OPTIONS = {"peers": {"type": "dict", "default": {}}, "node_name": {"type": "str"}, "after": {"type": "str"}}


def main() -> None:
    run_module(OPTIONS, reboot)


if __name__ == "__main__":
    main()
