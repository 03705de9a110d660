#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Make a bundle. The action plugin does all of the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: bundle
short_description: Collect all that an inventory needs in one archive
description:
  - Runs on the controller. It needs C(skopeo) if there are images to pull.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
"""

EXAMPLES = r"""
- name: Make the bundle
  slipway.k8s.bundle:
    from_plan: bundle
"""

RETURN = r"""
path:
  description: The archive.
  returned: success
  type: str
"""
