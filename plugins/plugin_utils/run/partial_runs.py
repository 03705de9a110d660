"""Ansible's ways of running only some tasks. A plan's steps depend on each other, so it is all of them or none."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..settings.variables import PHASES

ROOT = Path(__file__).resolve().parents[3]
# In the run's state, from its first task until its last.
UNCONCLUDED = "unconcluded"
WAY = "An unchanged part costs little, and --limit narrows a run to some hosts."


def refusal_of_options(options: Mapping[str, Any]) -> str | None:
    for name in ("start_at_task", "step"):
        if options.get(name):
            return (
                f"Nothing was changed. --{name.replace('_', '-')} would leave out steps that later ones depend on. "
                "Run without it: Slipway goes on from where an earlier run stopped."
            )
    return None


def refusal_of_tags(only: Collection[str], skipped: Collection[str], own: set[str], is_alone: bool) -> str | None:
    """`own` are the tags of the user's import. `is_alone`: there are no tasks but Slipway's that a tag could mean."""
    if meant := sorted(tag for tag in set(skipped) - own - {"never"} if is_alone or tag in (*PHASES, "untagged")):
        return f"Nothing was changed. Slipway cannot skip {', '.join(meant)}. Run without --skip-tags. {WAY}"
    if not own and {"all", "untagged"}.isdisjoint(only):
        choice = "" if is_alone else " To choose between Slipway and your own plays, give its import a tag."
        return f"Nothing was changed. Slipway's tasks have no tag {', '.join(only)}. Run without --tags. {WAY}{choice}"
    return None


def is_chosen(only: Collection[str], skipped: Collection[str], own: set[str]) -> bool:
    tags = {*own, "tagged" if own else "untagged", *([] if "never" in own else ["all"])}
    return not tags.isdisjoint(only) and tags.isdisjoint(skipped)


def are_slipways(playbooks: Collection[str]) -> bool:
    paths = (Path(name).resolve() for name in playbooks if not name.startswith("slipway.k8s."))
    return all(path == ROOT / "site.yml" or path.parent == ROOT / "playbooks" for path in paths)
