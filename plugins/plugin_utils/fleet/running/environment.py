"""The command and the environment of the Ansible processes that a pass starts."""

from __future__ import annotations

import os
import sys

from ansible import constants

from .providers import COLLECTION

# These describe the pass's own run. With its tags, a part of a cluster's run would pass for the whole.
_NOT_INHERITED = ("ANSIBLE_INVENTORY", "ANSIBLE_RUN_TAGS", "ANSIBLE_SKIP_TAGS", "ANSIBLE_FORCE_COLOR")


def ansible(program: str) -> list[str]:
    """The Ansible that runs the pass, which need not be on the PATH."""
    return [sys.executable, "-P", "-m", f"ansible.cli.{program}"]


def variables() -> dict[str, str]:
    return {
        **{name: value for name, value in os.environ.items() if name not in _NOT_INHERITED},
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join([str(COLLECTION.parents[2]), *constants.COLLECTIONS_PATHS]),
        # By default an inventory that cannot be parsed is a warning, and a run without hosts a success.
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
        # So that anyone's playbook leaves a report.
        "ANSIBLE_CALLBACKS_ENABLED": ",".join(dict.fromkeys([*constants.CALLBACKS_ENABLED, "slipway.k8s.history"])),
        "ANSIBLE_NOCOLOR": "true",
    }
