"""Rendering a chart without a cluster, so that its faults show before any host changes."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from ....module_utils.errors import SlipwayError
from ....module_utils.kube.api.objects import Json, check, flatten
from ... import manifest_text
from ...artifacts.source_folders import packed
from .chart_archives import Archive
from .chart_values import Values, as_text
from .helm import Helm

_API = re.compile(rb'"([a-z0-9-]+(?:\.[a-z0-9-]+)*/v\d+(?:(?:alpha|beta)\d+)?(?:/[A-Z]\w*)?)"')
_ASKS_THE_CLUSTER = re.compile(rb"\{\{[^}]*\blookup\s")


def render(helm: Helm, archive: Archive, values: Values, arguments: Sequence[str]) -> list[Json] | None:
    """None if a template that asks the cluster fails, since with the cluster's answer it may not."""

    def attempt(*more: str) -> list[Json]:
        command = ["template", *arguments, str(archive.path), "--include-crds", "--skip-tests", "--values=-", *more]
        return _objects(helm.run(*command, stdin=as_text(values.merged), secrets=values.secrets))

    try:
        return attempt()
    except SlipwayError as error:
        reason = str(error)
    # It may insist on an API that the cluster has, or that an earlier entry brings.
    if apis := _apis_named(archive):
        try:
            return attempt(*(f"--api-versions={api}" for api in apis))
        except SlipwayError as error:
            reason = str(error)
    if any(f"/{name}:" in reason and _ASKS_THE_CLUSTER.search(text) for name, text in archive.files.items()):
        return None
    raise SlipwayError(f"Helm says: {reason}")


def without_templates(archive: Archive, target: Path) -> Archive:
    """It renders without a cluster, to the CRDs alone."""
    files = {name: text for name, text in archive.files.items() if not re.match(r"(charts/[^/]+/)*templates/", name)}
    target.write_bytes(packed(files, "chart"))
    return Archive(target, files, archive.metadata)


def crds(archive: Archive, rendered: list[Json] | None) -> list[Json]:
    """Those of a dependency count only if the rendering shows that it is switched on."""
    found = []
    for name, text in sorted(archive.files.items()):
        if re.fullmatch(r"(?i)(charts/[^/]+/)*crds/.*\.(ya?ml|json)", name):
            found += [body for body in _objects(text) if name.startswith("crds/") or body in (rendered or ())]
    return found


def _apis_named(archive: Archive) -> list[str]:
    templates = [text for name, text in archive.files.items() if "templates/" in name]
    asks = any(b".APIVersions" in text for text in templates)
    return sorted({api.decode() for text in templates for api in _API.findall(text)}) if asks else []


def _objects(output: bytes) -> list[Json]:
    """Helm and the API judge the rest. A hook may have only the start of its name."""
    try:
        documents = manifest_text.parse(output, last_wins=True, way="")
    except SlipwayError as error:
        raise SlipwayError(f"what the chart renders cannot be read: {error}") from None
    objects = []
    for body in flatten(document for _line, document in documents):
        if isinstance(body, dict) and isinstance(metadata := body.get("metadata"), dict):
            named = {**body, "metadata": {"name": metadata.get("generateName"), **metadata}}
            with contextlib.suppress(SlipwayError):
                check({"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata": _identity(named)})
                objects.append(named)
    return objects


def _identity(body: Json) -> Json:
    return {key: body["metadata"].get(key) for key in ("name", "namespace")}
