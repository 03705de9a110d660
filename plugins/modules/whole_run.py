#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Refuse a run of only some tasks."""

from __future__ import annotations

DOCUMENTATION = r"""
module: whole_run
short_description: See that no tag leaves out a part of the run
description:
  - Runs on the controller, first in each of Slipway's playbooks. It fails if C(--tags) or C(--skip-tags) ask for a
    part of the playbook, and passes if they take or leave all of it by a tag on its import.
author: The Slipway maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: See that no tag leaves out a step
  slipway.k8s.whole_run:
  tags: [always]
"""

RETURN = r"""
changed:
  description: Always V(false).
  returned: success
  type: bool
"""
