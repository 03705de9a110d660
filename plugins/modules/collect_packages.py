#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Download packages for a bundle."""

from __future__ import annotations

DOCUMENTATION = r"""
module: collect_packages
short_description: Download the distribution's packages with all that they need
description:
  - It installs nothing, and leaves the host's package lists alone.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  packages:
    description:
      - Their names.
    type: list
    elements: str
    required: true
  handover:
    description:
      - Set by the action plugin.
    type: str
"""

EXAMPLES = r"""
- name: Download the packages
  slipway.k8s.collect_packages:
    from_plan: collect_packages
"""

RETURN = r"""
changed:
  description: Always V(false), since nothing is installed.
  returned: success
  type: bool
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.software import collect

OPTIONS = {"packages": {"type": "list", "elements": "str", "required": True}, "handover": {"type": "str"}}


def main() -> None:
    run_module(OPTIONS, collect)


if __name__ == "__main__":
    main()
