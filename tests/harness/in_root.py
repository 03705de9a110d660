"""Runs inside a root of `rpms.Machine`: calls one of Slipway's functions, and prints what it returns."""

import importlib
import json
import platform
import sys

from ansible_collections.slipway.k8s.plugins.module_utils import entry, errors, named_call
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline

request = json.load(sys.stdin)
# A root shares the machine's kernel, whose name no package has.
platform.release = lambda: request["kernel"]
module, _, name = request["function"].rpartition(".")
function = getattr(importlib.import_module(f"{entry.__package__}.{module}"), name)
call = entry.Call(named_call.Arguments(request["params"]), request["check_mode"], False, Deadline(600))
try:
    result = function(call if module.startswith("tasks.") else call.deadline)
except errors.SlipwayError as error:
    result = {"failed": True, **entry.failure(error)}
print(json.dumps(result))
