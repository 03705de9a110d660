"""A step's own work as a task, with no plan around it."""

from ansible_collections.slipway.k8s.plugins.module_utils import named_call
from ansible_collections.slipway.k8s.plugins.module_utils.tasks import components


def call(step, timeout=300, **arguments):
    """The action and its options."""
    arguments, function = {**step.given, "from_plan": False, **arguments}, step.does
    if step.is_component:
        kind = {"kind": named_call.name_of(step.does), "owns": list(step.does.NAMES), "arguments": arguments}
        arguments, function = {"steps": [kind]}, components.keep
    options = {"function": named_call.name_of(function), "arguments": arguments, "timeout": timeout}
    return "named_call", options
