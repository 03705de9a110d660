"""Steps on the Kubernetes API. Where the controller reaches it, the module's own code runs in this process."""

from __future__ import annotations

from types import ModuleType
from typing import ClassVar

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.utils.display import Display

from ...module_utils.entry import COMMON_OPTIONS, Call, failure
from ...module_utils.errors import DeadlineExceeded, SlipwayError
from ..run.progress import CLUSTER
from .base import Action, Json


class ApiAction(Action):
    # Those that this action serves. Each has its `OPTIONS` and its `work`.
    modules: ClassVar[tuple[ModuleType, ...]] = ()

    def perform(self, arguments: Json) -> Json:
        if self.step is None or (self.module == "coredns" and self.step.owner != CLUSTER):
            return self.call(self.module, arguments)
        access = self.state.get("api")
        if access is not None and access.get("skipped"):
            return {"changed": False}
        if access is None:
            raise SlipwayError("No way to the API was found.")
        arguments = {**arguments, "kubeconfig": access["kubeconfig"], "server": access["server"]}
        return self._call_here(arguments) if access["on_controller"] else self.call(self.module, arguments)

    def on_nodes(self, arguments: Json) -> Json:
        """For a step whose `nodes` are by host: spare it those that have failed, and fail those that lag."""
        nodes = {host: node for host, node in arguments["nodes"].items() if not self.progress.has_failed(host)}
        try:
            result = ApiAction.perform(self, {**arguments, "nodes": list(nodes.values())})
        except DeadlineExceeded as error:
            result = {"failed": True, **failure(error)}
        for host, node in nodes.items():
            if node["name"] in result.get("lagging", ()):
                self.progress.blame(host, self.module, "Its node did not come into service.")
        return result

    def _call_here(self, arguments: Json) -> Json:
        module = next(each for each in self.modules if each.__name__.endswith(f".{self.module}"))
        checked = ArgumentSpecValidator({**COMMON_OPTIONS, **module.OPTIONS}).validate(arguments)
        if checked.error_messages:
            raise SlipwayError("; ".join(checked.error_messages))
        call = Call(checked.validated_parameters, self._task.check_mode, self._task.diff, self.deadline)
        result: Json = module.work(call)
        for warning in result.pop("warnings", []):
            Display().warning(warning)
        return result
