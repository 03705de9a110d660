"""End a run. The action plugin does all of the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: conclude
short_description: Fail the run unless all of its plan was done
description:
  - Names the hosts that failed, were unreachable or were not finished.
author: The Slipway maintainers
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
