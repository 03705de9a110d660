"""Calico's real manifest, as Slipway fills it in, before a real API server on loopback."""

import json

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts import network_releases
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs import networks
from ansible_collections.slipway.k8s.plugins.plugin_utils.settings.variables import ClusterSettings
from harness import control_plane, programs
from harness.lab import ROOT, call
from harness.manifests import objects_of

pytestmark = pytest.mark.full


def test_the_api_accepts_calico(tmp_path):
    release = programs.release("calico", "3.32")
    pinned = {"src": str(release / "calico.yaml"), "checksum": network_releases.pin("calico", release.name)[1]}
    objects = objects_of([pinned])
    filled = networks.fill_in(objects, ClusterSettings(network="calico", pod_cidr="10.77.0.0/16"))
    (tmp_path / "network.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": filled}))
    with control_plane.on_loopback(tmp_path) as plane:
        arguments = {"name": "calico", "manifests": [str(tmp_path / "network.json")], "wait": False}
        task = {"slipway.k8s.addons": {**arguments, "kubeconfig": str(plane.kubeconfig)}}
        (tmp_path / "apply.yml").write_text(
            yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}])
        )
        collections = f"ANSIBLE_COLLECTIONS_PATH={ROOT / 'collections'}"
        call("env", collections, str(ROOT / ".venv/bin/ansible-playbook"), str(tmp_path / "apply.yml"))
        live = json.dumps(plane.get("daemonset/calico-node", "--namespace=kube-system"))
    assert "10.77.0.0/16" in live
    assert "SKIP_CNI_BINARIES" in live
