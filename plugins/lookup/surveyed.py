# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The hosts that an operation begins by asking."""

from __future__ import annotations

DOCUMENTATION = r"""
name: surveyed
short_description: The hosts of the play that surveys and plans
author: The Slipway maintainers (!UNKNOWN)
description:
  - For Slipway's own playbooks. It is C(all), but for a C(join) of workers, which leaves the other workers alone.
  - It is C(localhost) for the playbooks that work on the controller, and fails if C(--limit) leaves that out.
options:
  _terms:
    description: The operation.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Survey and plan
  hosts: "{{ query('slipway.k8s.surveyed', 'join') }}"
  roles: [slipway.k8s.plan]
"""

RETURN = r"""
_list:
  description: Host patterns.
  type: list
  elements: str
"""

from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils.settings.inventory import parse_variable
from ..plugin_utils.settings.roles import concerned_by_join

ON_CONTROLLER = ("fleet", "import_eggo")


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **_options: Any) -> list[str]:
        limit = variables.get("ansible_limit")
        # Without an inventory the plan must still run, to say so.
        if terms[0] in ON_CONTROLLER or not variables["groups"]["all"]:
            if limit and "localhost" not in limit:
                why = f"{terms[0]} runs on localhost" if terms[0] in ON_CONTROLLER else "the inventory has no host"
                raise AnsibleError(f"Nothing was changed: {why}, so --limit {limit} selects nothing.")
            return ["localhost"]
        # A limit might have none of those hosts, and then nothing would plan or refuse.
        narrows = terms[0] == "join" and not limit
        return (concerned_by_join(variables["groups"], self._named(variables)) if narrows else []) or ["all"]

    def _named(self, variables: Any) -> list[str]:
        try:
            return list(parse_variable("slipway_nodes", self._templar.template(variables.get("slipway_nodes"))))
        except (ValueError, AnsibleError):  # the plan refuses it, with all else that is wrong
            return []
