"""The images that a bundle takes for a list of addons, and those that rendering cannot settle."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from ....module_utils.kube.api.objects import CRD, ORIGIN, SECRET, Json, Ref
from ...artifacts import images
from . import chart_archives
from .chart_values import hidden
from .model import Addons, Chart, Entry

_PATH, _PIN = r"[a-z0-9][a-z0-9._-]*", r"(?::\w[\w.-]*)?@sha256:[0-9a-f]{64}|:\w[\w.-]*"
# In any text, only a name with a registry and a tag is taken for an image.
_IN_TEXT = re.compile(rf"(?<![\w./:@-])(?:[a-z0-9-]+\.)+[a-z0-9-]+(?::\d+)?(?:/{_PATH})+(?:{_PIN})(?![\w/:@])")
# After a word that says so, any name is: in a flag, or in a manifest within a ConfigMap.
_ANNOUNCED = re.compile(r"""(?im)image["']?[:=] *["']?([\w./:@-]+)["',]? *$""")
_NAME = re.compile(rf"(?:{_PATH}(?::\d+)?/)*{_PATH}(?:{_PIN})?")


def named(addons: Addons) -> dict[str, str]:
    """Each image, with an entry that needs it."""
    return {
        images.full_name(name): entry.label
        for entry, objects, _chart in _parts(addons)
        for name in (*images.named_in(objects or []), *entry.images)
    }


def doubts(addons: Addons, held: Collection[str]) -> Iterator[str]:
    """About charts and kustomizations, whose objects the operator has not seen. `held` is what the bundle has."""
    for entry, objects, chart in (part for part in _parts(addons) if part[0].kind != "manifest"):
        for doubt in _doubts(entry, objects, chart, held):
            yield hidden(doubt, chart.secrets if chart else ())


def _doubts(entry: Entry, objects: list[Json] | None, chart: Chart | None, held: Collection[str]) -> Iterator[str]:
    advice = "Add those that it needs to the entry's 'images'."
    if objects is None and not entry.images:
        yield f"The bundle lacks all images of {entry.label}, which cannot be rendered without a cluster. {advice}"
    shown = [body for body in objects or () if Ref.of(body).type not in (CRD, SECRET)]
    # A part of a secret may look like an image.
    secrets = "\n".join(chart.secrets if chart else ())
    names = {images.full_name(each) for each in (*_mentioned(shown), *_declared(chart)) if each not in secrets}
    if lacking := sorted(names.difference(held)):
        yield (
            f"The bundle lacks these images, which {entry.label} names outside its containers: "
            f"{', '.join(lacking)}. {advice}"
        )
    if pulling := sorted(set(images.always_pulled(shown))):
        yield (
            f"{entry.label} pulls these images whenever a pod starts, even if the node has them: "
            f"{', '.join(pulling)}. Without a registry, set its imagePullPolicy to IfNotPresent."
        )


def _parts(addons: Addons) -> Iterator[tuple[Entry, list[Json] | None, Chart | None]]:
    charts = {chart.position: chart for chart in addons.charts}
    for entry in addons.entries:
        own = [body for body in addons.objects if body[ORIGIN]["entry"] == entry.position]
        chart = charts.get(entry.position)
        yield entry, chart.objects if chart else own, chart


def _mentioned(value: Any, key: str = "") -> Iterator[str]:
    """An operator is told its images in flags, variables, settings and custom resources."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _mentioned(item, str(value.get("name")) if name == "value" else name)
    elif isinstance(value, list):
        for item in value:
            yield from _mentioned(item, key)
    elif isinstance(value, str):
        announced = [*_ANNOUNCED.findall(value), *([value] if key.lower().endswith("image") else [])]
        yield from (name for name in announced if _NAME.fullmatch(name) and name not in ("true", "false", "auto"))
        yield from _IN_TEXT.findall(value)


def _declared(chart: Chart | None) -> Iterator[str]:
    """Many charts list their images for Artifact Hub."""
    notes = chart and chart_archives.read(chart.archive).metadata.get("annotations")
    return _mentioned([notes.get("artifacthub.io/images"), notes.get("images")] if isinstance(notes, dict) else [])
