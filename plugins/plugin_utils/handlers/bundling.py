"""Putting the bundle together. The plan has collected all but the hosts' packages."""

from __future__ import annotations

from pathlib import Path

from ..actions.base import Json
from ..actions.carrier import Carrier
from ..artifacts import bundle


def fetch_packages(run: Carrier, arguments: Json) -> Json:
    return (
        {"changed": False} if run.check_mode else run.fetch(arguments, run.state.path("bundle") / arguments["member"])
    )


def write(run: Carrier, arguments: Json) -> Json:
    target = Path(arguments["file"]).expanduser().absolute()
    if not run.check_mode:
        with run.bounded("writing the bundle"):
            bundle.write(run.state.path("bundle"), bundle.Manifest(**run.state.get("bundle_manifest")), target)
        run.say(f"Bundle: {target}")
    return {"changed": True, "path": str(target)}
