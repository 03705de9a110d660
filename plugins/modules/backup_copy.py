#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Copy a backup between hosts."""

from __future__ import annotations

DOCUMENTATION = r"""
module: backup_copy
short_description: Pass a backup from one host to another
description:
  - It goes by way of the controller, and always encrypted. The host gets C(openssl) if it lacks that.
  - Slipway's roles call it with its slice of the plan, from which the action plugin sets all options.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
options:
  name:
    description:
      - The archive's name in C(/var/lib/slipway/backups).
    type: str
    required: true
  handover:
    description:
      - Where to leave it for the controller.
    type: str
  upload:
    description:
      - Where the controller has left it.
    type: str
  size:
    description:
      - Only see that an upload of this many bytes would leave etcd its room.
    type: int
  urgent:
    description:
      - Hand it over even if that takes the room that is kept free for etcd.
    type: bool
    default: false
  keep:
    description:
      - How many of its kind stay. If unset, all do.
    type: int
  secrets:
    description:
      - A JSON map with the C(passphrase) that a plain archive travels under.
    type: str
"""

EXAMPLES = r"""
- name: Take the backups that this host is to hold
  slipway.k8s.backup_copy:
    from_plan: backup_take
"""

RETURN = r"""
changed:
  description: Whether anything was passed on.
  returned: success
  type: bool
"""

from ..module_utils.entry import run_module
from ..module_utils.tasks.backups.backup_copy import copy

OPTIONS = {
    "name": {"type": "str", "required": True},
    "handover": {"type": "str"},
    "upload": {"type": "str"},
    "size": {"type": "int"},
    "urgent": {"type": "bool", "default": False},
    "keep": {"type": "int"},
    "secrets": {"type": "str", "no_log": True},
}


def main() -> None:
    run_module(OPTIONS, copy)


if __name__ == "__main__":
    main()
