"""A run's own reading of its variables and files, up to where it would need a host or a download."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError, AnsibleUndefinedVariable

from ....module_utils.errors import SlipwayError
from ...ansible_compat.inventories import OtherInventory
from ...ansible_compat.messages import described
from ...ansible_compat.templating import Templates, may_be_template
from ...ansible_compat.vault import ciphertext, is_vaulted
from ...artifacts import offline
from ...inputs.gathering import Gathering
from ...inputs.vaults import Passwords
from ...operations import OPERATIONS
from ...planning import planner
from ...planning.checks import unsurveyed
from ...planning.plan import Refusal
from ...run.run_state import RunState
from ...settings import values
from ...settings.inventory import listing
from ...settings.roles import roles_by_host
from ..running import variables
from ..sources import documents, records
from ..sources.documents import Tagged
from .jobs import Answer, Job

# A provider's own playbook may be what adds the hosts.
_STAND_IN = "its-hosts"
_UNDEFINED = re.compile(r"cannot be worked out: .*(is undefined|has no attribute)", re.DOTALL)


def examine(job: Job, shared: variables.Variables, passwords: Passwords, work: Path) -> Answer:
    """`shared` are the channel's variables."""
    record = records.read(Path(job.record))
    named = {"slipway_cluster_name": record.id} if job.names_cluster else {}
    # A list that the cluster adds to reaches the run as an extra variable.
    weakest = {name: value for name, value in shared.items() if not (name in variables.ADDITIVE and value)}
    documents.write(work / "shared.yml", {"all": {"vars": {**named, **weakest}}})
    loaded = _loaded([str(work / "shared.yml"), job.inventory], job, passwords)
    hosts = [loaded.variables_on(host) for host in loaded.inventory.get_hosts()]
    lists = [{name: _as_written(host.get(name)) for name in variables.ADDITIVE} for host in hosts]
    own = variables.of_fleet(record, Path(job.checkout or work), work / "output")
    documents.write(work / "fleet.yml", variables.merged(shared, lists) | own)
    task, scope = loaded.first_task(loaded.load(str(work / "fleet.yml")))
    with offline.staying():
        return _gathered(job, record, task, scope, work)


def _loaded(files: list[str], job: Job, passwords: Passwords) -> OtherInventory:
    loaded = OtherInventory(files, passwords, bytes)
    if os.path.isabs(job.playbook):
        loaded.loader.set_basedir(os.path.dirname(job.playbook))
    for file in files:
        is_read, warnings = loaded.parse(file)
        if not is_read:
            raise SlipwayError(" ".join(["Its inventory cannot be read.", *warnings]))
    if not loaded.inventory.hosts:
        if job.operation:
            raise SlipwayError("Its inventory has no host.")
        loaded.inventory.add_host(_STAND_IN, "all")
        loaded.inventory.get_host(_STAND_IN).set_variable("inventory_dir", job.folder)
    loaded.settle()
    return loaded


def _gathered(job: Job, record: records.Record, task: Any, scope: dict[str, Any], work: Path) -> Answer:
    operation = OPERATIONS[job.operation or ("site" if record.wanted else "cleanup")]
    if record.update_block:  # it may wait for just those files
        operation = replace(operation, needs_files=False, reads_manifests=False)
    state, templates = RunState(work / "state"), Templates(task.get_loader(), scope)
    if not roles_by_host(scope["groups"]):
        for host in scope["groups"]["all"]:
            state.put({}, "survey", host)

    def render(text: str, more: Mapping[str, Any]) -> str:
        try:
            return templates.render(text, more)
        except AnsibleUndefinedVariable:
            if job.operation:
                raise
            return ""  # the operator's playbook may set it

    gathered = Gathering(scope, task, render, state, operation)
    inventory, problems = gathered.inventory, gathered.problems
    gathered.manifests({})
    # It would ask the API server of a cluster that Slipway did not build.
    gathered.operation = replace(operation, foreign_planner=None)
    if operation.needs_files:
        controller = gathered.controller({}, work / "output")
        if job.operation == "site":
            with contextlib.suppress(Refusal):  # it has added to the problems
                planner.check_hosts(operation, inventory, set(inventory.hosts), controller, problems)
            # They would be about defaults that stand in for what is wrong.
            problems += () if problems else list(unsurveyed.refusals(inventory, controller, job.exists))
    told = (each for each in problems if job.operation or not _UNDEFINED.search(each))
    return Answer(_once(told, inventory.hosts), inventory.settings.kubernetes_version)


def _once(problems: Iterable[str], hosts: Mapping[str, Any]) -> list[str]:
    """What is wrong on all hosts names none, so that it reads the same for each cluster of a channel."""
    return list(dict.fromkeys(each.removeprefix(f"{listing(hosts)}: ") for each in problems))


def _as_written(value: Any) -> Any:
    if is_vaulted(value):
        return Tagged("!vault", ciphertext(value))
    if isinstance(value, Mapping):
        return {values.plain(name): _as_written(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_written(item) for item in value]
    is_unsafe = isinstance(value, str) and "{" in value and not may_be_template(value)
    return Tagged("!unsafe", values.plain(value)) if is_unsafe else values.plain(value)


def cause_of(error: Exception) -> str:
    if isinstance(error, AnsibleError):
        return described(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}."
    return str(error) if isinstance(error, SlipwayError) else f"On the controller: {type(error).__name__}: {error}"
