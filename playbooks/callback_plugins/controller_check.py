"""Ends the run with one line if the controller lacks what Slipway needs, or the command would skip steps.

As the first code of a run of Slipway's playbooks, it also spares the process some work.

Ansible imports the callbacks beside a playbook before the first play, by name, and so this one before `history`.
It would turn any exception into a warning and carry on, but for SystemExit.
"""

from __future__ import annotations

import sys

from ansible import context
from ansible.errors import AnsibleError
from ansible.plugins.callback import CallbackBase

try:
    from ansible_collections.slipway.k8s.plugins.plugin_utils import bytecode, requirements
except AnsibleError as error:
    sys.exit(f"ERROR: {error}")

if problem := requirements.unmet(*requirements.ALWAYS_NEEDED):
    sys.exit(f"ERROR: {problem}")

bytecode.keep()

# Only now, since it needs those libraries.
from ansible_collections.slipway.k8s.plugins.plugin_utils.run import collector, partial_runs

if problem := partial_runs.refusal_of_options(context.CLIARGS):
    sys.exit(f"ERROR: {problem}")

collector.relax()


class CallbackModule(CallbackBase):
    """Never enabled: the import has done the work."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NEEDS_ENABLED = True
