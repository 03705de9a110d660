# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The hosts that the inventory gives a role in the cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
name: listed
short_description: The hosts that are in Slipway's groups
author: The Slipway maintainers (!UNKNOWN)
description:
  - Knows the groups' other names, such as C(masters) and C(kube_node).
options:
  essential:
    description: Only the control-plane, etcd and balancer hosts.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Name the cluster's hosts
  ansible.builtin.debug:
    msg: "{{ query('slipway.k8s.listed') }}"
"""

RETURN = r"""
_list:
  description: Inventory names, sorted.
  type: list
  elements: str
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.settings.roles import ESSENTIAL_ROLES, roles_by_host


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, essential: bool = False) -> list[str]:
        roles = roles_by_host(variables["groups"])
        return [host for host, own in roles.items() if not essential or own & ESSENTIAL_ROLES]
