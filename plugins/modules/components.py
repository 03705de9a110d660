#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Do several of a node's steps in one call."""

from __future__ import annotations

DOCUMENTATION = r"""
module: components
short_description: Do several of a node's steps in one call
description:
  - Does the work of M(slipway.k8s.preparation), M(slipway.k8s.runtime), M(slipway.k8s.loadbalance) for a node's own
    proxy, M(slipway.k8s.worker), M(slipway.k8s.network) and M(slipway.k8s.backup_schedule). A call costs more than
    most of these do.
  - Each step passes its own gates, or is rolled back and ends the call.
  - Slipway's roles call it, and it needs their plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  steps:
    description:
      - In order. Those that the plan does not have for the host are left out.
    type: list
    elements: str
    choices: [preparation, runtime, local_proxy, worker, network, backup_schedule]
    required: true
  arguments:
    description:
      - Set by the action plugin.
    type: dict
"""

EXAMPLES = r"""
- name: Run the kubelet, kube-proxy and the pod network
  slipway.k8s.components:
    steps: [worker, network]
  when: lookup('slipway.k8s.due', 'worker', 'network')
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start kubelet]
done:
  description: The steps that have succeeded.
  returned: unless the host was not reached
  type: list
  elements: str
  sample: [worker, network]
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.node_steps import KINDS, run_steps

OPTIONS = {
    "steps": {"type": "list", "elements": "str", "choices": list(KINDS), "required": True},
    "arguments": {"type": "dict"},
}


def main() -> None:
    run_module(OPTIONS, run_steps)


if __name__ == "__main__":
    main()
