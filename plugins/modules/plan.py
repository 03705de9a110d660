#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plan a run. The action plugin does all of the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: plan
short_description: Turn the inventory and the surveys into the steps of a run
description:
  - Runs once, on the controller. It names every problem at once, or fetches the programs that are needed and prints
    the plan.
  - It changes no host.
author: The Slipway maintainers (!UNKNOWN)
options:
  operation:
    description:
      - What the run is for.
    type: str
    choices: [site, join, delete, cleanup, convert, revert, status, reboot, backup, restore, rotate_ca, bundle]
    required: true
  timeout:
    description:
      - Seconds that it may take, downloads included.
    type: float
    default: 1800
  stage:
    description:
      - For V(rotate_ca), the stage that this pass is for.
    type: str
"""

EXAMPLES = r"""
- name: Plan
  slipway.k8s.plan:
    operation: site
  run_once: true
"""

RETURN = r"""
hosts_to_change:
  description: The hosts that have any step.
  returned: success
  type: list
  elements: str
status:
  description: The content of C(status.json).
  returned: for O(operation=status)
  type: dict
"""
