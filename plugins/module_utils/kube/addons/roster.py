"""The releases of a set, as they are and as they are to be. It only reads, and refuses what cannot be done."""

from __future__ import annotations

import platform
from collections.abc import Collection, Mapping

from ...errors import SlipwayError
from ..api.changes import Changes, some_of
from ..api.client import Client
from ..api.discovery import Discovery
from ..api.objects import NAMESPACE, Ref
from ..api.refusals import ApiError
from ..charts import contents, history, removal
from ..charts.history import History
from ..charts.model import Chart, Release


def releases_of(client: Client, changes: Changes, set_name: str, has_charts: bool) -> list[Release]:
    """Those that may be the set's. Manifests need no right to list Secrets."""
    try:
        return list(history.newest(client, f"{history.SET}={set_name}"))
    except ApiError as error:
        if has_charts or error.status not in (401, 403):
            changes.warn(f"Releases that have left the set {set_name} cannot be found, and so stay. {error}")
        return []


class Roster:
    def __init__(
        self, client: Client, set_name: str, charts: list[Chart], found: Collection[Release], keep: Mapping[str, str]
    ) -> None:
        self._client = client
        self._set_name = set_name
        self.charts = charts
        self.pasts = {chart.release: History(client, chart.release) for chart in charts}
        self.due = [chart for chart in charts if not self.pasts[chart.release].holds(chart)]
        self.leaving: list[History] = []
        # Those that stay since nobody has said that they should go, by the reason.
        self.kept: dict[str, list[Release]] = {}
        for past in (History(client, release) for release in found if release not in self.pasts):
            if past.last is None or past.last.labels.get(history.SET) != set_name:
                continue
            if reason := keep.get(past.last.labels.get(history.VARIABLE, "")):
                self.kept.setdefault(reason, []).append(past.release)
            else:
                self.leaving.append(past)
        # What was installed later may need what was there before it.
        self.leaving.sort(key=History.first_deployed, reverse=True)

    def refuse_foreign(self) -> None:
        problems = []
        for chart in self.charts:
            last = self.pasts[chart.release].last
            if last and last.labels.get(history.SET) != self._set_name and not chart.take_over:
                problems.append(f"{chart.name}: {history.foreign(chart.release, last.labels.get(history.SET, ''))}")
        self._refuse(problems)

    def require_files(self, helm: str | None) -> None:
        """The controller sends them only when they are needed, and learns that from this failure's details."""
        removes = not self._client.dry_run and any(map(removal.is_installed_by_slipway, self.leaving))
        lacking = [chart.position for chart in self.due if not chart.archive]
        if lacking or (not helm and (self.due or removes)):
            message = "Helm or a chart was not sent from the controller: call the module as slipway.k8s.addons."
            raise SlipwayError(message, lacks={"machine": platform.machine(), "charts": lacking})

    def forecast(self) -> dict[Release, list[Ref]]:
        """The objects that each listed release is to have, but for those of crds/."""
        discovery, crds = Discovery(self._client), [crd for chart in self.charts for crd in chart.crds]
        crds += [body for chart in self.charts for body in chart.objects or []]
        refs = {}
        for chart in self.charts:
            past = self.pasts[chart.release]
            if chart in self.due and chart.objects is not None:
                bodies = contents.without_hooks(chart.objects)
            else:
                bodies = past.objects(past.last) if past.last else []
            refs[chart.release] = list(contents.located(bodies, chart.namespace, discovery, crds))
        return refs

    def claims(self, forecast: dict[Release, list[Ref]], listed: Collection[Ref]) -> dict[Ref, Release | None]:
        """`listed` are the objects of manifests. Two entries would take turns at changing an object of both."""
        claims: dict[Ref, Release | None] = dict.fromkeys(listed)
        problems = []
        for release, refs in forecast.items():
            for ref in refs:
                first = claims.setdefault(ref, release)
                if first != release and ref.type != NAMESPACE:
                    other = f"the chart {first.name}" if first else "a manifest"
                    problems.append(f"{ref} is both in the chart {release.name} and in {other}. Take it out of one.")
        self._refuse(problems)
        return claims

    def _refuse(self, problems: list[str]) -> None:
        if problems:
            raise SlipwayError(f"Nothing of the set {self._set_name} was applied:\n- " + some_of(problems, "\n- "))
