#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Give back etcd's unused space."""

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_upkeep
short_description: Defragment etcd one member at a time, and clear its space alarm
description:
  - Runs on a member. The leader goes last, and each goes only while the others hold quorum.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  members:
    description:
      - The addresses of all members.
    type: list
    elements: str
    required: true
  defragment:
    description:
      - Those that are due. Under an alarm, all are.
    type: list
    elements: str
    required: true
  quota:
    description:
      - The size limit of etcd, in bytes.
    type: int
    required: true
"""

EXAMPLES = r"""
- name: Defragment
  slipway.k8s.etcd_upkeep:
    from_plan: etcd_upkeep
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [clear the space alarm]
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.etcd.etcd_upkeep import keep_up

OPTIONS = {
    "members": {"type": "list", "elements": "str", "required": True},
    "defragment": {"type": "list", "elements": "str", "required": True},
    "quota": {"type": "int", "required": True},
}


def main() -> None:
    run_module(OPTIONS, keep_up)


if __name__ == "__main__":
    main()
