"""Code for the controller. Every plugin loads this first, and so stops here under an old Ansible."""

from __future__ import annotations

from ansible.errors import AnsibleError

from .requirements import unmet

if problem := unmet("ansible-core"):
    raise AnsibleError(problem)
