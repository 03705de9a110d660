"""The action of the modules that talk to the Kubernetes API."""

from __future__ import annotations

from ..modules import coredns, drain, stale_pods
from ..plugin_utils.actions.api import ApiAction


class ActionModule(ApiAction):
    modules = (coredns, drain, stale_pods)
