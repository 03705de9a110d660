"""Keeps each host's survey, or the reason for its silence, for the plan."""

from __future__ import annotations

import contextlib
import json
import time

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils.data_folders import KINDS
from ..module_utils.errors import DeadlineExceeded
from ..module_utils.host.inspection import requested
from ..module_utils.host.services import issuers
from ..module_utils.tasks.survey import look_for
from ..module_utils.tasks.survey import survey as survey_host
from ..plugin_utils import steps
from ..plugin_utils.actions.base import Action, Json, message_of
from ..plugin_utils.ansible_compat.connections import rehearse_call
from ..plugin_utils.ansible_compat.vault import vault_secrets
from ..plugin_utils.inputs import api_documents, backups, second_look
from ..plugin_utils.inputs.controller_files import Locator
from ..plugin_utils.operations import OPERATIONS
from ..plugin_utils.planning.checks import host_checks
from ..plugin_utils.planning.model.backup_policy import DEFAULT_SCHEDULE
from ..plugin_utils.planning.specs import admission_specs, named_files, placed_files
from ..plugin_utils.settings.roles import CONTROL_PLANE, ETCD, roles_in
from ..plugin_utils.settings.variables import PREFIX

# Ansible loads this file before it forks the run's first worker. What fails here is a worker's to report.
with contextlib.suppress(Exception):
    rehearse_call("slipway.k8s.step")


class ActionModule(Action):
    awaits = "the host's answer"
    grace = 2  # it has nothing to undo
    precedes_plan = True

    def work(self, arguments: Json) -> Json:
        self._operation = OPERATIONS[self.variables["_slipway_operation"]]
        if self._operation.is_role and self.target == self.host:
            # A condition on the role may keep some of the play's hosts from it.
            self.state.put(True, "entered", self.host)
            if not roles_in(self.variables["group_names"]):
                return {"skipped": True, "changed": False}
        self.seconds = steps.RESTORE_UNPACK.seconds if self._backup_to_open() else self._operation.survey_seconds
        return super().work(arguments)

    def _backup_to_open(self) -> str:
        """No other host than these is told its passphrase."""
        is_holder = self._operation.opens_backup and roles_in(self.variables["group_names"]) & {CONTROL_PLANE, ETCD}
        return backups.name_on_hosts(self.setting("slipway_backup_file")) if is_holder else ""

    def _document(self, name: str) -> Json:
        """Of the API server's, if this host has one."""
        if not (self._operation.needs_files and CONTROL_PLANE in roles_in(self.variables["group_names"])):
            return {}
        reader = api_documents.Reader(Locator([self.variables.get("inventory_dir")]), vault_secrets(self._loader))
        return reader.if_sound(name, self.setting(PREFIX + name))

    def perform(self, arguments: Json) -> Json:
        return self._look_for(arguments["paths"]) if "paths" in arguments else self._first_look()

    def _look_for(self, paths: list[str]) -> Json:
        result = self.call_function(look_for, {"paths": paths})
        if not result.get("failed"):
            second_look.add(self.state, self.target, result.pop("found"))
        return result

    def _first_look(self) -> Json:
        admission_files = admission_specs.referred(self._document("admission"))
        key, schedule = ("survey", self.target), self.setting("slipway_backup_schedule")
        named, files = named_files.to_survey(lambda name: self.setting(PREFIX + name)), self.setting("slipway_files")
        arguments = {
            "list_nodes": self._operation.lists_nodes,
            "list_workloads": self._operation.lists_workloads,
            "inspect_kubelet": self._operation.inspects_kubelet,
            "inspect_quorum": self._operation.inspects_quorum,
            "inspect_kubeadm": self._operation.inspects_kubeadm,
            "paths": [*named, *placed_files.to_survey(files), *admission_files],
            "owners": sorted({file.owner for file in files}),
            "requested": {name: self.setting(PREFIX + name) for name in requested.VARIABLES},
            "issuers": issuers.listed(self._document("authentication")),
            "data_folders": {
                name: self.setting(variable)
                for name in KINDS
                if (variable := f"{PREFIX}{name}_data_dir") in self.variables
            },
            "backup_schedule": None if schedule == DEFAULT_SCHEDULE else schedule,
        }
        sent = time.time()
        try:
            result = self._survey(arguments, self._backup_to_open())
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
        self.state.put({"survey": survey, "admission_files": admission_files}, *key)
        return result

    def _survey(self, arguments: Json, backup: str) -> Json:
        """A passphrase goes only to a host that has shown that its sudo does not record it."""
        result = self.call_function(survey_host, arguments)
        if not backup or result.get("failed") or "input" in result["survey"]["facts"]["sudo_records"]:
            return result
        secrets = json.dumps({"passphrase": self.setting("slipway_backup_passphrase")})
        return self.call_function(survey_host, {**arguments, "backup": backup, "secrets": secrets})
