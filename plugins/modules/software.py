#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install the operator's software."""

from __future__ import annotations

DOCUMENTATION = r"""
module: software
short_description: Install the operator's own packages and files
description:
  - All goes through the ledger, so that a cleanup removes it and spares what was there before.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
options:
  packages:
    description:
      - Packages from the host's repositories.
    type: list
    elements: str
  package_files:
    description:
      - Delivered packages.
    type: list
    elements: str
  files:
    description:
      - Delivered files and programs, each with its mode as a number.
    type: dict
  held:
    description:
      - Those of them that a running unit reads. A new content waits for that unit's own step.
    type: list
    elements: str
  keep:
    description:
      - Leave the packages and files that the host has as they are.
    type: bool
    default: false
  displaces:
    description:
      - Units of the packages that must not run.
    type: list
    elements: str
  offline:
    description:
      - Take packages from the delivered archive of a bundle.
    type: bool
    default: false
  supplies:
    description:
      - The programs to stage for their components, each with its version.
    type: dict
"""

EXAMPLES = r"""
- name: Install the software
  slipway.k8s.software:
    from_plan: software
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [install package socat]
"""

from ..module_utils.components import software
from ..module_utils.entry import run_module
from ..module_utils.tasks.component import options_of
from ..module_utils.tasks.software import manage

OPTIONS = {**options_of(software.Spec), "supplies": {"type": "dict"}}


def main() -> None:
    run_module(OPTIONS, manage)


if __name__ == "__main__":
    main()
