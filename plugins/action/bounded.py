"""The action of the modules that need nothing on the controller but their deadline."""

from __future__ import annotations

from ..plugin_utils.actions.base import Action


class ActionModule(Action):
    pass
