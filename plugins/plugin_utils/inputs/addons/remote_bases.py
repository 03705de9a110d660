"""Kustomizations without a network: a copy in which each remote base or file is replaced by the bundle's."""

from __future__ import annotations

import json
import os
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....module_utils.errors import SlipwayError
from ... import manifest_text
from ...artifacts import bundle
from ...artifacts.unpacking import unpack
from . import chart_values, kustomize
from .sources import Sources

REMOTE = re.compile(r"(?i)git::|(https?|ssh|file)://|[\w.-]+@[\w.-]+[:/]|github\.com[:/]")
# The fields whose items may be kustomizations, each with the one under which kustomize can copy such an item.
_OF_BASES = {
    **dict.fromkeys(("resources", "bases", "generators", "transformers", "validators"), "resources"),
    "components": "components",
}
_FOR_FILES = "crds"

# A list or a map, the place in it that names a base or a file, and the field under which it can be copied.
Reference = tuple[Any, Any, str]


def localized(folder: Path, top: Path, sources: Sources) -> Path:
    """The copy has the same path within `top`. A folder that needs nothing remote is given back as it is."""
    tree: dict[Path, tuple[str, Any]] = {}
    _walk(folder.resolve(), tree)
    places = ((each, holder[key]) for each, (_name, body) in tree.items() for holder, key, _field in _references(body))
    if not any(_url_in(text, each) for each, text in places):
        return folder
    for each in (each for each in tree if not any(parent in tree for parent in each.parents)):
        # Links stay links, so kustomize refuses the same ones as in the folder itself.
        sources.copy(each, _within(top, each), keeps_links=True)
    for each, (file_name, body) in tree.items():
        copy, as_written = _within(top, each), chart_values.as_text(body)
        for number, (holder, key, field) in enumerate(_references(body)):
            text = holder[key]
            if url := _url_in(text, each):
                local = _unpacked(url, field, copy / f".remote-{number}", sources)
                holder[key] = text.removesuffix(url) + os.path.relpath(local, copy)
            elif (base := _base(text, each)) in tree:
                holder[key] = os.path.relpath(base, each)
        if (changed := chart_values.as_text(body)) != as_written:
            (copy / file_name).unlink()
            (copy / file_name).write_text(changed, "utf-8")
    return _within(top, folder.resolve())


def wrapping(url: str, field: str, sources: Sources) -> Path:
    """A kustomization that has just this."""
    folder = sources.new_folder()
    (folder / kustomize.FILE_NAMES[0]).write_text(json.dumps({field: [url]}))
    return folder


def _within(top: Path, folder: Path) -> Path:
    return top / folder.relative_to(folder.anchor)


def _walk(folder: Path, tree: dict[Path, tuple[str, Any]]) -> None:
    file = next((folder / name for name in kustomize.FILE_NAMES if (folder / name).is_file()), None)
    if folder in tree or not file:
        return
    try:
        tree[folder] = file.name, _read(file)
    except SlipwayError:
        tree[folder] = file.name, None  # kustomize says what is wrong with it
    for holder, key, field in _references(tree[folder][1]):
        if field != _FOR_FILES and (base := _base(holder[key], folder)):
            _walk(base, tree)


def _read(file: Path) -> Any:
    documents = manifest_text.parse(file.read_bytes(), last_wins=True, way="")
    return documents[0][1] if documents else None


def _base(text: str, folder: Path) -> Path | None:
    """An item may also be a whole object, which is too long for a path."""
    return (folder / text).resolve() if os.path.isdir(folder / text) else None


def _url_in(text: str, folder: Path) -> str:
    """A generator's file may have its key in front."""
    url = re.sub(r"^[\w.-]+=", "", text)
    return url if REMOTE.match(url) and not os.path.exists(folder / url) else ""


def _references(body: Any) -> Iterator[Reference]:
    def items(holder: Any, name: str) -> list[Any]:
        return holder[name] if isinstance(holder, dict) and isinstance(holder.get(name), list) else []

    def texts(listed: list[Any], field: str) -> list[Reference]:
        return [(listed, index, field) for index, item in enumerate(listed) if isinstance(item, str)]

    for name, field in _OF_BASES.items():
        yield from texts(items(body, name), field)
    for name in ("crds", "configurations", "patchesStrategicMerge"):
        yield from texts(items(body, name), _FOR_FILES)
    for generator in (*items(body, "configMapGenerator"), *items(body, "secretGenerator")):
        yield from texts(items(generator, "files"), _FOR_FILES) + texts(items(generator, "envs"), _FOR_FILES)
    with_paths = [item for name in ("patches", "patchesJson6902", "replacements") for item in items(body, name)]
    for item in (*with_paths, body.get("openapi") if isinstance(body, dict) else None):
        if isinstance(item, dict) and isinstance(item.get("path"), str):
            yield item, "path", _FOR_FILES


def _unpacked(url: str, field: str, target: Path, sources: Sources) -> Path:
    """The base or the file, within `target`."""
    shown = kustomize.without_logins(url)
    member = bundle.base_member(shown, field)
    try:
        archive = sources.bundled(member) or _fetched(url, field, sources)
    except SlipwayError as error:
        lacking = "slipway_bundle lacks it, so make the bundle again; and " if sources.bundle else ""
        raise SlipwayError(f"{shown}: {lacking}{error}") from None
    sources.taken[member] = archive
    unpack(archive, target)
    return target / str(_read(target / kustomize.FILE_NAMES[0])[field][0])


def _fetched(url: str, field: str, sources: Sources) -> Path:
    """kustomize takes just the files that are needed, and follows the remote bases of this one."""
    folder = sources.new_folder()
    try:
        kustomize.run(sources, "localize", "--no-verify", wrapping(url, field, sources), folder / "copy")
    except SlipwayError as error:
        if "missing ref" not in str(error) or "ref=" in url:
            raise
        # A build takes this one when none is named.
        return _fetched(f"{url}{'&' if '?' in url else '?'}ref=HEAD", field, sources)
    with tarfile.open(folder / "copy.tar", "w", dereference=True) as archive:
        archive.add(folder / "copy", ".")
    return folder / "copy.tar"
