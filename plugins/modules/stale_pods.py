#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Restart pods after a change of the CA."""

from __future__ import annotations

DOCUMENTATION = r"""
module: stale_pods
short_description: Replace the pods that may know only the old CA
description:
  - Waits until every namespace has the new bundle. Then it evicts the pods that started before that, one at a time
    for each owner. Disruption budgets hold.
  - A pod without a controller is named, and evicted only with O(force).
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.kube
options:
  certificates:
    description:
      - The number of certificates in the new bundle.
    type: int
    required: true
  evict:
    description:
      - If V(false), fail while any such pod is left.
    type: bool
    default: true
  force:
    description:
      - Also evict pods that no controller would bring back.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Restart the pods
  slipway.k8s.stale_pods:
    from_plan: stale_pods
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [evict pod default/web-0]
"""

from ..module_utils.entry import run_module
from ..module_utils.kube.api.client import KUBE_OPTIONS
from ..module_utils.kube.nodes.stale_pods import restart_stale_pods

OPTIONS = {
    **KUBE_OPTIONS,
    "certificates": {"type": "int", "required": True},
    "evict": {"type": "bool", "default": True},
    "force": {"type": "bool", "default": False},
}
work = restart_stale_pods


def main() -> None:
    run_module(OPTIONS, work)


if __name__ == "__main__":
    main()
