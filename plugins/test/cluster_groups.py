# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tests on a host's groups."""

from __future__ import annotations

DOCUMENTATION = r"""
name: cluster_groups
short_description: Whether any of these groups gives a role in the cluster
author: The Slipway maintainers (!UNKNOWN)
description:
  - Knows the groups' other names, such as C(masters) and C(kube_node).
options:
  _input:
    description: Names of groups.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
in_cluster: "{{ group_names is slipway.k8s.cluster_groups }}"
"""

RETURN = r"""
_value:
  description: Whether any of them does.
  type: bool
"""

from collections.abc import Callable

from ..plugin_utils.settings.roles import roles_in


class TestModule:
    def tests(self) -> dict[str, Callable[[list[str]], bool]]:
        return {"cluster_groups": lambda names: bool(roles_in(names))}
