"""Reboots a host, and waits until it and its services are back."""

from __future__ import annotations

import contextlib
import time

from ansible.errors import AnsibleError

from ..plugin_utils.actions.base import Action, Json, message_of


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        result = self.call("reboot", arguments)
        if self._task.check_mode or result.get("failed"):
            return result
        before = result["boot"]

        def obstacle() -> str | None:
            with contextlib.suppress(AnsibleError):
                self._connection.reset()
            try:
                result.update({"failed": False, **self.call("reboot", {**arguments, "after": before})})
            except AnsibleError as error:
                return f"it does not answer: {str(error).strip()[-200:]}"
            if result["failed"]:
                return message_of(result)
            return "it has not gone down yet" if result["boot"] == before else None

        time.sleep(3)
        self.deadline.wait("the host to come back", obstacle, interval=2)
        return {"changed": True}
