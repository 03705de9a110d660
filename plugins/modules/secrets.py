#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read keys from a host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: secrets
short_description: Read keys from a control-plane host
description:
  - For the steps M(slipway.k8s.authority) and M(slipway.k8s.api_access). Call it only with C(no_log).
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  paths:
    description:
      - The files.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Read the CA's key
  slipway.k8s.secrets:
    paths: [/etc/kubernetes/pki/ca.key]
  no_log: true
"""

RETURN = r"""
contents:
  description: The text of each file, by path.
  returned: success
  type: dict
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.secrets import read_secrets

OPTIONS = {"paths": {"type": "list", "elements": "str", "required": True}}


def main() -> None:
    run_module(OPTIONS, read_secrets)


if __name__ == "__main__":
    main()
