"""The entries of `slipway_files`."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.host.system.files import STATE_DIR
from . import values
from .roles import HOST_ROLES, role_named

KEYS = ("dest", "src", "content", "mode", "owner", "roles", "secret")
NOT_FOR_FILES = ("/proc/", "/sys/", "/dev/", f"{STATE_DIR}/")
# YAML reads 0644 as the number 420. These are more likely modes without their zero than the odd ones they stand for.
WITHOUT_ZERO = (400, 440, 444, 500)
ACCOUNT = r"(?:[A-Za-z_][\w.-]*\$?|[0-9]{1,9})"


@dataclass(frozen=True)
class Placed:
    dest: str
    roles: frozenset[str]
    src: str = ""
    # Bytes that are not UTF-8 are held as surrogates. For a `src`, it is None until that has been read.
    content: str | None = field(default=None, repr=False)
    mode: int | None = None
    owner: str = ""
    secret: bool = False

    @property
    def is_secret(self) -> bool:
        # Without its NULs, UTF-16 reads as ASCII. PowerShell saves a command's output so.
        return self.secret or "PRIVATE KEY" in (self.content or "").replace("\0", "")

    def holds(self, text: str) -> bool:
        """As it is, or as a string of JSON."""
        bare = text.strip()
        return bool(bare) and any(form in (self.content or "") for form in (bare, json.dumps(bare)[1:-1]))

    @property
    def permissions(self) -> int:
        return self.mode if self.mode is not None else 0o600 if self.is_secret else 0o644


def parse(value: Any) -> Placed:
    given = values.entry(value, KEYS)
    values.expect("dest" in given, "a map with a dest")
    values.expect(("src" in given) != ("content" in given), "given either a src, or a content that is not empty")
    source = values.field(given, "src", values.text, "")
    destination = values.field(given, "dest", values.text)
    if source and destination.endswith("/"):
        destination += posixpath.basename(source)
    roles = frozenset(values.field(given, "roles", values.list_of(role_named), HOST_ROLES))
    values.expect(roles, "given at least one role, or no `roles` at all")
    return Placed(
        values.field({"dest": destination}, "dest", _destination),
        roles,
        source,
        values.field(given, "content", _content),
        values.field(given, "mode", _mode),
        values.field(given, "owner", _owner, ""),
        values.field(given, "secret", values.boolean, False),
    )


def _destination(path: str) -> str:
    is_file = path.startswith("/") and posixpath.basename(path) not in ("", ".", "..")
    values.expect(is_file, "the absolute path of a file")
    plain = "/" + posixpath.normpath(path).lstrip("/")
    values.expect(not f"{plain}/".startswith(NOT_FOR_FILES), f"outside {', '.join(NOT_FOR_FILES)}")
    return plain


def _content(value: Any) -> str:
    if isinstance(value, (Mapping, list)):
        return json.dumps(values.plain(value), indent=2) + "\n"
    text = values.plain(value)
    values.expect(isinstance(text, str), "text in quotes, or a map or a list, which is written as JSON")
    return str(text)


def _mode(value: Any) -> int:
    expected = 'up to "0777", in quotes, such as "0640"'
    if isinstance(value, int) and not isinstance(value, bool):
        values.expect(0 <= value <= 0o777 and value not in WITHOUT_ZERO, expected)
        return int(value)
    values.expect(re.fullmatch(r"(0o?)?[0-7]{3}", str(value).strip()), expected)
    return int(str(value).strip()[-3:], 8)


def _owner(value: Any) -> str:
    owner = str(value).strip()
    values.expect(re.fullmatch(f"{ACCOUNT}(:{ACCOUNT})?", owner, re.ASCII), "`user` or `user:group`")
    return "" if set(owner.split(":")) <= {"root", "0"} else owner
