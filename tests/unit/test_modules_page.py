"""The lab runs the examples on the modules' own pages, so the manual must show just those."""

import importlib
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/modules.md"


@pytest.mark.parametrize("name", ["etcd", "loadbalance", "network", "coredns", "addons", "yurthub", "kubelet_redirect"])
def test_the_manual_shows_the_modules_example(name):
    module = importlib.import_module(f"ansible_collections.slipway.k8s.plugins.modules.{name}")
    assert f"```yaml{module.EXAMPLES}```" in PAGE.read_text()
