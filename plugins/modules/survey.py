#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Survey a host for the plan."""

from __future__ import annotations

DOCUMENTATION = r"""
module: survey
short_description: Read what the plan needs to know about a host
description:
  - Addresses, routes, ports, clock, cluster identity, certificates, and whether the ledger matches the disk and the
    units.
  - It changes nothing and returns no key. The answer goes to M(slipway.k8s.plan), not into the task's result.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  list_nodes:
    description:
      - On a host that runs an API server, also ask it for the cluster's nodes.
    type: bool
    default: false
  inspect_kubelet:
    description:
      - Also see whether the kubelet can be redirected to yurthub.
    type: bool
    default: false
  paths:
    description:
      - Further files whose digests the plan needs.
    type: list
    elements: str
    default: []
  backup_schedule:
    description:
      - A time that systemd is to judge.
    type: str
  backup:
    description:
      - The name of an archive to check and describe, if the host has it.
    type: str
  secrets:
    description:
      - A JSON map with its C(passphrase).
    type: str
  operation:
    description:
      - What the survey is for. The action plugin sets the other options by it.
    type: str
"""

EXAMPLES = r"""
- name: Survey the hosts
  slipway.k8s.survey:
"""

RETURN = r"""
changed:
  description: Always V(false).
  returned: success
  type: bool
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.survey import survey


def main() -> None:
    switch = {"type": "bool", "default": False}
    paths = {"type": "list", "elements": "str", "default": []}
    texts = {name: {"type": "str"} for name in ("backup_schedule", "backup", "operation")}
    secrets = {"type": "str", "no_log": True}
    run_module({"list_nodes": switch, "inspect_kubelet": switch, "paths": paths, "secrets": secrets, **texts}, survey)


if __name__ == "__main__":
    main()
