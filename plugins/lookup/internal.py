# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Internal: what the keywords of Slipway's play and tasks need to know."""

from __future__ import annotations

DOCUMENTATION = r"""
name: internal
short_description: Internal. What the keywords of Slipway's play and tasks need to know
author: The Slipway maintainers (!UNKNOWN)
description:
  - Internal to Slipway's playbooks and roles, and free to change in any release.
options:
  _terms:
    description: The question, which is a method of the plugin's class C(Questions).
    type: list
    elements: str
    required: true
"""

from typing import Any

from ansible.errors import AnsibleError, AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import SlipwayError
from ..module_utils.host.records.identity import FORMED
from ..plugin_utils.ansible_compat.templating import Templates
from ..plugin_utils.controller import planning
from ..plugin_utils.declarations import Operation
from ..plugin_utils.inputs import second_look
from ..plugin_utils.operations import OPERATIONS
from ..plugin_utils.run import conclusion, partial_runs
from ..plugin_utils.run.progress import Progress
from ..plugin_utils.run.rounds import Rounds
from ..plugin_utils.run.run_state import RunState
from ..plugin_utils.run.task_files import TaskFiles
from ..plugin_utils.settings.inventory import parse_variable
from ..plugin_utils.settings.roles import CONTROL_PLANE, ESSENTIAL_ROLES, concerned_by_join, roles_by_host, roles_in


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **_options: Any) -> list[Any]:
        try:
            answer = getattr(Questions(variables, self._loader), terms[0])()
        except SlipwayError as error:
            raise AnsibleLookupError(str(error)) from None
        return answer if isinstance(answer, list) else [answer]


class Questions:
    def __init__(self, variables: Any, loader: Any) -> None:
        self._variables, self._loader = variables, loader
        self._host = variables.get("inventory_hostname")

    def hosts(self) -> list[str]:
        """Of the play. A member comes first, since Ansible gives its first host the tasks that run once."""
        groups, limit = self._variables["groups"], self._variables.get("ansible_limit")
        # Without an inventory the plan must still run, to say so.
        if not groups["all"]:
            return self.controller("the inventory has no host")
        # A limit might have none of those hosts, and then nothing would plan or refuse.
        concerned = concerned_by_join(groups, self._named()) if self._operation.spares_workers and not limit else []
        return [*self._essential(), *(concerned or ["all"])]

    def controller(self, why: str = "this playbook runs on localhost") -> list[str]:
        if (limit := self._variables.get("ansible_limit")) and "localhost" not in limit:
            raise SlipwayError(f"Nothing was changed: {why}, so --limit {limit} selects nothing.")
        return ["localhost"]

    def tags(self) -> list[str]:
        """Ansible would skip all of a task that has a skipped tag, so the plan sees to those."""
        return [tag for tag in partial_runs.TAGS if tag not in self._variables["ansible_skip_tags"]]

    def is_surveyed(self) -> bool:
        if self._operation.is_role or roles_in(self._variables["group_names"]):
            return True
        return self._operation.takes_unlisted and self._host.lower() in {word.lower() for word in self._named()}

    def survey_may_fail(self) -> bool:
        return not self._operation.fails_silent_hosts

    def members_outside(self) -> list[str]:
        """Those that others point at. Before a role founds a cluster, every host is asked whether it is in one."""
        state, roles = RunState.current(), roles_by_host(self._variables["groups"])
        inside = planning.selected(state, self._variables)
        answers = (state.get("survey", host) or {} for host in self._essential() if host in inside)
        records = [answer["survey"]["identity"] or {} for answer in answers if "survey" in answer]
        may_found = self._operation.is_role and records and all(each.get("state") != FORMED for each in records)
        return [host for host in (roles if may_found else self._essential()) if host not in inside]

    def second_looks(self) -> list[dict[str, Any]]:
        servers = (host for host, own in roles_by_host(self._variables["groups"]).items() if CONTROL_PLANE in own)
        owed = second_look.owed(RunState.current(), servers) if self._operation.needs_files else {}
        return [{"host": host, "paths": paths} for host, paths in owed.items()]

    def has_all_work(self) -> bool:
        return Rounds(RunState.current()).concern_only_first(self._host)

    def rounds(self) -> list[int]:
        return Rounds(RunState.current()).of(self._host)

    def tasks(self) -> list[dict[str, Any]]:
        return Rounds(RunState.current()).tasks_of(self._host, self._variables["_slipway_round"])

    def delegate(self) -> str:
        state = RunState.current()
        task = Rounds(state).task(self._variables["_slipway_task"]["number"])
        hosts = [task["delegate"]] if task["delegate"] else Progress(state).assigned(task["on"])
        return str(hosts[0]) if hosts and self._host in task["work"] else ""

    def task_file(self) -> str:
        return TaskFiles(RunState.current()).path()

    def is_in_file(self) -> bool:
        return TaskFiles(RunState.current()).is_inside(self._host)

    def seconds_in_file(self) -> int:
        return TaskFiles(RunState.current()).seconds_left(self._host)

    def went_well(self) -> bool:
        return not conclusion.verdict(RunState.current())["message"]

    def concludes(self) -> bool:
        return self._host in conclusion.verdict(RunState.current())["hosts"]

    @property
    def _operation(self) -> Operation:
        return OPERATIONS[self._variables.get("_slipway_operation", "site")]

    def _essential(self) -> list[str]:
        return [host for host, own in roles_by_host(self._variables["groups"]).items() if own & ESSENTIAL_ROLES]

    def _named(self) -> list[str]:
        try:
            given = Templates(self._loader, self._variables).value("slipway_nodes")
            return list(parse_variable("slipway_nodes", given))
        except (ValueError, AnsibleError):  # the plan refuses it, with all else that is wrong
            return []
