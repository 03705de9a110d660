"""containerd's configuration as flat keys: their names in each version, and their text as TOML.

Slipway holds every key by its name in containerd 2, and gives 1.7 its own names only in the file.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

Key = tuple[str, ...]

CRI = ("plugins", "io.containerd.grpc.v1.cri")
RUNTIME = ("plugins", "io.containerd.cri.v1.runtime")
IMAGES = ("plugins", "io.containerd.cri.v1.images")
HANDLERS = (*RUNTIME, "containerd", "runtimes")
DEFAULT_HANDLER = (*RUNTIME, "containerd", "default_runtime_name")
RUNC_TYPE = "io.containerd.runc.v2"
# With a handler's name, the label of the Nodes that have it.
HANDLER_LABEL = "runtime.slipway.k8s/"
# 1.7 has one CRI plugin. In 2, these of its keys stay there, those go to the images' plugin, and the rest to RUNTIME.
OF_SERVER = (
    *("disable_tcp_service", "enable_tls_streaming", "x509_key_pair_streaming"),
    *("stream_idle_timeout", "stream_server_address", "stream_server_port"),
)
OF_IMAGES = (
    *("image_decryption", "image_pull_progress_timeout", "image_pull_with_sync_fs", "max_concurrent_downloads"),
    *("registry", "stats_collect_period"),
)
OF_SNAPSHOTS = ("disable_snapshot_annotations", "discard_unpacked_layers", "snapshotter")
# The start of a key in 1.7, and in 2. The first that fits counts.
RENAMED: tuple[tuple[Key, Key], ...] = (
    *(((*CRI, name), (*CRI, name)) for name in OF_SERVER),
    *(((*CRI, name), (*IMAGES, name)) for name in OF_IMAGES),
    *(((*CRI, "containerd", name), (*IMAGES, name)) for name in OF_SNAPSHOTS),
    ((*CRI, "sandbox_image"), (*IMAGES, "pinned_images", "sandbox")),
    (CRI, RUNTIME),
    (("plugins", "io.containerd.monitor.v1.cgroups"), ("plugins", "io.containerd.monitor.task.v1.cgroups")),
    (("plugins", "io.containerd.internal.v1.restart"), ("plugins", "io.containerd.monitor.container.v1.restart")),
)


def is_second(version: str) -> bool:
    return not version.startswith("1.")


def starts(key: Key, start: Key) -> bool:
    return key[: len(start)] == start


def modern(key: Key) -> Key:
    key = next(((*new, *key[len(old) :]) for old, new in RENAMED if starts(key, old)), key)
    return (*key[:-1], "sandboxer") if key[:-2] == HANDLERS and key[-1] == "sandbox_mode" else key


def for_version(key: Key, version: str) -> Key:
    if is_second(version):
        return key
    key = (*key[:-1], "sandbox_mode") if key[:-2] == HANDLERS and key[-1] == "sandboxer" else key
    return next(((*old, *key[len(new) :]) for old, new in RENAMED if starts(key, new)), key)


def flat(config: Mapping[str, Any], above: Key = ()) -> dict[Key, Any]:
    """Sorted, so that the order of an inventory restarts nothing."""
    keys: dict[Key, Any] = {}
    for name, value in sorted(config.items(), key=lambda item: (isinstance(item[1], Mapping), item[0])):
        keys.update(flat(value, (*above, name)) if isinstance(value, Mapping) else {(*above, name): value})
    return keys


def of_classes(classes: Mapping[str, Mapping[str, Any]]) -> dict[Key, Any]:
    """The handlers of slipway_runtime_classes. A `binary` is what runc's shim runs, or else the shim itself."""
    handlers = {}
    for name, each in sorted(classes.items()):
        handler = {"runtime_type": each["type"], "options": each["options"]}
        if each["type"] == RUNC_TYPE:
            handler["options"] = {"BinaryName": each["binary"], "SystemdCgroup": True, **each["options"]}
        elif each["binary"]:
            handler["runtime_path"] = each["binary"]
        handlers[name] = handler
    return flat(handlers, HANDLERS)


def program_of(runtime_class: Mapping[str, Any]) -> str:
    """A path, or a name to look for."""
    return str(runtime_class["binary"] or "containerd-shim-{}-{}".format(*runtime_class["type"].split(".")[-2:]))


def spelled(key: Key) -> str:
    return ".".join(name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _value(name) for name in key)


def text(keys: Mapping[Key, Any], version: str, comments: Mapping[Key, str] | None = None) -> str:
    """A comment stands above its key, or above its table."""
    notes = {for_version(key, version): f"# {comment}\n" for key, comment in (comments or {}).items()}
    tables: dict[Key, str] = {(): f"version = {3 if is_second(version) else 2}\n"}
    for key, value in ((for_version(key, version), value) for key, value in keys.items()):
        table = tables.get(key[:-1]) or f"{notes.get(key[:-1], '')}[{spelled(key[:-1])}]\n"
        tables[key[:-1]] = f"{table}{notes.get(key, '')}{spelled(key[-1:])} = {_value(value)}\n"
    return "\n".join(tables.values())


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{spelled((name,))} = {_value(item)}" for name, item in sorted(value.items())) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    # TOML's strings are JSON's, without surrogate pairs and without a bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def keys_in(dump: str) -> Iterator[Key]:
    """The tables and keys in what containerd prints, where each has a line of its own. Hosts have no TOML library."""
    name, table = r"""(?:[\w-]+|"[^"]*"|'[^']*')""", ()
    for header, key in re.findall(rf"(?m)^ *(?:\[\[?({name}(?:\.{name})*)\]\]?$|({name}) = )", dump):
        parts: Any = tuple(part.strip("\"'") for part in re.findall(name, header or key))
        table = parts if header else table
        yield table if header else (*table, *parts)
