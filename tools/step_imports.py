"""Writes into the internal modules the imports by which Ansible sends a host the code of the steps."""

from __future__ import annotations

import re
from pathlib import Path
from types import ModuleType

from ansible_collections.slipway.k8s.plugins.module_utils.tasks import components
from ansible_collections.slipway.k8s.plugins.plugin_utils.declarations import API, steps_in
from ansible_collections.slipway.k8s.plugins.plugin_utils.operations import OPERATIONS

MODULES = Path(__file__).parents[1] / "plugins/modules"


def source(module: str) -> str:
    names = {components.__name__} if module == "step" else set()
    for step in (step for operation in OPERATIONS.values() for step in steps_in(*operation.order)):
        if isinstance(step.does, ModuleType):
            names.update([step.does.__name__] if step.is_component and module == "step" else [])
        elif step.does and (step.on == API) == (module == "api_step"):
            names.add(step.does.__module__)
    paths = (name.partition(".plugins.")[2].rpartition(".") for name in sorted(names))
    lines = "".join(f"    from ..{package} import {name}\n" for package, _dot, name in paths)
    return re.sub(r"(?<=if TYPE_CHECKING:\n)(    .*\n)+", lines, (MODULES / f"{module}.py").read_text())


if __name__ == "__main__":
    for name in ("step", "api_step"):
        (MODULES / f"{name}.py").write_text(source(name))
