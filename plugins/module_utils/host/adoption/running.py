"""The programs that another installer has started on this host, in containerd's containers or as units."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ... import layout
from ..system import files, process

TASKS = "/run/containerd/io.containerd.runtime.v2.task/k8s.io"
ANNOTATION = "io.kubernetes.cri."
# What the kubelet and the runtime make for a pod goes with that pod.
OF_A_POD = rf"{layout.KUBELET_DIR}/pods/|.*/io\.containerd\.[^/]+/sandboxes/"
SECONDS = 20


@dataclass(frozen=True)
class Running:
    pid: int
    words: list[str]
    environment: dict[str, str]
    # For a container: its path -> the host's.
    mounts: dict[str, str] | None = None
    name: str = ""
    # As `namespace/name`.
    pod: str = ""
    image: str = ""
    is_static: bool = False
    beside: list[str] = field(default_factory=list)

    def source(self, path: str) -> str:
        """Where the host has what the program finds at `path`. Nothing if that is in the image."""
        plain = os.path.normpath(os.path.join("/", path))
        if self.mounts is None:
            return plain
        inside = max((each for each in self.mounts if f"{plain}/".startswith(f"{each}/")), key=len, default=None)
        return "" if inside is None else os.path.normpath(f"{self.mounts[inside]}/{plain[len(inside) :]}")

    def lasting(self, path: str) -> str:
        """The same, if it outlasts the container."""
        found = self.source(path)
        return "" if self.mounts is not None and re.match(OF_A_POD, found) else found

    def answer(self, *words: str) -> str | None:
        """What the very program prints for these arguments, if it accepts them. They must keep it from starting."""
        with contextlib.suppress(OSError):
            finished = process.run_for(SECONDS, [f"/proc/{self.pid}/exe", *words])
            return finished.output if finished.status == 0 else None
        return None

    def version(self) -> str:
        """A program that needs its image's libraries does not run outside, so then the image's tag decides."""
        found = re.search(r"(?:Kubernetes v|etcd Version: )(\d+\.\d+\.\d+)", self.answer("--version") or "")
        found = found or re.search(r":v?(\d+\.\d+\.\d+)[^/]*$", self.image)
        return found.group(1) if found else ""


def containers() -> list[Running]:
    found = [each for folder in _task_folders() for each in _containers_in(folder)]
    pods: dict[str, list[str]] = {}
    for each in found:
        pods.setdefault(each.pod, []).append(each.name)
    for each in found:
        each.beside.extend(sorted(set(pods[each.pod]) - {each.name}))
    return found


def _task_folders() -> list[str]:
    """A shim works in its pod's folder, wherever containerd keeps its state."""
    folders = {os.path.realpath(TASKS)}
    for pid in process.named("containerd-shim-runc-v2"):
        with contextlib.suppress(OSError):
            folders.add(os.path.dirname(os.readlink(f"/proc/{pid}/cwd")))
    return sorted(folder for folder in folders if folder.endswith("/k8s.io"))


def _containers_in(folder: str) -> Iterator[Running]:
    for path in sorted(glob.glob(f"{glob.escape(folder)}/*/config.json")):
        # A container may end while it is read.
        with contextlib.suppress(OSError, ValueError, KeyError):
            spec, pid = json.loads(files.read_text(path)), int(files.read_text(f"{os.path.dirname(path)}/init.pid"))
            notes = {name.removeprefix(ANNOTATION): value for name, value in spec["annotations"].items()}
            if notes["container-type"] == "container" and os.path.exists(f"/proc/{pid}"):
                bound = (each for each in spec.get("mounts", ()) if each.get("source", "").startswith("/"))
                yield Running(
                    pid,
                    spec["process"]["args"],
                    _pairs(spec["process"].get("env", ())),
                    {each["destination"].rstrip("/"): os.path.normpath(each["source"]) for each in bound},
                    notes["container-name"],
                    f"{notes['sandbox-namespace']}/{notes['sandbox-name']}",
                    notes.get("image-name", ""),
                    # The kubelet gives a static pod a digest in place of a UUID.
                    "-" not in notes.get("sandbox-uid", "-"),
                )


def of_unit(program: str) -> Running | None:
    """The process of that name in the service of that name."""
    for pid, words in sorted(process.named(program).items()):
        with contextlib.suppress(OSError):
            # The kubelet may move itself to another cgroup, but none runs in a pod that Slipway would meet.
            groups = files.read_text(f"/proc/{pid}/cgroup")
            if re.search(rf"(?m)/{program}\.service$", groups) or (program == "kubelet" and "kubepods" not in groups):
                variables = files.read_text(f"/proc/{pid}/environ").split("\0")
                return Running(pid, words[:-1] if words[-1] == "" else words, _pairs(variables))
    return None


def _pairs(variables: list[str]) -> dict[str, str]:
    return {name: value for name, _sign, value in (each.partition("=") for each in variables) if name}


def flags_in(words: list[str]) -> dict[str, list[str]]:
    """Each flag's values, in order. None of these programs takes other arguments."""
    found: dict[str, list[str]] = {}
    for at, word in enumerate(words):
        if flag := re.fullmatch(r"(?s)-(v)(\d+)|--?([A-Za-z][\w.-]*)(?:=(.*))?", word):
            name, value = (flag[1], flag[2]) if flag[1] else (flag[3], flag[4])
            if value is None:
                following = words[at + 1] if at + 1 < len(words) else "--end"
                value = "true" if re.match(r"--?[A-Za-z]", following) else following
            found.setdefault(name.replace("_", "-"), []).append(value)
    return found
