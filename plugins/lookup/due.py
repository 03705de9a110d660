# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a step of the plan is to be done."""

from __future__ import annotations

DOCUMENTATION = r"""
name: due
short_description: Whether the run's plan has a step for this host
author: The Slipway maintainers (!UNKNOWN)
description:
  - For Slipway's own roles. No step is due on a host that has failed, or once the run has halted.
options:
  _terms:
    description: The names of steps.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Run the etcd member
  slipway.k8s.etcd:
    from_plan: etcd
  when: lookup('slipway.k8s.due', 'etcd')
"""

RETURN = r"""
_value:
  description: Whether any of them is due.
  type: bool
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils.run.progress import Progress
from ..plugin_utils.run.run_state import RunState


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **_options: Any) -> list[bool]:
        if "_slipway_phase" not in variables:
            raise AnsibleLookupError(
                "Nothing was changed. Slipway's roles work only inside its playbooks. Put the hosts in the inventory's "
                "groups, and add `- import_playbook: slipway.k8s.site` to your playbook."
            )
        progress = Progress(RunState.current())
        return [any(progress.due(variables["inventory_hostname"], name) for name in terms)]
