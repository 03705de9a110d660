# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The hosts that a play of the plan is for."""

from __future__ import annotations

DOCUMENTATION = r"""
name: hosts
short_description: The hosts that the run's plan gives to a play
author: The Slipway maintainers (!UNKNOWN)
description:
  - For Slipway's own playbooks. Hosts that have failed are left out, and all are once the run has halted.
options:
  _terms:
    description: The name of the play in the plan.
    type: list
    elements: str
    required: true
  once:
    description:
      - The terms are steps of the whole cluster. Return one host to run them, or none if none of them is due.
    type: bool
    default: false
  batches:
    description:
      - Return the sizes of the batches in which hosts take their turns, for the keyword C(serial).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Roll etcd
  hosts: "{{ query('slipway.k8s.hosts', 'etcd') }}"
  roles: [slipway.k8s.etcd]
"""

RETURN = r"""
_list:
  description: Inventory names, in the order of their turns.
  type: list
  elements: str
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.run.progress import Progress
from ..plugin_utils.run.run_state import RunState


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, once: bool = False, batches: bool = False) -> list[Any]:
        progress = Progress(RunState.current())
        if batches:
            return progress.batches()
        return progress.driver(*terms) if once else progress.hosts(terms[0])
