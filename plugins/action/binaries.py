"""Sends programs from the controller's cache to a host's staging area."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from ansible.errors import AnsibleError

from ..module_utils.errors import SlipwayError
from ..plugin_utils.actions import ssh_stream
from ..plugin_utils.actions.base import Action, Json
from ..plugin_utils.artifacts.releases import ARCHITECTURES, RELEASES
from ..plugin_utils.artifacts.store import Artifact, Store, default_cache
from ..plugin_utils.artifacts.uploading import upload
from ..plugin_utils.inputs.controller_files import Locator
from ..plugin_utils.settings import values

NEXT_MODULES = ("binaries", "components", "verify")


class ActionModule(Action):
    def perform(self, arguments: Json) -> Json:
        files = arguments["files"] if self.step else self._lacking(arguments)
        changes = [f"send {file['path']}" for file in files]
        if self._task.check_mode or not files:
            return {"changed": bool(files), "changes": changes}
        sent = [file for file in files if "url" not in file]
        delivery = {"uploads": self._upload(sent) if sent else [], "downloads": _downloads(files)}
        return {**self.call("binaries", delivery), "changes": changes}

    def _upload(self, files: list[Json]) -> list[Json]:
        folder = self.remote_folder()
        artifacts = [Artifact(file["source"], file["digest"]) for file in files]
        targets = [f"{folder}/{position}" for position in range(len(files))]
        with self.bounded("sending programs"), self._packing_meanwhile():
            compressed = self._send(artifacts, targets)
        return [
            {**file, "source": target, "compressed": target in compressed}
            for file, target in zip(files, targets, strict=True)
        ]

    @contextlib.contextmanager
    def _packing_meanwhile(self) -> Iterator[None]:
        """Ansible packs each module once in a run, and all hosts wait for that. A transfer has time to spare."""

        def pack() -> None:
            for module in NEXT_MODULES if self.step and self.state.put_once(True, "packed") else ():
                with contextlib.suppress(AnsibleError):  # the module's own call will report it
                    self._configure_module(f"slipway.k8s.{module}", {}, self.variables)

        with ThreadPoolExecutor(1) as pool:
            packing = pool.submit(contextvars.copy_context().run, pack)
            yield
            packing.result()

    def _send(self, artifacts: list[Artifact], targets: list[str]) -> set[str]:
        store = Store(default_cache())
        if command := ssh_stream.command_for(self._connection):
            with contextlib.suppress(ssh_stream.Broken), ssh_stream.streaming(command) as send:
                return upload(artifacts, targets, send, store, self.state.folder)
            self._display.vvv("The stream of programs broke; sending them one by one.", host=self.host)
        return upload(artifacts, targets, self._transfer_file, store, self.state.folder)

    def _lacking(self, arguments: Json) -> list[Json]:
        """Without a plan: ask the host what it has."""
        versions = _versions(arguments.get("releases"))
        paths = [path for name in versions for path in RELEASES[name].programs]
        host = self.require("binaries", {"inspect": paths})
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
                for path, artifact in store.programs(name, version, ARCHITECTURES[host["machine"]]).items()
                if host["digests"][path] != artifact.digest
            ]


def _downloads(files: list[Json]) -> list[Json]:
    releases: dict[str, Json] = {}
    for file in (file for file in files if "url" in file):
        release = releases.setdefault(file["url"], {"url": file["url"], "members": {}, "digests": {}})
        release["members"][file["path"]], release["digests"][file["path"]] = file["member"], file["digest"]
    return list(releases.values())


def _versions(releases: object) -> dict[str, str]:
    try:
        given = values.mapping(releases)
        values.expect(given and set(given) <= set(RELEASES), f"a map from any of {', '.join(RELEASES)} to a version")
        return {name: values.version(version) for name, version in given.items()}
    except ValueError as error:
        raise SlipwayError(f"releases is {releases!r}, but {error}.") from None
