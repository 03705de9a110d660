#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reach the API. The action plugin does all of the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: api_access
short_description: Write the administrator's kubeconfig, and find a way to the API
description:
  - Steps on the API run on the controller if it reaches an API server, and otherwise on a control-plane host.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
"""

EXAMPLES = r"""
- name: Find a way to the API
  slipway.k8s.api_access:
    from_plan: api_access
  no_log: true
"""

RETURN = r"""
changed:
  description: Always V(false), since the cluster is left as it is.
  returned: success
  type: bool
"""
