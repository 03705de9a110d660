"""Having clusters read as their runs would read them: from copies, in a few processes."""

from __future__ import annotations

import dataclasses
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ... import programs
from ..running import environment, pinning, providers, workspace
from ..running.means import Means
from ..sources.records import Record
from ..sources.registry import Cluster
from ..status.problems import without_secrets
from .jobs import Answer, Job

_READER = (sys.executable, "-P", str(Path(__file__).with_name("reader.py")))
# Enough to be worth the start of Ansible, and few enough for a signal to be heeded soon.
_AT_ONCE = 200
_SECONDS_EACH = 5.0

# A cluster, and the digest of a channel's version or "".
Question = tuple[Cluster, Record, str]


def answers(questions: Sequence[Question], means: Means) -> list[Answer]:
    with tempfile.TemporaryDirectory(prefix="slipway-") as work:
        return _Examiner(means, Path(work)).answers(questions) if questions else []


class _Examiner:
    def __init__(self, means: Means, work: Path) -> None:
        self._means = means
        self._work = work

    def answers(self, questions: Sequence[Question]) -> list[Answer]:
        # A lookup may write beside the inventory, as `password` does.
        folders = list({cluster.inventory.parent: None for cluster, _record, _digest in questions})
        copies = dict(zip(folders, pinning.pin_all(folders, self._work / workspace.PINNED), strict=True))
        prepared = [self._job(*each, copies[each[0].inventory.parent]) for each in questions]
        jobs = [each for each in prepared if isinstance(each, Job)]
        with ThreadPoolExecutor(min(self._means.settings.fleet_concurrency, os.cpu_count() or 1)) as pool:
            batches = pool.map(self._ask, (jobs[start : start + _AT_ONCE] for start in range(0, len(jobs), _AT_ONCE)))
            read = iter([answer for batch in batches for answer in batch])
        found = (next(read) if isinstance(each, Job) else each for each in prepared)
        return [self._worded(answer, *question[1:]) for answer, question in zip(found, questions, strict=True)]

    def _job(self, cluster: Cluster, record: Record, digest: str, copy: Path) -> Job | Answer:
        checkout = self._checkout(digest)
        try:
            if digest and not checkout.exists():
                self._means.snapshots.check_out(digest, checkout)
            provider = providers.named(record.provider, self._means.settings)
            playbook = provider.provision if record.wanted else provider.decommission
            playbook = providers.locate(playbook, [checkout, copy.parent])
            if record.wanted and provider.health:
                providers.locate(provider.health, [checkout, copy.parent])
        except SlipwayError as error:
            return Answer([str(error)])
        return Job(
            folder=str(copy),
            inventory=str(copy / cluster.inventory.name),
            record=str(copy / cluster.record_file.name),
            checkout=str(checkout) if digest else "",
            playbook=playbook,
            operation="" if record.provider in self._means.settings.fleet_providers else Path(playbook).stem,
            names_cluster=provider.names_cluster,
            exists=cluster.status.has_run,
        )

    def _ask(self, jobs: list[Job]) -> list[Answer]:
        if reason := self._means.stop.reason():
            raise SlipwayError(f"{reason}, so the preview is not complete.")
        credentials, file = self._means.credentials, Path(tempfile.mkdtemp(dir=self._work), "jobs.json")
        file.write_text(json.dumps([dataclasses.asdict(job) for job in jobs]))
        # Its warnings then hold the cause.
        own = {"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "false", "XDG_CACHE_HOME": str(file.parent)}
        try:
            programs.output_of(
                "Reading the inventory",
                [*_READER, str(file), *credentials.vault_options],
                {**environment.variables(), **own},
                "".join(f"{password}\n" for password in credentials.vault_passwords),
                programs.SECONDS + _SECONDS_EACH * (len(jobs) - 1),
            )
        except SlipwayError as error:
            if len(jobs) > 1 and isinstance(error, programs.Failed):  # to find the one that ends its reader
                return [*self._ask(jobs[: len(jobs) // 2]), *self._ask(jobs[len(jobs) // 2 :])]
            return [Answer([str(error)])] * len(jobs)
        return [Answer(**each) for each in json.loads(file.read_bytes())]

    def _checkout(self, digest: str) -> Path:
        return self._work / f"channel-{digest}"

    def _worded(self, answer: Answer, record: Record, digest: str) -> Answer:
        def worded(problem: str) -> str:
            problem = problem.replace(f"{self._checkout(digest)}/", f"(channel {record.channel}) ")
            real = workspace.with_real_paths(problem, self._work)
            return without_secrets(real, self._means.credentials.secrets)

        return dataclasses.replace(answer, problems=[worded(each) for each in answer.problems])
