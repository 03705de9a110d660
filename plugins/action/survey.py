"""Keeps each host's survey, or the reason for its silence, for the plan."""

from __future__ import annotations

import json
import time

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils.errors import DeadlineExceeded
from ..plugin_utils.actions.base import Action, Json, message_of
from ..plugin_utils.inputs import backups
from ..plugin_utils.planning.checks import host_checks
from ..plugin_utils.planning.model.backup_policy import DEFAULT_SCHEDULE
from ..plugin_utils.planning.specs import named_files
from ..plugin_utils.run.deadlines import LONGER_TASK_SECONDS
from ..plugin_utils.settings.roles import CONTROL_PLANE, ETCD, roles_by_host
from ..plugin_utils.settings.variables import PREFIX

LISTING_NODES = ("site", "join", "delete", "cleanup", "convert", "status", "rotate_ca")


class ActionModule(Action):
    def grace(self) -> float:
        return 2  # it has nothing to undo

    def default_seconds(self, arguments: Json) -> float:
        is_long = self._backup_to_open(arguments.get("operation"))
        return LONGER_TASK_SECONDS["restore"] if is_long else super().default_seconds(arguments)

    def _backup_to_open(self, operation: str | None) -> str:
        """No other host than these is told its passphrase."""
        if operation != "restore":
            return ""
        roles = roles_by_host({group: [self.host] for group in self.variables["group_names"]}).get(self.host, set())
        return backups.name_on_hosts(self.setting("slipway_backup_file")) if roles & {CONTROL_PLANE, ETCD} else ""

    def perform(self, arguments: Json) -> Json:
        key = ("survey", str(self._task.delegate_to or self.host))
        operation = arguments.pop("operation", "site")
        arguments = {"list_nodes": operation in LISTING_NODES, "inspect_kubelet": operation == "convert", **arguments}
        arguments.setdefault("paths", named_files.to_survey(lambda name: self.setting(PREFIX + name)))
        if (schedule := self.setting("slipway_backup_schedule")) != DEFAULT_SCHEDULE:
            arguments.setdefault("backup_schedule", schedule)
        sent = time.time()
        try:
            result = self._survey(arguments, self._backup_to_open(operation))
        except (AnsibleError, DeadlineExceeded) as error:
            unreachable = isinstance(error, AnsibleConnectionFailure | DeadlineExceeded)
            self.state.put({"reason": str(error).strip(), "unreachable": unreachable}, *key)
            raise
        if result.get("failed"):
            reason = f"{message_of(result)} {result.get('module_stderr') or ''}".strip()
            self.state.put({"reason": reason[-600:], "unreachable": False}, *key)
            # If every host fails, no plan follows to give the advice.
            return {**result, "msg": host_checks.explained(reason[-600:])}
        survey = result.pop("survey")
        survey["facts"]["upload_folder"] = str(self.get_shell_option("remote_tmp", "~/.ansible/tmp"))
        # The host read its clock at some time during the call, so only the excess is sure.
        clock = survey.pop("time")
        survey["clock_offset"] = clock - min(max(clock, sent), time.time())
        self.state.put({"survey": survey}, *key)
        return result

    def _survey(self, arguments: Json, backup: str) -> Json:
        """A passphrase goes only to a host that has shown that its sudo does not record it."""
        result = self.call("survey", arguments)
        if not backup or result.get("failed") or "input" in result["survey"]["facts"]["sudo_records"]:
            return result
        secrets = json.dumps({"passphrase": self.setting("slipway_backup_passphrase")})
        return self.call("survey", {**arguments, "backup": backup, "secrets": secrets})
