#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Hold the keys of the cluster in memory. The action plugin does all of the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: authority
short_description: Bring the cluster's keys into the controller's memory
description:
  - Reads each from a control-plane host that has it intact, or makes them for a new cluster. They are never written to
    the controller's disk.
  - Slipway's roles call it with its slice of the plan.
author: The Slipway maintainers (!UNKNOWN)
extends_documentation_fragment:
  - slipway.k8s.common
"""

EXAMPLES = r"""
- name: Take up the cluster's keys
  slipway.k8s.authority:
    from_plan: authority
  register: _slipway_authority
  no_log: true
"""

RETURN = r"""
contents:
  description: The cluster's keys and certificates, by their paths on a host.
  returned: except in check mode
  type: dict
token:
  description: A new bootstrap token, for the kubelets that join in this run.
  returned: except in check mode
  type: str
"""
