"""The work of the steps that write adopted.yml and its files. They change nothing on a host."""

from __future__ import annotations

from ...plan import Controller, Plan, Work
from .description import Description

INVENTORY = "adopted.yml"


def path(controller: Controller) -> str:
    return f"{controller.output_dir}/{INVENTORY}"


def add(plan: Plan, description: Description, controller: Controller) -> None:
    work = description.work(controller.output_dir)
    for name in sorted({file["host"] for file in work["files"]}):
        own = [file for file in work["files"] if file["host"] == name]
        plan.add(plan.hosts[name], "adopted_files", Work({"folder": work["folder"], "files": own}))
    plan.cluster_steps["description"] = Work({**work, "name": INVENTORY})
