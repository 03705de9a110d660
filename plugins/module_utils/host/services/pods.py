"""Ending all pods of a host, whether or not the runtime still answers."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import time
from collections.abc import Callable

from ...deadline import Deadline
from ...errors import SlipwayError
from ..records import placement
from ..system import files, mounts, process
from . import own_runtime

GRACE_SECONDS = 5
NAMESPACES = "/run/netns"
# The programs in which a kubelet runs.
KUBELETS = ("kubelet", "kubelite", "k3s-server", "k3s-agent")
# Where the kubelet, the runtime and Calico mount things. A mount elsewhere in their folders is the operator's.
POD_MOUNTS = (
    "/var/lib/kubelet/pods",
    "/var/lib/kubelet/plugins",
    "/run/containerd/io.containerd.grpc.v1.cri",
    "/run/containerd/io.containerd.runtime.v2.task/k8s.io",
    "/run/calico",
)


def end_containers_with(variable: str, deadline: Deadline) -> int:
    """End the processes of pods that have `NAME=value` in their environment. The kubelet starts them anew."""
    own = files.read_text("/proc/self/cgroup")
    holders = []
    for pid in process.pids():
        with contextlib.suppress(OSError):
            cgroup = files.read_text(f"/proc/{pid}/cgroup")
            # In a Job, this very process is in such a container, and sees other cgroups from its own.
            in_pod = cgroup != own and re.search(r"^\d+:[^:]*:(/\.\.)*/kubepods", cgroup, re.MULTILINE)
            if in_pod and variable in files.read_text(f"/proc/{pid}/environ").split("\0"):
                holders.append(int(pid))

    def alive() -> list[int]:
        return [pid for pid in holders if os.path.exists(f"/proc/{pid}")]

    _ask_to_end(alive, deadline)
    _signal(alive(), signal.SIGKILL)
    return len(holders)


def _ask_to_end(processes: Callable[[], list[int]], deadline: Deadline) -> None:
    _signal(processes(), signal.SIGTERM)
    _linger(processes, deadline)


def _linger(processes: Callable[[], list[int]], deadline: Deadline) -> None:
    patience = Deadline(min(GRACE_SECONDS, deadline.remaining()))
    while processes() and patience.remaining():
        time.sleep(0.1)


def end_all(deadline: Deadline, runtime: str = "") -> None:
    """The kubelet must have been stopped; and the runtime too, unless it is the operator's and `runtime` its socket."""
    require_no_kubelet("its pods")
    _ask_to_end(_processes, deadline)
    if runtime:
        _signal(_processes(), signal.SIGKILL)
        own_runtime.remove_pods(runtime, deadline)
        # It ends the shims itself, and would keep the state of one that is killed meanwhile.
        _linger(lambda: _processes(with_shims=True), deadline)

    def survivors() -> str | None:
        left = _processes(with_shims=True)
        _signal(left, signal.SIGKILL)
        return f"processes {', '.join(map(str, left[:10]))} are left" if left else None

    deadline.wait("the pods to end", survivors)
    process.attempt(["systemctl", "stop", "kubepods.slice"], deadline)
    _unmount(deadline)


def require_no_kubelet(spared: str) -> None:
    """Slipway's has been stopped, so one that runs is another cluster's."""
    for pid in process.pids():
        with contextlib.suppress(OSError):
            name = files.read_text(f"/proc/{pid}/comm").strip()
            if name in KUBELETS and _is_on_host(pid):
                raise SlipwayError(
                    f"{name} (process {pid}) is not Slipway's and still runs, so {spared} stay. Stop it and run again."
                )


def _is_on_host(pid: str) -> bool:
    """Not in a container, as the nodes of kind or k3d are."""
    return os.readlink(f"/proc/{pid}/ns/pid") == os.readlink("/proc/self/ns/pid")


def _processes(with_shims: bool = False) -> list[int]:
    found = []
    for pid in process.pids():
        with contextlib.suppress(OSError):
            words = files.read_text(f"/proc/{pid}/cmdline").split("\0")
            is_shim = words[0].endswith("/containerd-shim-runc-v2") and "k8s.io" in words and _is_on_host(pid)
            # Anchored, so that the pods of a cluster inside some container are not taken for ours.
            in_pod = re.search(r"^\d+:[^:]*:/kubepods", files.read_text(f"/proc/{pid}/cgroup"), re.MULTILINE)
            # A process that has ended has no command line.
            if words != [""] and (in_pod or (with_shims and is_shim)):
                found.append(int(pid))
    return found


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _unmount(deadline: Deadline) -> None:
    unpacking = f"{placement.of('containerd').folder}/tmpmounts"
    roots = tuple(os.path.realpath(root) + "/" for root in (*POD_MOUNTS, unpacking))
    ours = (*roots, f"{NAMESPACES}/cni-")
    complaints = []
    # Podman and nerdctl name their network namespaces alike. Ours have no process left.
    in_use = _network_namespaces()
    # Newest first, and never lazily: a lazy unmount would hide that a volume is still in use.
    for point in reversed([point for point in mounts.mounted() if point.startswith(ours)]):
        if point.startswith(NAMESPACES) and os.path.exists(point) and os.stat(point).st_ino in in_use:
            continue
        finished = process.attempt(["umount", "--no-canonicalize", point], deadline)
        if finished.status and point in mounts.mounted():
            complaints.append(finished.output.strip())
        elif point.startswith(NAMESPACES):
            files.remove(point)
    if complaints:
        raise SlipwayError("Volumes are still mounted, so the kubelet's data stays: " + " ".join(complaints[:5]))


def _network_namespaces() -> set[int]:
    found = set()
    for pid in process.pids():
        with contextlib.suppress(OSError):
            found.add(os.stat(f"/proc/{pid}/ns/net").st_ino)
    return found
