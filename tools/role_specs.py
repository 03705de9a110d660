"""Writes each public role's meta/argument_specs.yml from the declaration of the variables."""

from __future__ import annotations

from pathlib import Path

import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.inventory import FIELDS

ROLES = Path(__file__).parents[1] / "roles"
# Those that matter most to each. The plan checks all variables, and takes them as people type them.
VARIABLES = {
    "worker": ("node_labels", "node_taints", "kubelet_args", "kubelet_config"),
    "edge": ("yurt_pool", "yurthub_form", "yurthub_args"),
    "control_plane": ("kubernetes_version", "api_sans", "apiserver_args"),
    "etcd": ("etcd_args",),
    "loadbalance": ("virtual_ip", "loadbalancer_port"),
}


def spec(role: str) -> str:
    summary = yaml.safe_load((ROLES / role / "meta/main.yml").read_text())["galaxy_info"]["description"]
    names = (f"slipway_{name}" for name in VARIABLES[role])
    main = {
        "short_description": summary,
        "description": "It reads the same variables as the playbook C(site). These matter most.",
        "options": {name: {"type": "raw", "description": FIELDS[name].metadata["help"]} for name in names},
    }
    return "---\n# Made by `make derive`.\n" + yaml.safe_dump({"argument_specs": {"main": main}}, sort_keys=False)


if __name__ == "__main__":
    for role in VARIABLES:
        (ROLES / role / "meta/argument_specs.yml").write_text(spec(role))
