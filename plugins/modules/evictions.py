#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Foresee what evictions would lose."""

from __future__ import annotations

DOCUMENTATION = r"""
module: evictions
short_description: Name what a run's evictions would lose
description:
  - Asks the host's own API server, and changes nothing.
  - It fails if no controller would bring a pod back, and warns of each C(emptyDir) volume on the nodes.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  nodes:
    description:
      - The nodes that will be drained.
    type: list
    elements: str
    default: []
  with_ca:
    description:
      - Every pod that has the cluster's CA will be evicted too.
    type: bool
    default: false
  force:
    description:
      - Pods without a controller may go.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: See what the evictions would lose
  slipway.k8s.evictions:
    from_plan: evictions
"""

RETURN = r"""
changed:
  description: Always V(false).
  returned: success
  type: bool
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.evictions import foresee


def main() -> None:
    switch = {"type": "bool", "default": False}
    nodes = {"type": "list", "elements": "str", "default": []}
    run_module({"nodes": nodes, "with_ca": switch, "force": switch}, foresee)


if __name__ == "__main__":
    main()
