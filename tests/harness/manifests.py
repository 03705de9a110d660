"""Reading entries that need neither helm nor kustomize."""

from pathlib import Path

from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.reading import read_addons
from ansible_collections.slipway.k8s.plugins.plugin_utils.inputs.addons.sources import Sources


def objects_of(entries, locate=Path, render=None):
    return read_addons(entries, Sources(locate, render, tools=None, scratch=None)).objects
