"""Which clusters a pass is about. No I/O."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Collection
from fnmatch import fnmatchcase

from ....module_utils.errors import SlipwayError
from ...settings.fleet import FleetSettings
from ..running import providers
from ..sources.registry import Cluster


class Selection:
    def __init__(self, settings: FleetSettings) -> None:
        self._settings = settings
        self._providers = providers.enabled(settings)
        self._ids = {term for term in settings.fleet_only if "=" not in term}
        self._labels: dict[str, set[str]] = defaultdict(set)
        for name, _sign, value in (term.partition("=") for term in settings.fleet_only if "=" in term):
            self._labels[name].add(value)

    def why_skipped(self, cluster: Cluster) -> str:
        if self._settings.fleet_only and not self._names(cluster):
            return "slipway_fleet_only does not select it"
        if not cluster.record and not cluster.status.provider:
            return ""  # nobody knows whose it is, so every pass reports it
        known = cluster.record or cluster.status
        if _matches(known.account, self._settings.fleet_exclude_accounts):
            return f"the account {known.account!r} is excluded"
        if not _matches(known.account, self._settings.fleet_accounts or ["*"]):
            return f"the account {known.account!r} is not included"
        # Without that filter, one that does not exist is a mistake.
        if self._settings.fleet_enabled_providers and known.provider not in self._providers:
            return f"the provider {known.provider} is not enabled; these are: {', '.join(self._providers)}"
        return ""

    def check(self, clusters: Collection[Cluster]) -> None:
        """A typo must not pass for a selection that had nothing to do."""
        if not self._settings.fleet_only:
            return
        known = {"all", *(each.id for each in clusters)}
        known |= {f"{name}={value}" for each in clusters if each.record for name, value in each.record.labels.items()}
        problems = [
            f"slipway_fleet_only has {term}, but no cluster has that {'label' if '=' in term else 'id'}. "
            f"The nearest is {difflib.get_close_matches(term, known, 1, 0)[0]}."
            for term in self._settings.fleet_only
            if term not in known
        ]
        if problems:
            raise SlipwayError(" ".join(problems))
        if not any(each.record and not self.why_skipped(each) for each in clusters) and self._ids <= {"all"}:
            raise SlipwayError("slipway_fleet_only selects no cluster that has all its labels and passes the filters.")

    def _names(self, cluster: Cluster) -> bool:
        """As in Kubernetes, a cluster needs each of the labels, with any of the values that are given for it."""
        if cluster.id in self._ids or "all" in self._ids:
            return True
        if not cluster.record:  # it may have the labels
            return bool(self._labels and cluster.error)
        labels = cluster.record.labels
        return bool(self._labels) and all(labels.get(name) in wanted for name, wanted in self._labels.items())


def _matches(account: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(account.casefold(), pattern.casefold()) for pattern in patterns)
