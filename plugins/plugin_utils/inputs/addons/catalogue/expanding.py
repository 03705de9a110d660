"""An entry `{catalogue: NAME}` becomes the chart and the manifests that it stands for."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from .....module_utils.errors import SlipwayError
from .....module_utils.kube.edge.edge_marks import EDGE_LABEL
from ....artifacts import source_folders
from ....settings import values
from ..forms import name_in
from ..sources import Sources
from . import offer
from .offer import Json, Offer

KEY = "catalogue"
# These mean what they do for any chart.
OF_THE_CHART = ("name", "after", "values", "images", "wait", "timeout", "take_over")
# An API server may have no way to a pod there, and such a node may be cut off.
_NOT_EDGE = {"matchExpressions": [{"key": EDGE_LABEL, "operator": "NotIn", "values": ["true"]}]}
OFF_THE_EDGE = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_NOT_EDGE]}}}


class Catalogue:
    """For one list of addons, since its entries are wired to each other."""

    def __init__(self, entries: Sequence[Any], sources: Sources) -> None:
        self._sources = sources
        # What the list takes from the catalogue -> the name of that entry.
        self._listed = {
            taken: name_in(each) or taken for each in entries if (taken := _taken_by(each)) in offer.names()
        }
        self._expanded: set[str] = set()
        # An entry's name -> the addresses that it hands out.
        self.pools: dict[str, list[str]] = {}

    def name_of(self, entry: Any) -> str:
        return self._listed.get(_taken_by(entry), "")

    def expand(self, entry: Any) -> list[Any]:
        if not isinstance(entry, Mapping):
            return [entry]
        entry = self._awaiting_all_parts(entry)
        if KEY not in entry:
            return [entry]
        if isinstance(entry[KEY], list | tuple | Mapping):
            raise SlipwayError(
                f"'{KEY}' takes one name; give each name an entry of its own, with its options beside it"
            )
        if (taken := _taken_by(entry)) not in offer.names():
            raise SlipwayError(f"the catalogue has no '{taken}'{_advice(taken, offer.names(), 'it has')}")
        if taken in self._expanded:
            raise SlipwayError(f"the catalogue's {taken} is listed twice, and a cluster can have it only once")
        self._expanded.add(taken)
        return self._parts(taken, {key: value for key, value in entry.items() if not values.is_unset(value)})

    def _awaiting_all_parts(self, entry: Mapping[str, Any]) -> Mapping[str, Any]:
        """What follows an entry also follows the objects that come after its chart."""
        if self._listed and "after" in entry:
            # The reader of entries says what is wrong with it.
            with contextlib.suppress(ValueError):
                after = _words(entry["after"], values.text)
                followed = ((taken, name) for taken, name in self._listed.items() if name in after)
                later = [f"{name}/{part}" for taken, name in followed for part in offer.load(taken).afterwards]
                return {**entry, "after": [*after, *later]}
        return entry

    def _parts(self, taken: str, given: Json) -> list[Json]:
        offered, name = offer.load(taken), self._listed[taken]
        context: Json = {"listed": list(self._listed), "off_the_edge": OFF_THE_EDGE}
        context["options"] = options = _options(offered, given, context)
        pools = (options[key] for key, option in offered.options.items() if option.kind == offer.POOL)
        if addresses := [each for pool in pools for each in pool]:
            self.pools[name] = addresses
        own = {key: given[key] for key in OF_THE_CHART if key in given}
        after = _read(own, "after", lambda value: _words(value, values.text), [])
        images = _read(own, "images", lambda value: _words(value, values.image), [])
        layers = own.get("values", [])
        context["sources"] = {key: str(self._fetched(source)) for key, source in offered.sources.items()}
        chart = offer.filled(offered.chart, context)
        _describe(Path(context["sources"]["chart"]), chart.pop("metadata", {}))
        followed = [f"{self._listed[other]}/{part}" for other, part in offered.follows.items() if other in self._listed]
        before, afterwards = (
            [{**offer.filled(body, context), "name": f"{name}/{part}"} for part, body in parts.items()]
            for parts in (offered.before, offered.afterwards)
        )
        # Every Namespace is there before any chart starts.
        followed += [part["name"] for part in before if part.get("definition", {}).get("kind") != "Namespace"]
        chart.update(
            own,
            chart=context["sources"]["chart"],
            name=name,
            after=[*after, *followed],
            images=[*offered.images, *images],
            values=[chart.get("values", {}), *(layers if isinstance(layers, list | tuple) else [layers])],
        )
        return [*before, chart, *({**part, "after": [name]} for part in afterwards)]

    def _fetched(self, source: source_folders.Source) -> Path:
        folder = self._sources.new_folder() / "source"
        self._sources.taken[source.location] = source_folders.fetch(self._sources.tools.store, source, folder)
        return folder


def _taken_by(entry: Any) -> str:
    return str(entry.get(KEY) or "").strip().lower() if isinstance(entry, Mapping) else ""


def _options(offered: Offer, given: Json, context: Json) -> Json:
    known = [*offered.options, *OF_THE_CHART]
    if unknown := [str(key) for key in given if key not in (KEY, *known)]:
        raise SlipwayError(f"unknown option {', '.join(unknown)}{_advice(unknown[0], known, 'the options are')}")
    if lacking := [key for key, option in offered.options.items() if option.default is None and key not in given]:
        raise SlipwayError(f"it needs '{lacking[0]}'")
    return {
        key: _read(given, key, option.parse, offer.filled(option.default, context))
        for key, option in offered.options.items()
    }


def _read(given: Json, key: str, parse: Callable[[Any], Any], default: Any) -> Any:
    try:
        return values.field(given, key, parse, default)
    except ValueError as error:
        raise SlipwayError(str(error)) from None


def _words(value: Any, parse: Callable[[Any], str]) -> list[str]:
    return values.list_of(parse)(value if isinstance(value, str | list | tuple) else [value])


def _advice(word: str, known: Sequence[str], lead: str) -> str:
    near = difflib.get_close_matches(word, known, 1)
    return f"; did you mean {near[0]}?" if near else f"; {lead} {', '.join(known)}"


def _describe(chart: Path, metadata: Json) -> None:
    if metadata:
        file = chart / "Chart.yaml"
        file.write_bytes(yaml.safe_dump({**yaml.safe_load(file.read_bytes()), **metadata}, encoding="utf-8"))
