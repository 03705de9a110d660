#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run the operator's scripts."""

from __future__ import annotations

DOCUMENTATION = r"""
module: hooks
short_description: Run the scripts of C(slipway_hooks) that are due on a host
description:
  - Each runs as root, without a shell around it. At its timeout it is killed with its process group.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  announce:
    description:
      - Events to note as owed until their scripts have succeeded.
    type: list
    elements: dict
  forget:
    description:
      - Events that are owed no longer, once the scripts have succeeded.
    type: list
    elements: dict
  batches:
    description:
      - For each event, its scripts with their timeouts and environments.
    type: list
    elements: dict
  contents:
    description:
      - A JSON map from a script's name to its content in base64.
    type: str
"""

EXAMPLES = r"""
- name: Run the prehooks
  slipway.k8s.hooks:
    from_plan: prehooks
"""

RETURN = r"""
hooks:
  description: For each script that ran, its C(script), C(type), C(rc), C(timed_out), C(seconds) and C(output).
  returned: always
  type: list
  elements: dict
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.hooks import run_hooks

OPTIONS = {
    "announce": {"type": "list", "elements": "dict"},
    "forget": {"type": "list", "elements": "dict"},
    "batches": {"type": "list", "elements": "dict"},
    "contents": {"type": "str", "no_log": True},
}


def main() -> None:
    run_module(OPTIONS, run_hooks)


if __name__ == "__main__":
    main()
