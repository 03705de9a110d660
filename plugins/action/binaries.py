"""Sends a host the programs of these releases that it lacks."""

from __future__ import annotations

import dataclasses

from ..module_utils.errors import SlipwayError
from ..plugin_utils import steps
from ..plugin_utils.actions.base import Action, Json, required
from ..plugin_utils.artifacts.releases import ARCHITECTURES, RELEASES, build_for
from ..plugin_utils.artifacts.store import Store, default_cache
from ..plugin_utils.handlers import sending
from ..plugin_utils.inputs.controller_files import Locator
from ..plugin_utils.settings import values


class ActionModule(Action):
    seconds, awaits = steps.BINARIES.seconds, steps.BINARIES.awaits

    def perform(self, arguments: Json) -> Json:
        return sending.send(self, self._lacking(arguments))

    def _lacking(self, arguments: Json) -> list[Json]:
        versions = _versions(arguments.get("releases"))
        paths = [path for name in versions for path in RELEASES[name].programs]
        host = required(self.call_module("binaries", {"inspect": paths}))
        if host["machine"] not in ARCHITECTURES:
            raise SlipwayError(f"The host's architecture is {host['machine']}, but Slipway supports amd64 and arm64.")
        bundle = arguments.get("bundle") or self.setting("slipway_bundle")
        folder = Locator([self.variables.get("inventory_dir")])(bundle) if bundle else None
        folder = folder and Store(default_cache()).unpacked(folder)
        store = Store(default_cache(), (arguments.get("mirror") or self.setting("slipway_mirror")).rstrip("/"), folder)
        with self.bounded("fetching programs"):
            return [
                {"path": path, **dataclasses.asdict(artifact)}
                for name, version in versions.items()
                for path, artifact in store.programs(
                    build_for(name, version, host["glibc"]), version, ARCHITECTURES[host["machine"]]
                ).items()
                if host["digests"][path] != artifact.digest
            ]


def _versions(releases: object) -> dict[str, str]:
    try:
        given = values.mapping(releases)
        values.expect(given and set(given) <= set(RELEASES), f"a map from any of {', '.join(RELEASES)} to a version")
        return {name: values.version(version) for name, version in given.items()}
    except ValueError as error:
        raise SlipwayError(f"releases is {releases!r}, but {error}.") from None
