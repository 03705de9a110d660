#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Drain nodes."""

from __future__ import annotations

DOCUMENTATION = r"""
module: drain
short_description: Cordon nodes and evict their pods
description:
  - Uses the Eviction API, so disruption budgets hold. Pods of daemon sets and static pods stay. The pods of a node
    whose kubelet is gone are not waited for.
  - It names the pods that no controller would bring back, and fails before the first cordon, unless O(force) is set.
  - Only the pods that are there at the start must leave. A replacement that tolerates the cordon stays, with a warning.
  - Each C(emptyDir) volume that is lost is named in a warning, in check mode too.
  - Before the first eviction it waits for a controller manager to lead, and warns if none does. That takes at most
    45 s, or half of the time that is left.
  - If the drain fails or runs out of time, the module lifts its cordons. O(state=absent) does that too. Neither lifts
    a cordon that someone else made.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
  - slipway.k8s.kube
options:
  nodes:
    description:
      - The names of the nodes. One that does not exist is passed over.
    type: list
    elements: str
    required: true
  force:
    description:
      - Also evict pods that no controller would bring back.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Drain a worker
  slipway.k8s.drain:
    nodes: [worker-1]
    timeout: 600
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [evict pod default/web-0]
"""

from ..module_utils.entry import STATE_OPTION, run_module
from ..module_utils.kube.api.client import KUBE_OPTIONS
from ..module_utils.kube.nodes.drain import drain_nodes

OPTIONS = {
    **KUBE_OPTIONS,
    **STATE_OPTION,
    "nodes": {"type": "list", "elements": "str", "required": True},
    "force": {"type": "bool", "default": False},
}
work = drain_nodes


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
