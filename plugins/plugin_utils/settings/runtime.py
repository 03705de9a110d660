"""The entries of `slipway_containerd_config` and `slipway_runtime_classes`."""

from __future__ import annotations

import difflib
import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils import containerd_config as config
from ...module_utils import layout
from ...module_utils.components.pieces import registries
from ...module_utils.containerd_config import HANDLERS, IMAGES, RUNC_TYPE, RUNTIME, Key
from . import values

REGISTRIES = "use slipway_registries, which keeps passwords out of every output"
# What the rest of the node depends on -> the way to change it, and the value that agrees with Slipway's.
RESERVED: dict[Key, tuple[str, Any]] = {
    ("root",): ("use slipway_containerd_data_dir", None),
    ("state",): ("", "/run/containerd"),
    ("required_plugins",): ("", None),
    ("grpc", "address"): ("", layout.RUNTIME_SOCKET),
    ("plugins", "io.containerd.server.v1.grpc", "address"): ("", layout.RUNTIME_SOCKET),
    (*IMAGES, "pinned_images", "sandbox"): ("use slipway_pause_image", None),
    (*IMAGES, "registry", "config_path"): (REGISTRIES, registries.HOSTS_DIR),
    **{(*IMAGES, "registry", name): (REGISTRIES, None) for name in ("auths", "configs", "mirrors")},
    (*RUNTIME, "enable_selinux"): ("use slipway_confine_pods", None),
    (*RUNTIME, "cni", "bin_dir"): ("", layout.CNI_BIN_DIR),
    (*RUNTIME, "cni", "bin_dirs"): ("", [layout.CNI_BIN_DIR]),
    (*RUNTIME, "cni", "conf_dir"): ("", layout.CNI_CONFIG_DIR),
    (*HANDLERS, "runc", "runtime_type"): ("use slipway_runtime_classes", RUNC_TYPE),
    (*HANDLERS, "runc", "options", "BinaryName"): ("use slipway_runtime_classes", layout.binary("runc")),
    (*HANDLERS, "runc", "options", "Root"): ("", ""),
    (*HANDLERS, "runc", "options", "SystemdCgroup"): ("the kubelet needs it to be true", True),
}
SECRET = r"(?i)password|auth|authorization|identitytoken"
# containerd hands these to runc's shim unread, and that passes over any other.
RUNC_OPTIONS = {
    **dict.fromkeys(("BinaryName", "CriuImagePath", "CriuPath", "CriuWorkPath", "Root", "ShimCgroup"), str),
    **dict.fromkeys(("NoNewKeyring", "NoPivotRoot", "SystemdCgroup"), bool),
    **dict.fromkeys(("IoGid", "IoUid"), int),
}
# In these tables, a name has dots of its own.
DOTTED = (("timeouts",), ("stream_processors",))
PLUGIN = r"io\.containerd\.[\w.-]+?\.v\d+\.[\w-]+"
# Docker's packages ship a file that disables the first.
CRI_PLUGINS = r"cri|io\.containerd\.(grpc\.v1\.cri|cri\.v1\.(runtime|images))"
CLASS_KEYS = ("binary", "type", "options")


def parse_config(value: Any) -> dict[str, Any]:
    """Nested, and with the names of containerd 2."""
    keys: dict[Key, Any] = {}
    for written, item in _leaves({} if values.is_off(value) else _document(value)):
        key = config.modern(written)
        # Slipway writes the version that the node's containerd needs.
        if key != ("version",) and not _is_slipways(key, item, config.spelled(written)):
            values.expect(keys.setdefault(key, item) == item, f"given {config.spelled(key)} only once, by either name")
        if [name.lower() for name in key] == ["disabled_plugins"]:
            _check_disabled(item)
    nested: dict[str, Any] = {}
    for key, item in sorted(keys.items()):
        table = nested
        for name in key[:-1]:
            table = table.setdefault(name, {})
            values.expect(isinstance(table, dict), f"given {name} as a value or as a table, not as both")
        table[key[-1]] = item
    for key, item in keys.items():
        if key[:-3] == HANDLERS and key[-2] == "options":
            is_runc = key[-3] == "runc" or keys.get((*key[:-2], "runtime_type")) == RUNC_TYPE
            _check_runc_options({key[-1]: item} if is_runc else {})
    return nested


def _document(value: Any) -> dict[str, Any]:
    """A map, or the text of a config.toml."""
    if not (isinstance(value, str) and re.match(r"""(\s*#.*\n)*\s*(\[|[\w."' -]+=)""", value)):
        return values.mapping(value)
    try:
        return dict(values.plain(tomllib.loads(value)))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it must be a map, or valid TOML: {error}") from None


