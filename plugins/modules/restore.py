#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Put a snapshot under etcd."""

from __future__ import annotations

DOCUMENTATION = r"""
module: restore
short_description: Put a backup's data in the place of an etcd member's
description:
  - The old data is archived in C(/var/lib/slipway/backups), and also stays in place until O(stage=finish).
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  stage:
    description:
      - V(unpack) stops nothing. V(swap) stops the host's services.
    type: str
    required: true
    choices: [unpack, swap, finish]
  cluster_id:
    description:
      - The id that the host's record of its cluster must have, if it has one.
    type: str
  node_name:
    description:
      - The name that the machine must know itself by, if it knows any.
    type: str
  name:
    description:
      - The member's name, if the host is one.
    type: str
  members:
    description:
      - Each member's address, by name.
    type: dict
  cluster_token:
    description:
      - Tells the restored etcd from the old one.
    type: str
  backup:
    description:
      - Names the backup, for whoever finds the restore unfinished.
    type: str
  revision:
    description:
      - The revision that etcd is to go on from.
    type: int
  restored_from:
    description:
      - The revision that an earlier attempt went on from. Data at or above it is not the old data.
    type: int
  archive:
    description:
      - The name of the archive, if this host has it.
    type: str
  upload:
    description:
      - The archive, if it was sent. Set by the action plugin.
    type: str
  created:
    description:
      - The time that the archive's manifest must have.
    type: float
  keep_as:
    description:
      - The C(name) and the C(versions) for the archive of the old data.
    type: dict
  versions:
    description:
      - Those that run now, for the archive of what an earlier attempt has restored.
    type: dict
  secrets:
    description:
      - A JSON map with a C(passphrase), and the old data's C(keys). Set by the action plugin.
    type: str
"""

EXAMPLES = r"""
- name: Unpack the snapshot
  slipway.k8s.restore:
    from_plan: restore_unpack
    stage: unpack
"""

RETURN = r"""
changed:
  description: Always V(true).
  returned: success
  type: bool
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.backups.restore import restore

OPTIONS = {
    "stage": {"type": "str", "required": True, "choices": ["unpack", "swap", "finish"]},
    "cluster_id": {"type": "str"},
    "node_name": {"type": "str"},
    "name": {"type": "str"},
    "members": {"type": "dict"},
    "cluster_token": {"type": "str", "no_log": False},
    "backup": {"type": "str"},
    "revision": {"type": "int"},
    "restored_from": {"type": "int"},
    "archive": {"type": "str"},
    "upload": {"type": "str"},
    "created": {"type": "float"},
    "keep_as": {"type": "dict"},
    "versions": {"type": "dict"},
    "secrets": {"type": "str", "no_log": True},
}


def main() -> None:
    run_module(OPTIONS, restore)


if __name__ == "__main__":
    main()
