"""The finished description, and how an inventory compares with it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .....module_utils.host.reconcile.observation import FileState
from ....declarations import CLUSTER
from ....settings.inventory import Inventory, Listed, grouped, listing, parse_variable, shown_value
from ....settings.roles import ETCD, WORKER
from ....settings.variables import PREFIX
from ...model.cluster import Survey
from . import arranging, comparing, copies
from .draft import Draft, Json, Wanted

FROM_THE_FILE = "Add adopted.yml last, or take the value from there"


@dataclass(frozen=True)
class Description:
    keeps: list[str]
    replaces: list[str]
    obstacles: list[str]
    draft: Draft = field(compare=False, repr=False)

    @classmethod
    def of(cls, draft: Draft) -> Description:
        for host, name, wanted, listed in _pairs(draft.wanted, draft.inventory):
            if more := comparing.additions(name, wanted, listed):
                draft.replace(
                    host, f"{'the' if host else 'The'} inventory's own {PREFIX}{name} applies too: {listing(more)}."
                )
        draft.copies = copies.joined(draft.copies)
        return cls(_sentences(draft.keeps), _sentences(draft.replaces), _sentences(draft.obstacles), draft)

    def disagreements(self, inventory: Inventory) -> list[str]:
        """What the inventory sets against the cluster, or would drop. A null drops a flag or a key on purpose."""
        found = [
            (host, sentence)
            for host, name, wanted, listed in _pairs(self.draft.wanted, inventory)
            if name in listed.given and not wanted.is_free
            for sentence in self._against(host, name, wanted.value, getattr(listed.settings, name))
        ]
        return _sentences([*found, *copies.disagreements(self.draft.copies, inventory)])

    def _against(self, host: str, name: str, wanted: Any, given: Any) -> Iterator[str]:
        variable = PREFIX + name
        if not comparing.has_parts(name):
            if not comparing.is_same(name, wanted, given):
                theirs, ours = shown_value(variable, comparing.written(name, given)), shown_value(variable, wanted)
                yield f"{variable} is {theirs}, but the cluster has {ours}. Set it to that, or unset it."
            return
        lacking, other = comparing.differences(name, wanted, given)
        if changed := comparing.changes(name, self.draft.unsaid.get((host, name), {}), given):
            yield f"{variable} would change {listing(changed)}. Do that once the cluster is adopted."
        if lacking:
            null = "" if isinstance(given, list) else ", or give each a null to do without"
            yield f"{variable} lacks the cluster's {listing(lacking)}. {FROM_THE_FILE}{null}."
        if other:
            yield f"{variable} has other values than the cluster for {listing(other)}. {FROM_THE_FILE}."

    def missing(self, inventory: Inventory) -> list[str]:
        names = {
            PREFIX + name
            for _host, name, wanted, listed in _pairs(self.draft.wanted, inventory)
            if name not in listed.given and not comparing.goes_without_saying(name, wanted)
        }
        names.update(PREFIX + name for name in self.draft.named_copies if name not in inventory.given)
        if any(copies.listed_as(copy, inventory) is None for copy in self.draft.copies):
            names.add(f"{PREFIX}files")
        lacking = [host for host in self.draft.workers if WORKER not in inventory.hosts[host].roles]
        return [*sorted(names), *([f"{listing(lacking)} in the group {WORKER}"] if lacking else [])]

    def filled(self, inventory: Inventory) -> Inventory:
        """As with adopted.yml, but for what needs the copies on the controller."""
        changes: dict[str, Json] = {host: {} for host in (CLUSTER, *inventory.hosts)}
        for host, name, wanted, listed in _pairs(self.draft.wanted, inventory):
            if name in listed.given or not comparing.goes_without_saying(name, wanted):
                changes[host][name] = parse_variable(PREFIX + name, comparing.merged(name, wanted, listed))

        def completed(host: str, listed: Listed) -> Listed:
            roles = listed.roles | ({WORKER} if host in self.draft.workers else set())
            return dataclasses.replace(
                listed,
                roles=roles - {ETCD} if self.draft.has_external_etcd else roles,
                settings=dataclasses.replace(listed.settings, **changes[host]),
                given=listed.given | {*changes[host], *changes[CLUSTER]},
            )

        return dataclasses.replace(
            inventory,
            settings=dataclasses.replace(inventory.settings, **changes[CLUSTER]),
            hosts={host: completed(host, listed) for host, listed in inventory.hosts.items()},
            given=inventory.given | set(changes[CLUSTER]),
        )

    def seen(self, survey: Survey) -> Survey:
        """With the files that the variables name. The survey has looked only for those that the inventory does."""
        host = next((host for host in self.draft.named if self.draft.readings[host] == survey.kubeadm), None)
        if host is None:
            return survey
        # Of one that is to be delivered, the survey has the truth.
        listed = {file.dest for file in self.draft.inventory.hosts[host].settings.files}
        named = {path: about for path, about in self.draft.named[host].items() if path not in listed}
        files = {path: FileState(about["digest"], about["mode"]) for path, about in named.items() if about}
        folders = sorted({*survey.host.directories, *(named.keys() - files.keys())})
        observed = dataclasses.replace(survey.host, files={**files, **survey.host.files}, directories=folders)
        return dataclasses.replace(survey, host=observed)

    def work(self, output_dir: str) -> Json:
        """The inventory's `content`, and the `files` to fetch: each with its `name` in the folder and its `host`."""
        names = copies.names(self.draft.copies, list(self.draft.named_copies.values()))
        values: dict[str, Json] = {}
        for host, name, wanted, listed in _pairs(self.draft.wanted, self.draft.inventory):
            is_stated = host == CLUSTER and not wanted.is_implied
            value = comparing.merged(name, wanted, listed)
            is_needed = is_stated or not comparing.goes_without_saying(name, wanted)
            # One that needs no value must not get that of the other hosts.
            values.setdefault(host, {})[name] = value if is_needed or comparing.has_parts(name) else None
        for name, copy in self.draft.named_copies.items():
            given = getattr(self.draft.inventory.settings, name)
            values.setdefault(CLUSTER, {})[name] = given or f"{output_dir}/{names[copy]}"
        files = copies.entries(self.draft.copies, names, output_dir, self.draft.inventory)
        addresses = {host: own["address"].value for host, own in self.draft.wanted.items() if "address" in own}
        fetched = {name: copy for copy, name in reversed(names.items())}
        return {
            "folder": output_dir,
            "content": arranging.content(values, files, addresses, self.draft.workers, set(self._pinned(output_dir))),
            "files": [
                {
                    "name": name,
                    "host": copy.host,
                    "paths": [copy.path, *filter(None, [copy.dest])],
                    "digest": copy.digest,
                }
                for name, copy in sorted(fetched.items())
            ],
        }

    def _pinned(self, output_dir: str) -> Iterator[tuple[str, str]]:
        """The hosts' variables that have a value of the operator's own, not just that of an earlier adopted.yml."""
        inventory = self.draft.inventory
        for host, name, wanted, listed in _pairs(self.draft.wanted, inventory):
            if host and name in listed.given and comparing.has_parts(name):
                lacking, _other = comparing.differences(name, wanted.value, getattr(listed.settings, name))
                if lacking or comparing.additions(name, wanted, listed):
                    yield host, name
        for host, own in inventory.hosts.items():
            if any(not file.src.startswith(f"{output_dir}/{copies.FOLDER}/") for file in own.settings.files):
                yield host, "files"


def _pairs(
    wanted: Mapping[str, Mapping[str, Wanted]], inventory: Inventory
) -> Iterator[tuple[str, str, Wanted, Inventory | Listed]]:
    """Each variable with where the inventory has it."""
    for host, own in wanted.items():
        if host == CLUSTER or host in inventory.hosts:
            yield from ((host, name, each, inventory.hosts[host] if host else inventory) for name, each in own.items())


def _sentences(findings: list[tuple[str, str]]) -> list[str]:
    each = list(dict.fromkeys(findings))
    return [*(text for host, text in each if host == CLUSTER), *grouped(pair for pair in each if pair[0] != CLUSTER)]
