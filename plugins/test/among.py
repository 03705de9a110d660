# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a variable names a host."""

from __future__ import annotations

DOCUMENTATION = r"""
name: among
short_description: Whether a name is one of those in C(slipway_nodes)
author: The Slipway maintainers (!UNKNOWN)
description:
  - Compares whole names, in any case. A value that is not valid names nobody, and the plan refuses it.
options:
  _input:
    description: The name of a host.
    type: str
    required: true
  nodes:
    description: Names, as a list or as text.
    type: raw
    required: true
"""

EXAMPLES = r"""
is_named: "{{ inventory_hostname is slipway.k8s.among(slipway_nodes) }}"
"""

RETURN = r"""
_value:
  description: Whether it is.
  type: bool
"""

from collections.abc import Callable
from typing import Any

from ..plugin_utils.settings.inventory import parse_variable


def among(name: str, nodes: Any) -> bool:
    try:
        return name.lower() in {word.lower() for word in parse_variable("slipway_nodes", nodes)}
    except ValueError:
        return False


class TestModule:
    def tests(self) -> dict[str, Callable[[str, Any], bool]]:
        return {"among": among}
