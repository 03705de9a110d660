#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""End a run. The action plugin does all of the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: conclude
short_description: Fail the run unless all of its plan was done
description:
  - Names the hosts that failed, were unreachable or were not finished.
author: The Slipway maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Conclude
  slipway.k8s.conclude:
"""

RETURN = r"""
failed_hosts:
  description: The hosts that failed or were unreachable.
  returned: failure
  type: list
  elements: str
"""
