"""The operator's Corefile text, cut into plugins and server blocks where CoreDNS would cut it.

Only its outline is read: what a plugin is given stays as it was written. A ValueError says what is wrong.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from . import dns_names

# A comment, a quoted word, a quote that is never closed, or a word.
TOKEN = re.compile(r'#[^\n]*|"(?:\\.|[^"\\])*"|"|[^\s#]+', re.DOTALL)
SETS_ITSELF = "Slipway sets that itself"
# A plugin -> why the text cannot have it.
RESERVED = {
    **dict.fromkeys(("bind", "health", "ready", "prometheus"), SETS_ITSELF),
    "reload": "running servers would load a change before it has been tried",
    "pprof": "it opens a port that nothing guards",
    "tls": "the DNS Service speaks plain DNS",
}


@dataclass(frozen=True)
class Entry:
    """A plugin with its arguments, or a server block."""

    # Those before its brace.
    words: tuple[str, ...]
    text: str
    # What is between its braces, if it has any.
    body: str | None

    @property
    def name(self) -> str:
        return self.words[0]


@dataclass(frozen=True)
class Block:
    zones: tuple[str, ...]
    plugins: tuple[Entry, ...]


@dataclass(frozen=True)
class Extra:
    # For the main server block.
    plugins: tuple[Entry, ...]
    blocks: tuple[Block, ...]
    snippets: tuple[Entry, ...]


def tidied(text: str) -> str:
    """Without the byte order mark and the line ends that an editor or a browser may have given it."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").strip()


@functools.lru_cache(maxsize=8)
def parse(text: str) -> Extra:
    text = tidied(text)
    if odd := re.search(r"[\x00-\x08\x0b-\x1f\x7f]", text):
        raise ValueError(f"it has the control character {odd[0]!r}")
    plugins: list[Entry] = []
    blocks, snippets = [], []
    for entry in entries(text):
        if entry.body is not None and entry.name.startswith("("):
            _plugins(entry.body)
            snippets.append(entry)
        # No plugin has such a character in its name.
        elif re.search(r"[.:/]", entry.name):
            if entry.body is None:
                raise ValueError(f"{entry.name} must be a plugin, or be followed on its line by a block in braces")
            zones = (zone for word in entry.words for key in word.split(",") if key for zone in _zones(key))
            blocks.append(Block(tuple(dict.fromkeys(zones)), _plugins(entry.body)))
        elif entry.name == "kubernetes":
            raise ValueError(f"it cannot have the plugin kubernetes: {SETS_ITSELF}")
        else:
            plugins += _plugins(entry.text)
    return Extra(tuple(plugins), tuple(blocks), tuple(snippets))


def _plugins(text: str) -> tuple[Entry, ...]:
    found = tuple(entries(text))
    for entry in found:
        if entry.name in RESERVED:
            raise ValueError(f"it cannot have the plugin {entry.name}: {RESERVED[entry.name]}")
    return found


def _zones(key: str) -> list[str]:
    """The port that clients know is 53. The server's own differs from mode to mode."""
    zone = key.removeprefix("dns://").removesuffix(":53")
    if zone in (".", ""):
        raise ValueError("the block for '.' is Slipway's, so write its plugins without a block around them")
    if "://" in zone or re.search(r":[0-9]+$", zone):
        raise ValueError(f"the block {key} must be for plain DNS, with no port or with 53")
    return dns_names.zones_of(zone)


def entries(text: str) -> Iterator[Entry]:
    tokens = [token for token in TOKEN.finditer(text) if not token[0].startswith("#")]
    first, depth = 0, 0
    for at, token in enumerate(tokens):
        word = _word(token)
        depth += (word == "{") - (word == "}")
        if token[0] == '"' or depth < 0 or (word == "{" and at == first):
            line = text[text.rfind("\n", 0, token.start()) + 1 :].partition("\n")[0].strip()
            raise ValueError(f"it has a stray {token[0]} in the line {line!r}")
        is_last = at + 1 == len(tokens) or "\n" in text[token.end() : tokens[at + 1].start()]
        if is_last and not depth:
            yield _entry(text, tokens[first : at + 1])
            first = at + 1
    if depth:
        raise ValueError(f"the brace after {tokens[first][0]} is never closed")


def _word(token: re.Match[str]) -> str:
    """To CoreDNS, a brace in quotes is a brace too."""
    return token[0][1:-1] if token[0].startswith('"') else token[0]


def _entry(text: str, tokens: list[re.Match[str]]) -> Entry:
    words = [_word(token) for token in tokens]
    own = text[tokens[0].start() : tokens[-1].end()]
    if "{" not in words:
        return Entry(tuple(words), own, None)
    if words[-1] != "}":
        raise ValueError(f"{tokens[-1][0]} must not be on the line of the brace that closes {words[0]}")
    brace = words.index("{")
    return Entry(tuple(words[:brace]), own, text[tokens[brace].end() : tokens[-1].start()])
