"""Keys and certificates: the only code that needs `cryptography`."""

from __future__ import annotations

from ansible.errors import AnsibleError

from ..requirements import unmet

if problem := unmet("cryptography"):
    raise AnsibleError(problem)
