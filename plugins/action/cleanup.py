"""Tells the run's conclusion what is left on a host."""

from __future__ import annotations

from ..plugin_utils.actions.base import Action, Json, message_of


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        result = self.call("cleanup", arguments)
        self._report(result.get("left"))
        return result

    def tolerate(self, failed: Json) -> Json:
        self._report([f"whatever was not yet removed ({message_of(failed)})"])
        return super().tolerate(failed)

    def _report(self, left: list[str] | None) -> None:
        # The last step tries again what the earlier ones could not remove.
        if self.step and left and self.step.name in ("clean", "undo"):
            self.progress.leave(self.step, left)
