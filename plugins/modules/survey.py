#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Internal: read what the plan needs to know about a host. The action plugin does it through the module `step`."""

from __future__ import annotations

DOCUMENTATION = r"""
module: survey
short_description: Internal. Read what the plan needs to know about a host
description:
  - Internal to Slipway's playbooks and roles, and free to change in any release.
author: The Slipway maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
# Use the playbooks, or the roles of the node types.
"""
