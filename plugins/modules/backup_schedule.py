#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Back up by a timer."""

from __future__ import annotations

DOCUMENTATION = r"""
module: backup_schedule
short_description: Back up the cluster by a systemd timer
description:
  - Archives go to C(/var/lib/slipway/backups).
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.state
options:
  schedule:
    description:
      - A systemd calendar time, or V(never), which the host remembers. Required for O(state=present).
    type: str
  etcd_endpoints:
    description:
      - The URLs of etcd. Required for O(state=present).
    type: list
    elements: str
  key_paths:
    description:
      - The files with the cluster's keys. Required for O(state=present).
    type: list
    elements: str
  versions:
    description:
      - The versions to record. Required for O(state=present).
    type: dict
  keep:
    description:
      - How many archives stay.
    type: int
    default: 7
  command:
    description:
      - Run after each backup, with the archive as its last argument.
    type: list
    elements: str
  withheld:
    description:
      - The cluster has a command that this host was not given, so the lack of one here says nothing.
    type: bool
    default: false
  encrypted:
    description:
      - Encrypt with the passphrase in C(/etc/kubernetes/backup-passphrase).
    type: bool
    default: false
  python:
    description:
      - The interpreter. The default is the module's own.
    type: str
"""

EXAMPLES = r"""
- name: Schedule backups
  slipway.k8s.backup_schedule:
    from_plan: backup_schedule
"""

RETURN = r"""
changes:
  description: What was changed, or in check mode would be.
  returned: success
  type: list
  elements: str
  sample: [start slipway-backup-schedule]
"""

from ..module_utils.components import backup_schedule
from ..module_utils.tasks.component import run_components


def main() -> None:
    run_components(backup_schedule)


if __name__ == "__main__":
    main()
