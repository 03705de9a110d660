"""The values that an archive must not hold: those of a host's own files, and those within a secret text."""

from __future__ import annotations

import base64
import contextlib
import glob
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from ... import layout
from ...components import backup_schedule, runtime
from ...host.reconcile import ledger
from ...kube.api.objects import Json
from .scrubbing import named_values

LARGEST = 1 << 20
# A shorter part of a secret text is likelier an ordinary word, and hiding it everywhere would show which.
SHORTEST_PART = 8
KEYS = (
    f"{layout.PKI_DIR}/**/*.key",
    f"{layout.KUBELET_DIR}/pki/*.key",
    f"{layout.KUBELET_DIR}/pki/*.pem",
    f"{layout.HUB_DIR}/pki/*.pem",
)
# Their secrets are the values that are named so.
SETTINGS = (f"{layout.CONFIG_DIR}/*.conf", f"{layout.ENCRYPTION_CONFIG}*", f"{layout.HUB_DIR}/*.conf")
LOGINS = (runtime.LOGINS, runtime.PROXY)
_PEM = re.compile(r"-----BEGIN ([A-Z0-9 ]{1,40})-----([A-Za-z0-9+/=\s]*)(?:-----END [A-Z0-9 ]{1,40}-----)?")


def on_host() -> Iterator[str]:
    for text in _read(*KEYS):
        yield from _keys_in(text)
    yield from of_settings(*SETTINGS, *LOGINS)
    yield from _read(backup_schedule.PASSPHRASE)
    # A file stays on its host when slipway_files is unset, and the controller then knows nothing of it.
    with contextlib.suppress(Exception):  # the ledger may be in any state
        entry = ledger.load("files")
        private = [path for path in (entry.files if entry else ()) if _is_private(path)]
        yield from [part for text in _read(*map(glob.escape, private)) for part in within(text)]


def of_settings(*patterns: str) -> Iterator[str]:
    """Of files such as kubeconfigs, which hold their keys in base64."""
    for value in (value for text in _read(*patterns) for value in named_in(text)):
        keys = []
        with contextlib.suppress(ValueError):
            keys = _keys_in(base64.b64decode(value).decode())
        yield from keys or [value]


def named_in(text: str) -> Iterator[str]:
    for value in named_values(text):
        yield from {value, unquote(value), re.sub(r"\\(.)", r"\1", value)}


def within(text: str) -> Iterator[str]:
    """A secret text, and the parts of it that a program may quote alone. The form of a PEM key gives it away."""
    rest = _PEM.sub("", text).strip()
    words = (word for word in re.findall(r"[^\s,;:=\"'@/]+", rest) if _is_unlike_a_word(word))
    return (part for part in {rest, *words, *named_in(rest)} if len(part) >= SHORTEST_PART)


def of_secrets(bodies: Iterable[Json]) -> Iterator[str]:
    """Of those objects that are Secrets."""
    for body in (body for body in bodies if body.get("kind") == "Secret"):
        texts = {key: str(value) for key, value in (body.get("stringData") or {}).items()}
        for key, value in (body.get("data") or {}).items():
            with contextlib.suppress(ValueError, TypeError):
                raw = base64.b64decode(value)
                texts[key] = value if "\ufffd" in (text := raw.decode(errors="replace")) else text
        # Beside their token, these hold only names that logs are full of.
        if body.get("type") in ("kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"):
            texts = {key: text for key, text in texts.items() if key in ("token", "token-secret")}
        yield from (part for text in texts.values() for part in within(text))


def _keys_in(text: str) -> list[str]:
    return [body.strip() for label, body in _PEM.findall(text) if "PRIVATE KEY" in label]


def _is_unlike_a_word(word: str) -> bool:
    is_long = len(word) >= 20 and not re.fullmatch(r"[a-z._-]+", word)
    return is_long or (any(map(str.isdigit, word)) and any(map(str.isalpha, word)))


def _is_private(path: str) -> bool:
    return os.path.isfile(path) and not os.stat(path).st_mode & 0o004


def _read(*patterns: str) -> Iterator[str]:
    paths = (path for pattern in patterns for path in glob.glob(pattern, recursive=True))
    for path in filter(os.path.isfile, paths):
        with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            yield file.read(LARGEST)
