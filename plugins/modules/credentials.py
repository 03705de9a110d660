#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Give a host its identity."""

from __future__ import annotations

DOCUMENTATION = r"""
module: credentials
short_description: Give a host its cluster identity, keys and certificates
description:
  - The controller signs the certificates. They wait in a staging area until their component's turn.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  identity:
    description:
      - The host's record of its cluster.
    type: dict
    required: true
  trust:
    description:
      - Paths of the CA certificates and cluster keys that the host holds.
    type: list
    elements: str
    required: true
  discard:
    description:
      - Paths whose staged copies are no longer wanted.
    type: list
    elements: str
    required: true
  set_aside:
    description:
      - Files that are about to be replaced, each with the path of a copy to make first, unless that exists.
    type: dict
    default: {}
  contents:
    description:
      - A JSON map from path to content.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Send keys and certificates
  slipway.k8s.credentials:
    from_plan: credentials
  no_log: true
"""

RETURN = r"""
changed:
  description: Always V(true). The plan has this step only for a host that needs it.
  returned: success
  type: bool
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.credentials import receive_credentials

OPTIONS = {
    "identity": {"type": "dict", "required": True},
    "trust": {"type": "list", "elements": "str", "required": True},
    "discard": {"type": "list", "elements": "str", "required": True},
    "set_aside": {"type": "dict", "default": {}},
    "contents": {"type": "str", "required": True, "no_log": True},
}


def main() -> None:
    run_module(OPTIONS, receive_credentials)


if __name__ == "__main__":
    main()
