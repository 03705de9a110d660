#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Back up the cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
module: backup
short_description: Save etcd's data and the cluster's keys in one archive
description:
  - Runs on a control-plane host. The archive is read back and checked before it counts.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  name:
    description:
      - The archive's name in C(/var/lib/slipway/backups). It is encrypted if that ends in C(.enc).
    type: str
    required: true
  keep:
    description:
      - How many of its kind stay on the host. If unset, this one does not.
    type: int
  etcd_endpoints:
    description:
      - The URLs of etcd.
    type: list
    elements: str
    required: true
  key_paths:
    description:
      - The files with the cluster's keys.
    type: list
    elements: str
    required: true
  versions:
    description:
      - The versions to record.
    type: dict
    required: true
  cluster:
    description:
      - The record of the cluster. If unset, the host's own.
    type: dict
  secrets:
    description:
      - A JSON map with the C(keys) that this host lacks, and the C(passphrase). Set by the action plugin.
      - The host gets C(openssl) if it needs and lacks that.
    type: str
  delivered:
    description:
      - The controller has the archive, so it counts as made. Set by the action plugin.
    type: bool
    default: false
  file:
    description:
      - The archive or folder on the controller.
    type: str
  handover:
    description:
      - Set by the action plugin.
    type: str
"""

EXAMPLES = r"""
- name: Back up
  slipway.k8s.backup:
    from_plan: backup
"""

RETURN = r"""
path:
  description: The archive.
  returned: success
  type: str
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.backups.backup import back_up

OPTIONS = {
    "etcd_endpoints": {"type": "list", "elements": "str", "required": True},
    "key_paths": {"type": "list", "elements": "str", "required": True, "no_log": False},
    "versions": {"type": "dict", "required": True},
    "cluster": {"type": "dict"},
    "name": {"type": "str", "required": True},
    "keep": {"type": "int"},
    "secrets": {"type": "str", "no_log": True},
    "delivered": {"type": "bool", "default": False},
    "file": {"type": "str"},
    "handover": {"type": "str"},
}


def main() -> None:
    run_module(OPTIONS, back_up)


if __name__ == "__main__":
    main()
