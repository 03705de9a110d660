"""Prints docs/variables.md from the declaration of the variables."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.fleet import FleetSettings
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import (
    PREFIX,
    ClusterSettings,
    HostSettings,
)

INTRODUCTION = """\
# Variables

<!-- Made by `make derive` from plugins/plugin_utils/settings/variables.py. -->

Set them wherever Ansible takes variables. An unknown `slipway_` name is refused with the nearest known one.

| Type | Written as |
|---|---|
| Any | Also as text, as surveys give it: `"true"`, `"6443"`. An empty text means unset. |
| version | `"1.34.3"` or `v1.34.3` |
| duration | `90`, `45s`, `1m30s`, `2h`, `7d` |
| list | A YAML list, or items separated by commas or lines |
| path | On the controller. A relative one is looked for beside the inventory, then in the current folder. |
| document | A Kubernetes document as a map, as text, or as a path on the controller. `false` undoes it. |
| ranges | One range, or an IPv4 and an IPv6 one: `10.244.0.0/16,fd00:10:244::/56` |
| command | A list of words, or one line with shell-style quotes. No shell runs it. |
| secret | Never shown in output or reports. Keep it in Ansible Vault. |
| flags | A map from flag to value, such as `{event-ttl: 2h}`. A list is joined with commas; null removes a default. |

Reports and bundles with a relative path go to the current folder.

*Fixed* marks those that cannot change once the cluster exists.
"""


def page() -> str:
    sections = {"Cluster": ClusterSettings, "Host": HostSettings, "Fleet": FleetSettings}
    return "\n".join([INTRODUCTION, *(_section(title, settings) for title, settings in sections.items())])


def _section(title: str, settings: Any) -> str:
    rows = "".join(map(_row, dataclasses.fields(settings)))
    return f"## {title}\n\n{settings.__doc__}\n\n| Variable | Type | Default | Meaning |\n|---|---|---|---|\n{rows}"


def _row(field: Any) -> str:
    default = field.default_factory()
    default = int(default) if isinstance(default, float) else default
    shown = "" if default in (None, "", [], {}) else f"`{default if isinstance(default, str) else json.dumps(default)}`"
    meaning = field.metadata["help"] + (" *Fixed.*" if field.metadata["fixed"] else "")
    return f"| `{PREFIX}{field.name}` | {field.metadata['kind'].name} | {shown} | {meaning} |\n"


if __name__ == "__main__":
    print(page(), end="")