def _leaves(table: Mapping[str, Any], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, item in table.items():
        key = _extended(above, name.strip())
        if isinstance(item, Mapping):
            yield from _leaves(item, key)
        else:
            values.expect(_is_toml(item), f"given a value for {config.spelled(key)}: TOML has no null")
            yield key, item


def _extended(key: Key, dotted: str) -> Key:
    """Dots separate names, as in TOML. A plugin's name is known without its quotes."""
    whole = r"[^\"'].*" if key in DOTTED else PLUGIN if key == ("plugins",) else "(?!)"
    found = re.fullmatch(rf"""(?:"([^"]+)"|'([^']+)'|({whole}|[^."']+))(?:\.(.+))?""", dotted)
    if not found or not dotted.isprintable():
        raise ValueError(f"it must have keys that TOML takes, which {dotted!r} is not")
    key = (*key, found[1] or found[2] or found[3])
    return _extended(key, found[4]) if found[4] else key


def _is_toml(value: Any) -> bool:
    if isinstance(value, (list, Mapping)):
        return all(map(_is_toml, value.values() if isinstance(value, Mapping) else value))
    return math.isfinite(value) if isinstance(value, float) else value is not None


def _is_slipways(key: Key, value: Any, shown: str) -> bool:
    """Whether it only repeats what Slipway sets. containerd 2 takes a key in either case."""
    lowered = tuple(name.lower() for name in key)
    if "registry" in lowered and any(re.fullmatch(SECRET, name) for name in key):
        raise ValueError(f"it holds a registry's login, in {values.without_login(shown)}; {REGISTRIES}")
    for reserved, (way, same) in RESERVED.items():
        if key == reserved and value == same:
            return True
        if all(own == name.lower() for own, name in zip(lowered, reserved, strict=False)):
            values.expect(len(key) >= len(reserved), f"given a map for {shown}")
            raise ValueError(f"Slipway sets {values.without_login(shown)} itself" + (f"; {way}" if way else ""))
    return False


def _check_disabled(plugins: Any) -> None:
    values.expect(isinstance(plugins, list), "given a list for disabled_plugins")
    if needed := [name for name in plugins if re.fullmatch(CRI_PLUGINS, str(name))]:
        raise ValueError(f"disabled_plugins has {needed[0]}, through which the kubelet runs every pod. Take it out")


def _check_runc_options(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name not in RUNC_OPTIONS:
            nearest = difflib.get_close_matches(name, RUNC_OPTIONS, 1, 0)[0]
            raise ValueError(f"{RUNC_TYPE} would ignore the option {name}. The nearest is {nearest}")
        kinds: dict[type, str] = {str: "text", bool: "true or false", int: "a number"}
        kind = kinds[RUNC_OPTIONS[name]]
        values.expect(kinds.get(type(value)) == kind, f"given {kind} for {name}")


def parse_classes(value: Any) -> dict[str, dict[str, Any]]:
    """Each has all of CLASS_KEYS."""
    classes = {}
    for name, settings in sorted(({} if values.is_off(value) else values.mapping(value)).items()):
        try:
            classes[name] = _class(name, {"binary": settings} if isinstance(settings, str) else settings or {})
            values.expect(settings is not False, "left out of the map, and not false")
        except ValueError as error:
            raise ValueError(f"for {name}, {error}") from None
    return classes


def _class(name: str, value: Any) -> dict[str, Any]:
    is_label = re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name)
    values.expect(is_label, "named with at most 63 lower-case letters, digits and inner hyphens")
    values.expect(name != "runc", "named otherwise: that is the default handler, which needs no class")
    given = values.entry(value, CLASS_KEYS)
    kind = values.field(given, "type", _type, RUNC_TYPE)
    binary = values.field(given, "binary", values.text, name if kind == RUNC_TYPE else "")
    options = dict(sorted(values.field(given, "options", values.mapping, {}).items()))
    values.expect(_is_toml(options), "given a value for each option: TOML has no null")
    if kind == RUNC_TYPE:
        values.expect(re.fullmatch(r"/\S+|[\w.+-]+", binary), "given a program's name or absolute path as its binary")
        values.expect("BinaryName" not in options, "given its program as binary, and not as BinaryName")
        _check_runc_options(options)
    else:
        values.expect(re.fullmatch(r"(/\S+)?", binary), "given the absolute path of its shim as binary, or none")
    return {"binary": binary, "type": kind, "options": options}


def _type(value: Any) -> str:
    values.expect(
        re.fullmatch(r"([\w-]+\.)+[\w-]+\.v\d+", values.text(value)), "a shim's, such as io.containerd.runsc.v1"
    )
    return values.text(value)
