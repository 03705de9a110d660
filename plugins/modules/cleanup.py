#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Take Slipway off a host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: cleanup
short_description: Remove what Slipway put on a host, with its data
description:
  - Ends all pods, unmounts their volumes, and removes the units, files, data, firewall rules and packages in the
    host's ledger. Files that Slipway replaced are put back.
  - It never deletes across a mount. It goes on past what it cannot remove, and names that in RV(left).
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  cluster_name:
    description:
      - The cluster that the host must belong to, if it belongs to any.
    type: str
    required: true
  cluster_id:
    description:
      - The id that the host's record of its cluster must have, if it has one.
    type: str
  node_name:
    description:
      - The name that the machine must know itself by, if it knows any.
    type: str
  scope:
    description:
      - V(services) leaves etcd, the packages and the host's identity.
      - V(etcd) also removes etcd and its data.
    type: str
    default: everything
    choices: [services, etcd, everything]
  spare_members:
    description:
      - Refuse a host that holds etcd data or has served the API.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Return the host to bare
  slipway.k8s.cleanup:
    from_plan: clean
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [remove kubelet]
left:
  description: What could not be removed, and why.
  returned: success
  type: list
  elements: str
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.cleanup import clean

OPTIONS = {
    "cluster_name": {"type": "str", "required": True},
    "cluster_id": {"type": "str"},
    "node_name": {"type": "str"},
    "scope": {"type": "str", "default": "everything", "choices": ["services", "etcd", "everything"]},
    "spare_members": {"type": "bool", "default": False},
}


def main() -> None:
    run_module(OPTIONS, clean)


if __name__ == "__main__":
    main()
