"""Reading addons as a run does, with the real helm and kustomize."""

import dataclasses
import shutil

import jinja2
import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.store import Artifact
from ansible_collections.slipway.k8s.plugins.plugin_utils.artifacts.tools import Tools
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.reading import read_addons
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.sources import Sources
from labkit import upstream
from labkit.entry import cache_home


class Reader:
    """Its `folder` is the inventory's. The controller's cache is its own, and the lab's is shared."""

    def __init__(self, base, monkeypatch):
        self.folder, self._base = base / "inventory", base
        self.folder.mkdir()
        tools = _Fetched(upstream.TOOL_VERSIONS)
        self.sources = Sources(
            self.folder.joinpath, _render, tools, base / "scratch", kubernetes_version=lambda: "1.34.3"
        )
        (base / "cache").mkdir()
        (base / "cache/slipway-lab").symlink_to(cache_home() / "slipway-lab")
        monkeypatch.setenv("XDG_CACHE_HOME", str(base / "cache"))
        monkeypatch.setenv("DOCKER_CONFIG", str(base / "docker"))

    def read(self, *entries, **sources):
        return read_addons(list(entries), dataclasses.replace(self.sources, **sources))

    def refusal(self, *entries, **sources):
        with pytest.raises(SlipwayError) as caught:
            self.read(*entries, **sources)
        return str(caught.value)

    def forget(self):
        shutil.rmtree(self._base / "cache/slipway", ignore_errors=True)

    def bundle(self, *entries, **sources):
        """The folder of a bundle for them."""
        taken = {}
        self.read(*entries, is_bundling=True, taken=taken, **sources)
        for member, file in taken.items():
            (self._base / "bundle" / member).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self._base / "bundle" / member)
        self.forget()
        return self._base / "bundle"


class _Fetched(Tools):
    """Spares each test the unpacking, which has a test of its own."""

    def program(self, name, architecture=""):
        return Artifact(str(upstream.fetch_tool(name) / name), "")


def _render(text, variables):
    return jinja2.Template(text, undefined=jinja2.StrictUndefined).render(variables)
