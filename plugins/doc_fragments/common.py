"""Options that several modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  timeout:
    description:
      - Seconds that the module may take. The task's, the phase's and the run's deadline lower it.
    type: float
    default: 300
  patient:
    description:
      - Wait for a service's health for all of O(timeout), and not for at most 120 seconds.
      - It is V(true) whenever you give O(timeout) or C(slipway_task_timeout).
    type: bool
    default: false
  from_plan:
    description:
      - Internal. Slipway's own steps set it, for a host whose record of the cluster the module is to keep up.
    type: bool
    default: false
  kept:
    description:
      - Internal. Slipway's own steps pass in it the settings that the host is to remember.
    type: dict
"""

    STATE = r"""
options:
  state:
    description:
      - V(absent) removes what the module made, and puts back what it replaced.
    type: str
    choices: [present, absent]
    default: present
"""

    GATE = r"""
options:
  wait:
    description:
      - Wait until the service is healthy, and roll a failed change back.
      - Use V(false) to start members that depend on each other, then call the module again.
    type: bool
    default: true
  only_if_down:
    description:
      - Leave a healthy member as it is, even if it is due for a restart. Such a task is safe on all members at once.
    type: bool
    default: false
"""
