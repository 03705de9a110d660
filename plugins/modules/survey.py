#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Internal: read what the plan needs to know about a host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: survey
short_description: Internal. Read what the plan needs to know about a host
description:
  - Internal to Slipway's playbooks and roles, and free to change in any release.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
  - slipway.k8s.common.named_call
"""

EXAMPLES = r"""
# Use the playbooks, or the roles of the node types.
"""

from typing import TYPE_CHECKING

from ..module_utils.named_call import main

# Ansible sends a host the files that a module imports. It then loads only those that the step needs.
if TYPE_CHECKING:
    from ..module_utils.tasks import survey

if __name__ == "__main__":
    main()
