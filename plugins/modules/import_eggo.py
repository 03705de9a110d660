#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Import an eggo deploy file. The action plugin does all of the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: import_eggo
short_description: Turn an eggo deploy file into an inventory
description:
  - Runs on the controller and contacts no host. It writes C(hosts.yml) and, if the file has a password,
    C(group_vars/all/login.yml) with mode 0600.
  - It names every problem of the file at once, and fails rather than replace a file with other content.
  - Supports check mode. The diff never shows the password.
author: The Slipway maintainers (!UNKNOWN)
options:
  src:
    description:
      - The deploy file, on the controller; at most 1 MiB.
    type: path
    required: true
  dest:
    description:
      - The folder for the inventory. If unset or empty, C(~/.slipway/CLUSTER-ID).
    type: path
  timeout:
    description:
      - Seconds that it may take.
    type: float
    default: 300
"""

EXAMPLES = r"""
- name: Import the cluster that eggo knows as shop
  slipway.k8s.import_eggo:
    src: /etc/eggo/shop/deploy.yaml
    dest: inventories/shop
"""

RETURN = r"""
inventory:
  description: The path of C(hosts.yml).
  returned: success
  type: str
advice:
  description: What to do or know before deploying.
  returned: success
  type: list
  elements: str
dropped:
  description: Each key that was left out, with the reason.
  returned: success
  type: list
  elements: str
"""
