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
  from_plan:
    description:
      - Take the options that the task leaves out from the run's plan, as Slipway's own roles do.
    type: bool
    default: false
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
