"""`slipway_admission`: an AdmissionConfiguration."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ....module_utils.components.pieces.api_documents import CONFIG_GROUP, POD_SECURITY
from .. import values
from . import pod_security
from .forms import HEADER, Document
from .schema import Fields, checked, one_of, repeated, text

# The API server does not start with one of these that has no configuration.
CONFIGURED = ("EventRateLimit", "ImagePolicyWebhook")


def _name(value: Any) -> str:
    values.expect(re.fullmatch(r"[A-Za-z0-9]+", text(value)), "the name of one plugin, such as EventRateLimit")
    values.expect(value != "AlwaysDeny", "another plugin, since AlwaysDeny refuses every change to the cluster")
    return str(value)


def _count(value: Any) -> int:
    return int(values.whole(1, 2**31 - 1).parse(value))


def _configuration(value: Any) -> dict[str, Any]:
    values.expect(isinstance(value, dict), "a map")
    return dict(value)


_LIMIT = Fields(
    {
        "type": one_of("Server", "Namespace", "User", "SourceAndObject"),
        "qps": _count,
        "burst": _count,
        "cacheSize": values.whole(0, 2**31 - 1).parse,
    },
    ("type", "qps", "burst"),
)
_KNOWN = {
    POD_SECURITY: pod_security.DOCUMENT,
    "EventRateLimit": Document(
        "Configuration", ("eventratelimit.admission.k8s.io/v1alpha1",), Fields({"limits": [_LIMIT]}, ("limits",))
    ),
}
_PLUGIN = Fields({"name": _name, "path": values.text, "configuration": _configuration}, ("name",))


def _plugin(value: Any) -> dict[str, Any]:
    """A plugin that takes no configuration may be given by its name alone."""
    plugin = checked({"name": value} if isinstance(value, str) else value, _PLUGIN)
    plugin = {key: item for key, item in plugin.items() if item}
    name, inline = plugin["name"], plugin.get("configuration")
    if inline and "path" in plugin:
        raise ValueError(f"{name} has both a path and a configuration, and the path would be ignored")
    if name in CONFIGURED and len(plugin) == 1:
        raise ValueError(f"{name} needs a configuration or a path")
    if inline and (document := _KNOWN.get(name)):
        header = dict(zip(HEADER, (document.api_versions[0], document.kind), strict=True))
        plugin["configuration"] = {**header, **values.field(plugin, "configuration", document.body_of)}
    return plugin


def _faults(body: dict[str, Any]) -> Iterator[str]:
    for name in repeated(plugin["name"] for plugin in body["plugins"]):
        yield f"{name} comes twice, and only the first would count"


DOCUMENT = Document(
    "AdmissionConfiguration",
    (f"{CONFIG_GROUP}/v1", "apiserver.k8s.io/v1alpha1"),
    Fields({"plugins": [_plugin]}, ("plugins",), _faults),
)
