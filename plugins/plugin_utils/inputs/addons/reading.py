"""Reading a list of addons on the controller: manifests, kustomizations and charts, and their order."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ....module_utils.errors import SlipwayError
from ...artifacts import offline
from .. import manifests
from . import chart_values, charts, forms, kustomizations, order
from .catalogue.expanding import Catalogue
from .forms import ChartForm, Form, KustomizationForm
from .model import Addons, Chart, Entry
from .sources import Sources

# Each may wait for a server.
AT_ONCE = 4


def read_addons(given: Any, sources: Sources) -> Addons:
    """One SlipwayError names every bad entry."""
    if not isinstance(given, list | tuple):
        raise SlipwayError("The manifests must be a list of paths, URLs or maps.")
    reading, catalogue = _Reading(sources), Catalogue(given, sources)
    for number, entry in enumerate(given, 1):
        with reading.blaming(forms.name_in(entry) or catalogue.name_of(entry) or f"entry {number}", reading.next):
            were_all_named, reading.are_all_named = reading.are_all_named, False
            entries = catalogue.expand(entry)
            reading.are_all_named = were_all_named
            for each in entries:
                reading.parse(each, f"entry {number}")
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        reading.read(reading.start(pool))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return dataclasses.replace(reading.result(), pools=catalogue.pools)


class _Reading:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._reader = manifests.Reader(sources.locate, sources.render, sources.fetch)
        self.blaming = self._reader.blaming
        self.are_all_named = True
        self._named: dict[int, order.Named] = {}
        self._forms: dict[int, Form] = {}
        self._charts: list[Chart] = []
        self._warnings: list[str] = []

    @property
    def next(self) -> int:
        return len(self._named) + 1

    def parse(self, given: Any, place: str) -> None:
        position, name = self.next, forms.name_in(given)
        self._named[position] = order.Named(name or place, name)
        with self.blaming(name or place, position):
            form = self._forms[position] = forms.parse(given)
            namespace = form.content.namespace if isinstance(form.content, ChartForm) else ""
            self._named[position] = order.Named(form.name or place, form.name, form.after, namespace)
        self.are_all_named &= bool(name) or position in self._forms

    def start(self, pool: ThreadPoolExecutor) -> dict[int, Future[Any]]:
        """Templates are worked out here, since Ansible's are not made for threads."""
        sources, started = self._sources, dict[int, Future[Any]]()
        vaulted = functools.cache(lambda: set(sources.vaulted()))
        kubernetes = functools.cache(sources.kubernetes_version)
        has_helm, has_kustomize = self._has("helm", "chart"), self._has("kustomize", "kustomization")
        for position, form in self._forms.items():
            with self.blaming(self._named[position].label, position):
                if isinstance(content := form.content, ChartForm) and has_helm:
                    values = chart_values.read(content.values, sources, vaulted())
                    arguments = (position, form.name, content, values, kubernetes(), sources, self._warnings)
                    started[position] = pool.submit(charts.prepare, *arguments)
                elif isinstance(content, KustomizationForm) and has_kustomize:
                    started[position] = pool.submit(kustomizations.build, content.source, sources)
        return started

    def read(self, started: dict[int, Future[Any]]) -> None:
        for position, form in self._forms.items():
            named, content = self._named[position], form.content
            self._reader.begin(position)
            with self.blaming(named.label):
                if isinstance(content, manifests.Manifest):
                    self._reader.read(content, named.label)
                elif isinstance(content, KustomizationForm) and position in started:
                    built = manifests.Manifest(namespace=content.namespace, wait=content.wait)
                    self._reader.add_text(built, f"{named.label} (as built)", started[position].result(), False)
                elif position in started:
                    self._charts.append(chart := started[position].result())
                    self._named[position] = dataclasses.replace(named, label=chart.name, name=chart.name)
            self.are_all_named &= form.kind != "chart" or bool(self._named[position].name)

    def result(self) -> Addons:
        objects = self._reader.result(order.faults(self._named, self.are_all_named))
        after = order.resolved(self._named)
        entries = [
            Entry(position, named.name, after[position], form.kind, named.label, form.images)
            for (position, named), form in zip(self._named.items(), self._forms.values(), strict=True)
        ]
        return Addons(entries, objects, self._charts, sorted(set(self._warnings)))

    def _has(self, tool: str, kind: str) -> bool:
        """Fetches it if any entry needs it, so that its lack is said once."""
        if needing := [self._named[position].label for position, form in self._forms.items() if form.kind == kind]:
            with self.blaming(", ".join(needing)):
                # Offline, an entry is still read as far as that needs no tool.
                with contextlib.suppress(offline.LeftUnread):
                    self._sources.tools.program(tool)
                return True
        return False
