#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Internal: work on the controller. The action plugin does all of it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: controller
short_description: Internal. Work on the controller
description:
  - Internal to Slipway's playbooks and roles, and free to change in any release.
author: The Slipway maintainers (!UNKNOWN)
options:
  work:
    description: What to do. The variables say the rest.
    type: str
    required: true
    choices: [plan, conclude, fleet, import_eggo, import_inventory]
"""

EXAMPLES = r"""
# Use the playbooks, or the roles of the node types.
"""
