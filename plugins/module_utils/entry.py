"""What every module does around its one call: arguments, deadline, and failures as messages."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Callable

from .deadline import Deadline
from .errors import DeadlineExceeded, SlipwayError
from .layout import SYSTEM_PATH

COMMON_OPTIONS = {
    "timeout": {"type": "float", "default": 300},
    "patient": {"type": "bool", "default": False},
    "from_plan": {"type": "bool", "default": False},
    "kept": {"type": "dict"},
}
STATE_OPTION = {"state": {"type": "str", "choices": ["present", "absent"], "default": "present"}}


@dataclass(frozen=True)
class Call:
    params: dict[str, Any]
    check_mode: bool
    diff_mode: bool
    deadline: Deadline


def failure(error: SlipwayError) -> dict[str, Any]:
    return {**error.details, "msg": str(error), "deadline_exceeded": isinstance(error, DeadlineExceeded)}


def outcome(work: Callable[[Call], dict[str, Any]], call: Call) -> dict[str, Any]:
    # sudo's secure_path may lack /usr/local/bin, or the sbin folders.
    os.environ["PATH"] = os.pathsep.join(filter(None, [SYSTEM_PATH, os.environ.get("PATH")]))
    try:
        return work(call)
    except SlipwayError as error:
        return {"failed": True, **failure(error)}
    except OSError as error:
        return {"failed": True, "msg": str(error)}


def run_module(options: dict[str, Any], work: Callable[[Call], dict[str, Any]], **constraints: Any) -> None:
    """Run `work` and exit with its result. `constraints` are AnsibleModule's, such as `required_if`."""
    # Only here: the plan's steps come without Ansible's code.
    from ansible.module_utils.basic import AnsibleModule

    module = AnsibleModule(argument_spec={**COMMON_OPTIONS, **options}, supports_check_mode=True, **constraints)
    deadline = Deadline(module.params["timeout"], module.params["patient"])
    result = outcome(work, Call(module.params, module.check_mode, module._diff, deadline))
    for warning in result.pop("warnings", []):
        module.warn(warning)
    if result.pop("failed", False):
        # Not while an exception is handled, which Ansible would add to the message.
        module.fail_json(**result)
    module.exit_json(**result)
