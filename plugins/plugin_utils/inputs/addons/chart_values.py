"""A chart's values: maps and files merged as Helm merges them, and which of them are secret."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ansible.errors import AnsibleError

from ....module_utils.errors import SlipwayError
from ....module_utils.kube.api.objects import Json
from ....module_utils.kube.api.scalars import LETTERS
from ....module_utils.kube.charts.secrecy import HIDDEN, SHORTEST, evident, forms_of
from ... import bounded_yaml, manifest_text
from .. import manifests
from ..vaults import opened
from .sources import Sources

_TO_ESCAPE = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True, repr=False)
class Values:
    merged: Json
    secrets: tuple[str, ...]
    secret_paths: list[list[str]]


def read(layers: Iterable[Any], sources: Sources, vaulted: Iterable[str]) -> Values:
    """A later layer wins. `vaulted` are the texts that the inventory's own maps may hold."""
    merged: Json = {}
    secrets = set(vaulted)
    for layer in layers:
        maps = [manifests.plain(layer, "values")] if isinstance(layer, Mapping) else _of_file(layer, sources, secrets)
        for each in maps:
            merged = _merged(merged, each)
    secrets = {each.strip() for each in secrets} - {""}
    used, paths, told = set[str](), set[tuple[str, ...]](), evident(merged)
    for path, text in _texts(merged):
        held = {each for each in secrets if each == text.strip() or (len(each) >= SHORTEST and each in text)}
        # A filter may have changed a secret beyond recognition, but its key still tells.
        if text.strip() and text in told:
            held.add(text.strip())
        used.update(each for each in held if len(each) >= SHORTEST)
        paths.update([path] if held else [])
    return Values(merged, tuple(sorted(used)), sorted(map(list, paths)))


def as_text(merged: Json) -> str:
    """For Helm, which reads it as YAML. That has no surrogate pairs, and takes some characters only if escaped."""
    text = json.dumps(merged, ensure_ascii=False)
    return _TO_ESCAPE.sub(lambda found: f"\\u{ord(found.group()):04x}", text)


def hidden(text: str, secrets: Iterable[str]) -> str:
    """Also where a secret is quoted, encoded, or cut into lines."""
    given = set(secrets) - {""}
    lines = (line.strip() for secret in given for line in secret.splitlines())
    forms = given | {form for form in (*forms_of(given), *lines) if len(form) >= SHORTEST}
    return re.sub("|".join(map(re.escape, sorted(forms, key=len, reverse=True))), HIDDEN, text) if forms else text


def _of_file(name: str, sources: Sources, secrets: set[str]) -> list[Json]:
    path = manifests.located(name.strip(), sources.locate)
    try:
        content = manifests.file_content(path)
        if len(content) > manifests.MAX_BYTES:
            raise SlipwayError(f"it is larger than {manifests.MAX_BYTES // 2**20} MiB")
        decrypted = opened(content, sources.vaults)
        content = content if decrypted is None else decrypted
        # Only by its name: values often hold templates that are meant for Helm.
        if path.suffix.lower() == ".j2":
            text = manifest_text.text_of(content)
            secrets.update(sources.vaulted_in(text))
            content = manifests.encoded(manifests.rendered(sources.render, text, {}, is_secret=True))
        maps = _maps(content, sources, secrets)
    except AnsibleError:
        raise SlipwayError(f"{path}: it is encrypted, and no vault password of this run opens it") from None
    except SlipwayError as error:
        raise SlipwayError(f"{path}: {error}") from None
    except OSError as error:
        raise SlipwayError(f"{path}: {error.strerror}") from None
    if decrypted is not None:
        secrets.update(text for _path, text in _texts(maps))
    return maps


def _maps(content: bytes, sources: Sources, secrets: set[str]) -> list[Json]:
    def scalar(event: Any) -> Any:
        if not (event.tag or event.style) and event.value in LETTERS:
            return LETTERS[event.value]
        if event.tag != "!vault":
            return manifest_text.scalar(event)
        if (decrypted := opened(event.value.encode(), sources.vaults)) is None:
            raise bounded_yaml.refusal(event, "the value under !vault is not encrypted")
        secrets.add(text := decrypted.decode(errors="replace"))
        return text

    documents = manifest_text.parse(content, scalar=scalar, tags=("!vault",), way="name it .j2")
    for line, document in documents:
        if not isinstance(document, dict | None):
            raise SlipwayError(f"line {line}: values must be a map")
    return [document for _line, document in documents if document]


def _merged(below: Json, above: Json) -> Json:
    """A null stays, since it tells Helm to drop the chart's default."""
    both = {key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict)}
    return {**below, **{key: _merged(below[key], value) if key in both else value for key, value in above.items()}}


def _texts(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text or number, after the keys that lead to it or to its list."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, (*path, name))
    elif isinstance(value, list):
        yield from ((path, text) for item in value for _path, text in _texts(item, path))
    elif value is not None and not isinstance(value, bool):
        yield path, str(value)
