#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Delete nodes for good."""

from __future__ import annotations

DOCUMENTATION = r"""
module: delete_nodes
short_description: Delete nodes for good
description:
  - Revokes every certificate that the nodes hold, and deletes their Node objects, their pods and their hubs' rights.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.kube
options:
  nodes:
    description:
      - The names of the nodes. They need not be registered.
    type: list
    elements: str
    required: true
  drop_tokens:
    description:
      - Delete Slipway's bootstrap tokens, with which a node that had not finished joining could come back.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Forget a worker
  slipway.k8s.delete_nodes:
    nodes: [worker-1]
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [delete Node worker-1]
"""

from ..module_utils.entry import run_module
from ..module_utils.kube.api.client import KUBE_OPTIONS
from ..module_utils.kube.nodes.departures import delete_nodes

OPTIONS = {
    **KUBE_OPTIONS,
    "nodes": {"type": "list", "elements": "str", "required": True},
    "drop_tokens": {"type": "bool", "default": False},
}
work = delete_nodes


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
