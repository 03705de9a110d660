"""Ansible's ways of running only some tasks. Tags choose phases; the others would skip steps blindly."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..settings.variables import PHASES

ROOT = Path(__file__).resolve().parents[3]
# In the run's state, from its plan until its last task.
UNCONCLUDED = "unconcluded"
TAGS = tuple(phase for phase in PHASES if phase not in ("survey", "begin"))
WITHOUT_PHASES = ("fleet", "import_eggo", "import_inventory")


def refusal_of_options(options: Mapping[str, Any]) -> str | None:
    for name in ("start_at_task", "step"):
        if options.get(name):
            return (
                f"Nothing was changed. --{name.replace('_', '-')} would leave out steps that later ones depend on. "
                "Run without it: Slipway goes on from where an earlier run stopped."
            )
    # In a playbook of the user's, any tag may be theirs.
    playbooks = options.get("args") or ()
    if not are_slipways(playbooks):
        return None
    names = {Path(playbook).name.removesuffix(".yml").rpartition(".")[2] for playbook in playbooks}
    known = TAGS if names.isdisjoint(WITHOUT_PHASES) else ()
    asked = {*options.get("tags", ()), *options.get("skip_tags", ())} - ({"all"} - set(options.get("skip_tags", ())))
    if unknown := sorted(asked - {*known, *{"never"}.intersection(options.get("skip_tags", ()))}):
        choice = f"Its tags are {', '.join(known)}." if known else "Run it without tags."
        return f"Nothing was changed. This playbook has no tag {', '.join(unknown)}. {choice}"
    return None


def left_out(only: Collection[str], skipped: Collection[str], own: Collection[str]) -> frozenset[str]:
    """The phases that are not to run. `own` are the user's tags around Slipway, each of which means all of it."""
    is_whole = not {"all", "tagged", *own}.isdisjoint(only) or "always" in own
    return frozenset(tag for tag in TAGS if tag in skipped or not (is_whole or tag in only))


def are_slipways(playbooks: Collection[str]) -> bool:
    paths = (Path(name).resolve() for name in playbooks if not name.startswith("slipway.k8s."))
    return all(path == ROOT / "site.yml" or path.parent == ROOT / "playbooks" for path in paths)
