#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Remove members from etcd."""

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_members
short_description: Remove members from etcd, while the others hold quorum
description:
  - Runs on a member that stays. It matches the exact peer URL, moves the leadership away first, and waits while the
    others would have no quorum.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  remove:
    description:
      - The addresses of the members to remove, in order. One that is no member is passed over.
    type: list
    elements: str
    required: true
  names:
    description:
      - By address, the name that a member must have to be removed.
    type: dict
  staying:
    description:
      - The addresses of members to ask.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Remove a dead member
  slipway.k8s.etcd_members:
    remove: [192.0.2.13]
    staying: [192.0.2.11, 192.0.2.12]
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [remove the etcd member cp3 at 192.0.2.13]
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.etcd.etcd_members import remove_members

OPTIONS = {
    "remove": {"type": "list", "elements": "str", "required": True},
    "names": {"type": "dict"},
    "staying": {"type": "list", "elements": "str", "required": True},
}


def main() -> None:
    run_module(OPTIONS, remove_members)


if __name__ == "__main__":
    main()
