"""The YAML that people write for a fleet. Errors give a line and never quote it, since it may hold a secret."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ....module_utils.errors import SlipwayError
from ... import bounded_yaml

_JSON_TAGS = {"__ansible_vault": "!vault", "__ansible_unsafe": "!unsafe"}


@dataclass(frozen=True)
class Tagged:
    """A value that only Ansible may interpret: one under `!vault` or `!unsafe`."""

    tag: str
    value: Any


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        _refuse_repeats(node)
        return node

    def tagged(self, node: yaml.Node) -> Tagged:
        if isinstance(node, yaml.MappingNode):
            return Tagged(node.tag, self.construct_mapping(node, deep=True))
        if isinstance(node, yaml.SequenceNode):
            return Tagged(node.tag, self.construct_sequence(node, deep=True))
        return Tagged(node.tag, node.value)


class _Dumper(yaml.SafeDumper):
    def tagged(self, data: Tagged) -> yaml.Node:
        if isinstance(data.value, dict):
            return self.represent_mapping(data.tag, data.value)
        if isinstance(data.value, list):
            return self.represent_sequence(data.tag, data.value)
        return self.represent_scalar(data.tag, data.value)


for _tag in _JSON_TAGS.values():
    _Loader.add_constructor(_tag, _Loader.tagged)
_Dumper.add_representer(Tagged, _Dumper.tagged)


def read_texts(path: Path, may_nest: Callable[[str], bool]) -> dict[str, Any]:
    """A map with its scalars as typed: YAML would make a number of the account 0123, and false of `no`.

    Where nothing was typed, the value is None.
    """
    with _reading(path) as stream:
        texts = {}
        for key, value in _pairs(stream):
            if isinstance(value, yaml.ScalarNode):
                texts[key.value] = _as_typed(value)
            elif may_nest(key.value):
                texts[key.value] = bounded_yaml.documents(stream, _TEXTS)[0][1][key.value]
            else:
                raise SlipwayError(f"line {key.start_mark.line + 1}: {key.value} must be text, not a list or a map")
        return texts


def _as_typed(scalar: Any) -> str | None:
    return None if not scalar.style and scalar.value in ("", "~", "null", "Null", "NULL") else scalar.value


_TEXTS = bounded_yaml.Dialect(_as_typed, depth=8, growth=100_000, repeatable=())


def read_variables(path: Path) -> dict[str, Any] | None:
    """None if it holds not even an empty map."""
    with _reading(path) as stream:
        if stream.startswith(b"$ANSIBLE_VAULT"):
            raise SlipwayError("it is encrypted as a whole; encrypt single values, with `ansible-vault encrypt_string`")
        _pairs(stream)
        return next((dict(each) for each in yaml.load_all(stream, _Loader) if each is not None), None)


def from_ansible_json(text: bytes) -> Any:
    def untagged(item: dict[str, Any]) -> Any:
        return next((Tagged(tag, item[key]) for key, tag in _JSON_TAGS.items() if item.keys() == {key}), item)

    return json.loads(text, object_hook=untagged)


def write(path: Path, value: Any) -> None:
    path.write_text(yaml.dump(value, Dumper=_Dumper, sort_keys=False), "utf-8")


def _pairs(stream: bytes) -> list[tuple[yaml.Node, yaml.Node]]:
    roots = [root for root in yaml.compose_all(stream, bounded_yaml.LOADER) if not root.tag.endswith(":null")]
    if not roots:
        return []
    if len(roots) > 1 or not isinstance(roots[0], yaml.MappingNode):
        raise SlipwayError("it must be one map, with lines such as `name: value`")
    _refuse_repeats(roots[0])
    return list(roots[0].value)


def _refuse_repeats(node: yaml.MappingNode) -> None:
    """The last would win without a word."""
    seen = set()
    for key, _value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise SlipwayError(
                f"line {key.start_mark.line + 1}: a name must be text; put a value that starts with {{{{ in quotes"
            )
        if key.value in seen and key.value != "<<":
            raise SlipwayError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
        seen.add(key.value)


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    content = b""
    try:
        if path.exists() and not path.is_file():  # reading a pipe would never end
            raise SlipwayError("it is not a regular file")
        content = path.read_bytes()
        with bounded_yaml.reading(content) as stream:
            yield stream
    except (ValueError, RecursionError):
        raise SlipwayError(f"{path.name}: it is not valid YAML.") from None
    except OSError as error:
        raise SlipwayError(f"{path.name}: {error.strerror}.") from None
    except SlipwayError as error:
        raise SlipwayError(f"{path.name}: {error}.{_pasted_space(content)}") from None


def _pasted_space(content: bytes) -> str:
    """Text from a web page or a chat has them, and they look like any other."""
    found = re.search(rb"(?m)(?:^ *-?|:)\xc2\xa0", content)
    line = found and content.count(b"\n", 0, found.end()) + 1
    return f" Line {line} has a no-break space; type a plain one." if line else ""
