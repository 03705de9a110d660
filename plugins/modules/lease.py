#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Hold the lease of a run."""

from __future__ import annotations

DOCUMENTATION = r"""
module: lease
short_description: Take or release a run's lease on a control-plane host
description:
  - The lease keeps other runs out until it is released or has expired.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
options:
  holder:
    description:
      - The run.
    type: dict
    required: true
  seconds:
    description:
      - How long the lease lasts.
    type: float
    required: true
  seen:
    description:
      - The id of the run whose lease the survey found. Any other makes the module fail.
    type: str
"""

EXAMPLES = r"""
- name: Take the lease
  slipway.k8s.lease:
    from_plan: lease
"""

RETURN = r"""
changed:
  description: Always V(false), since a lease is no change to the cluster.
  returned: success
  type: bool
"""

from ..module_utils.entry import STATE_OPTION, run_module
from ..module_utils.tasks.lease import keep

OPTIONS = {
    **STATE_OPTION,
    "holder": {"type": "dict", "required": True},
    "seconds": {"type": "float", "required": True},
    "seen": {"type": "str"},
}


def main() -> None:
    run_module(OPTIONS, keep)


if __name__ == "__main__":
    main()
