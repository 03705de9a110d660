#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prepare a host to be a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: preparation
short_description: Give a node its packages and kernel settings
description:
  - Installs packages, and a unit that loads kernel modules and turns on forwarding at every boot.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
options:
  packages:
    description:
      - The distribution's packages to install.
    type: list
    elements: str
  disable_swap:
    description:
      - Turn swap off, now and at every boot.
    type: bool
    default: true
  ipv6:
    description:
      - Forward IPv6 too.
    type: bool
    default: false
  advertised_interfaces:
    description:
      - Those that must go on taking routers' advertisements.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Prepare the host
  slipway.k8s.preparation:
    from_plan: preparation
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [install package iptables]
"""

from ..module_utils.components import preparation
from ..module_utils.tasks.component import run_components


def main() -> None:
    run_components(preparation)


if __name__ == "__main__":
    main()
